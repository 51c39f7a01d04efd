"""What draft does about drafts whose pages were edited."""

import pytest

from support import HANDBOOK

PURGE = "## Purging\n\nTo erase old archived orders, pass `--purge-all` to the nightly job.\n\n"
ORDERS = "# Orders\n\nEach order has a number, a basket and a buyer. Staff pack them in the order of arrival.\n\n"


@pytest.fixture
def suite(project, drafts):
    drafts(HANDBOOK | {"orders.md": ORDERS + PURGE})
    assert project.golden()["draft-orders"]["expectedKeywords"] == ["--purge-all"]
    for verb in ("loop", "baseline-update"):
        project.run(verb).expect(0)
    return project


def passes_with_no_note(project):
    for verb in ("loop", "baseline-update", "diff"):
        project.run(verb).expect(0)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_an_outdated_draft_is_replaced_under_a_new_id(suite, is_recorded):
    ids = ["draft-orders", "draft-orders-2", "draft-orders-3"]
    for flag, old_id, new_id in zip(["--wipe-all", "--drop-all"], ids, ids[1:], strict=False):
        suite.corpus({"orders.md": ORDERS + PURGE.replace("--purge-all", flag)})
        if is_recorded:
            suite.run("loop").expect(0)
        suite.run("draft").expect(0, old_id)
        assert old_id not in suite.golden()
        assert suite.golden()[new_id]["expectedKeywords"] == [flag]
        passes_with_no_note(suite)


def test_a_draft_is_pointed_at_the_page_that_its_text_moved_to(suite):
    suite.corpus({"orders.md": ORDERS, "archive.md": f"# Archive\n\n{PURGE}"}).run("draft").expect(0, "draft-orders")
    expected = {case_id: case["expectedDocs"] for case_id, case in suite.golden().items()}
    assert (expected["draft-orders"], expected["draft-orders-2"]) == (["archive.md"], ["orders.md"])
    passes_with_no_note(suite)


def test_the_draft_of_a_deleted_page_stays_and_fails(suite):
    before = suite.golden()
    (suite.root / "cases/corpus/orders.md").unlink()
    suite.run("draft").expect(0)
    assert suite.golden() == before
    suite.run("loop").expect(1, "draft-orders")


def test_a_page_is_drafted_again_once_the_words_of_its_dropped_draft_are_gone(project, drafts):
    project.cases(
        *(case for case in drafts(HANDBOOK | {"orders.md": ORDERS + PURGE}) if "orders" not in case["caseId"])
    )
    assert len(drafts({})) == len(HANDBOOK)
    assert drafts({"orders.md": ORDERS + PURGE.replace("purge-", "wipe-")})[-1]["expectedKeywords"] == ["--wipe-all"]
