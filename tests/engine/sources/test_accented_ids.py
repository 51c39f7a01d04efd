"""An accent may be one character or two, in a label and in what a lookup returns."""

import pytest

from support import blocks, case

COMPOSED, DECOMPOSED = "caf\u00e9.md", "cafe\u0301.md"
SPELLINGS = pytest.mark.parametrize("returned", [COMPOSED, DECOMPOSED], ids=ascii)


@SPELLINGS
@pytest.mark.parametrize("label", [COMPOSED, DECOMPOSED], ids=ascii)
def test_either_spelling_matches_the_other(project, serve, label, returned):
    service = serve(lambda request: blocks("other", returned) | {"stages": {"vector": [returned, "other"]}})
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    project.cases(case("q", [label])).run("loop").expect(0, "1 of 1")
    assert project.docs("q") == ["other", returned]
    assert project.json("fixtures/q.json")["trace"]["docs"] == {COMPOSED: {"ranks": {"vector": 1}}}
    project.run("baseline-update").expect(0)
    project.run("diff").expect(0, "same results")


@SPELLINGS
def test_a_files_name_is_recorded_alike_on_every_file_system(coded, returned):
    source = (
        "from pathlib import Path\nfrom types import SimpleNamespace\n"
        "def search(query):\n"
        "    files = Path(__file__).parent.glob('cases/corpus/*')\n"
        "    return [SimpleNamespace(page_content='Coffee.', metadata={'source': str(file)}) for file in files]\n"
    )
    project = coded(source, cases=[case("q", [DECOMPOSED])]).corpus({returned: "Coffee."})
    project.run("loop").expect(0, "1 of 1")
    assert project.blocks("q") == [{"docId": COMPOSED, "content": "Coffee.", "metadata": {"source": COMPOSED}}]


@pytest.mark.parametrize("grades", [{COMPOSED: 2, DECOMPOSED: 0}, {DECOMPOSED: 1, COMPOSED: 2}], ids=ascii)
def test_the_higher_grade_of_two_spellings_counts_in_any_order(project, grades):
    project.cases(case("q", grades)).fixture("q", COMPOSED)
    project.run("baseline-update").expect(0, "1 of 1")
    baseline = project.json("reports/baseline.json")
    assert baseline["cases"][0]["expect"]["expectedDocs"] == {COMPOSED: 2}
    # The first release kept both spellings, sorted.
    baseline["cases"][0]["expect"]["expectedDocs"] = dict(sorted(grades.items()))
    project.write("reports/baseline.json", baseline)
    project.run("diff").expect(0, "same results")
