"""What a job's event says, and when the comment is written."""

import json

import pytest

from ragsnap.tools.ci.services import find_pull_request, keep_comment

QUEUE = "refs/heads/gh-readonly-queue/release/2.x/pr-7-0a1b2c"
PULL = {"pull_request": {"number": 7, "head": {"ref": "work"}, "base": {"ref": "main", "sha": "abc"}}}
GROUP = {"merge_group": {"head_ref": QUEUE, "base_ref": "refs/heads/release/2.x", "base_sha": "0a1b2c"}}


@pytest.fixture
def job_for(tmp_path, monkeypatch):
    def start(event, api_url=""):
        (tmp_path / "event.json").write_text(json.dumps(event))
        variables = {"ACTIONS": "true", "EVENT_PATH": tmp_path / "event.json", "API_URL": api_url, "TOKEN": "t0ken"}
        for name, value in variables.items():
            monkeypatch.setenv(f"GITHUB_{name}", str(value))
        return find_pull_request()

    return start


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (PULL, ("7", "origin/main", False)),
        (GROUP, ("7", "origin/release/2.x", True)),
        ({"merge_group": {"base_ref": "refs/heads/main"}}, ("", "origin/main", True)),
        ({"ref": QUEUE}, ("7", "origin/release/2.x", True)),
        ({"ref": "refs/heads/main"}, None),
        ({"schedule": "17 3 * * *"}, None),
    ],
)
def test_which_events_are_judged_against_a_base(job_for, event, expected):
    pull = job_for(event)
    assert (pull and (pull.number, pull.base_refs[0], pull.is_queued)) == expected


@pytest.mark.parametrize(
    ("event", "is_there", "only_if_there", "writes"),
    [
        (PULL, False, False, ["POST"]),
        (PULL, False, True, []),
        (PULL, True, True, ["PATCH"]),
        (GROUP, True, False, []),
        (GROUP, False, False, []),
    ],
)
def test_when_the_comment_is_written(job_for, serve, event, is_there, only_if_there, writes):
    comments = [{"id": 1, "body": "Earlier <!-- ours -->", "user": {"type": "Bot"}}] if is_there else []
    api = serve(lambda request: (200, comments))
    keep_comment(job_for(event, api.url), "Now", "<!-- ours -->", only_if_there=only_if_there)
    assert [request.method for request in api.requests if request.method != "GET"] == writes
