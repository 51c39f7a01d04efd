"""What GitHub Actions and GitLab CI say of a job, and the one comment that each suite keeps on a pull request."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from ragsnap.base.errors import InputError
from ragsnap.base.secrets import from_environment as variable
from ragsnap.base.secrets import remember_header

_TIMEOUT = 20
_PAGE_SIZE, _MOST_PAGES = 100, 100
# The branch on which a merge queue tries a pull request: its base branch, and its number.
_QUEUE_REF = re.compile(r"refs/heads/gh-readonly-queue/(.+)/pr-(\d+)-\w+")


class Service(NamedTuple):
    token_variable: str
    # The header that carries the token, and what stands before the token in it.
    token_header: tuple[str, str]
    edit_method: str
    # Below a project's address, the editor for a new file. Then its parameters for the file's name and content.
    editor: tuple[str, str, str]
    # What lets a token comment.
    permission: str


GITHUB = Service(
    "GITHUB_TOKEN",
    ("Authorization", "Bearer "),
    "PATCH",
    ("new", "filename", "value"),
    "Give the job `pull-requests: write`. A fork's pull request never has that: read the job's summary.",
)
GITLAB = Service(
    "RAGSNAP_GITLAB_TOKEN",
    ("PRIVATE-TOKEN", ""),
    "PUT",
    ("-/new", "file_name", "content"),
    "It must be an access token with the `api` scope, in a variable that is masked but not protected.",
)


class PullRequest(NamedTuple):
    service: Service
    number: str
    branch: str
    base_branch: str
    # What git may call the base, the surest first.
    base_refs: list[str]
    # As from a fork, or from Dependabot.
    has_no_secrets: bool
    # The web addresses of the project that has the branch, and of this job.
    project_url: str
    job_url: str
    api_url: str
    # Below `api_url`: the pull request's comments, and what a comment's id is put after.
    comments_path: str
    comment_path: str
    # In a merge queue. The job is then not told the pull request's own branch, and leaves its comment alone.
    is_queued: bool = False

    def editor_url(self, name: str, content: str) -> str:
        page, name_key, content_key = self.service.editor
        query = urlencode({name_key: name, content_key: content}, safe="/", quote_via=quote)
        return f"{self.project_url}/{page}/{quote(self.branch)}?{query}"


class CommentError(Exception):
    """The comment could not be posted. That never changes a verdict."""


def is_github() -> bool:
    return variable("GITHUB_ACTIONS") == "true"


def find_pull_request() -> PullRequest | None:
    """None outside these services, and in a job for a push or a schedule."""
    if is_github() and variable("GITHUB_EVENT_PATH"):
        return _from_github(Path(variable("GITHUB_EVENT_PATH")))
    if variable("CI_MERGE_REQUEST_IID"):
        return _from_gitlab()
    return None


def _from_github(path: Path) -> PullRequest | None:
    try:
        event = json.loads(path.read_bytes())
        pull = event.get("pull_request") or _queued_pull(event)
    except (ValueError, AttributeError):
        raise InputError(f"{path}: not the JSON of an event. Check GITHUB_EVENT_PATH.") from None
    if not pull:
        return None
    number, head = str(pull.get("number")), pull.get("head", {})
    server, project = variable("GITHUB_SERVER_URL") or "https://github.com", variable("GITHUB_REPOSITORY")
    head_project = (head.get("repo") or {}).get("full_name", project)
    base = pull.get("base", {})
    base_branch = base.get("ref") or variable("GITHUB_BASE_REF")
    return PullRequest(
        GITHUB,
        number,
        branch=head.get("ref") or variable("GITHUB_HEAD_REF"),
        base_branch=base_branch,
        # The event's commit can be older than the one that was merged for the checkout.
        base_refs=[f"origin/{base_branch}", base.get("sha") or base_branch],
        has_no_secrets=head_project != project or variable("GITHUB_ACTOR") == "dependabot[bot]",
        project_url=f"{server}/{head_project}",
        job_url=f"{server}/{project}/actions/runs/{variable('GITHUB_RUN_ID')}",
        api_url=variable("GITHUB_API_URL"),
        comments_path=f"repos/{project}/issues/{number}/comments",
        comment_path=f"repos/{project}/issues/comments",
        is_queued=not event.get("pull_request"),
    )


def _queued_pull(event: dict[str, Any]) -> dict[str, Any] | None:
    """A queue sends `merge_group`, and also a push to its own branch.

    Its base is the branch, and not the entry ahead of it, since one green entry can merge all of those with it.
    """
    group = event.get("merge_group") or {}
    named = _QUEUE_REF.fullmatch(group.get("head_ref") or event.get("ref") or "")
    if not (group or named):
        return None
    branch, number = named.groups() if named else ("", "")
    branch = group.get("base_ref", "").removeprefix("refs/heads/") or branch
    return {"number": number, "base": {"ref": branch, "sha": group.get("base_sha")}}


def _from_gitlab() -> PullRequest:
    def of_request(name: str) -> str:
        return variable(f"CI_MERGE_REQUEST_{name}")

    project = of_request("PROJECT_ID") or variable("CI_PROJECT_ID")
    notes = f"projects/{project}/merge_requests/{of_request('IID')}/notes"
    # Only a pipeline for the merged result has the first. Both beat the branch, which in a fork is the fork's own.
    base_commit = of_request("TARGET_BRANCH_SHA") or of_request("DIFF_BASE_SHA")
    return PullRequest(
        GITLAB,
        of_request("IID"),
        branch=of_request("SOURCE_BRANCH_NAME"),
        base_branch=of_request("TARGET_BRANCH_NAME"),
        base_refs=[ref for ref in (base_commit, f"origin/{of_request('TARGET_BRANCH_NAME')}") if ref],
        has_no_secrets=of_request("SOURCE_PROJECT_ID") not in ("", project),
        project_url=of_request("SOURCE_PROJECT_URL") or variable("CI_PROJECT_URL"),
        job_url=variable("CI_JOB_URL"),
        api_url=variable("CI_API_V4_URL"),
        comments_path=notes,
        comment_path=notes,
    )


@contextmanager
def tokens_withheld() -> Iterator[None]:
    """Keeps the services' tokens, under any name, from a team's own code."""
    tokens = {variable(service.token_variable) for service in (GITHUB, GITLAB)} - {""}
    withheld = {name: os.environ.pop(name) for name in list(os.environ) if variable(name) in tokens}
    for token in tokens:
        remember_header("Authorization", token)
    try:
        yield
    finally:
        os.environ.update(withheld)


def add_to_summary(markdown: str) -> None:
    if path := variable("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8", errors="backslashreplace") as summary:
            summary.write(f"{markdown}\n")


def keep_comment(pull: PullRequest, markdown: str, marker: str, *, only_if_there: bool = False) -> None:
    """Edits our comment that ends in the `marker`. Where there is none it posts the first, unless `only_if_there`."""
    if pull.is_queued:
        return
    api, body = _Api(pull), {"body": f"{markdown}\n{marker}"}
    for comment in api.comments():
        if str(comment.get("body")).rstrip().endswith(marker) and api.is_own(comment):
            api.call(pull.service.edit_method, f"{pull.comment_path}/{comment.get('id')}", json=body)
            return
    if not only_if_there:
        api.call("POST", pull.comments_path, json=body)


class _Api:
    def __init__(self, pull: PullRequest) -> None:
        self._pull, self._token = pull, variable(pull.service.token_variable)
        if not self._token:
            raise CommentError(f"{pull.service.token_variable} is not set. {pull.service.permission}")

    def call(self, method: str, path: str, **sent: Any) -> Any:
        try:
            import requests
        except ImportError:
            raise CommentError("it needs the `http` extra.") from None
        service, url = self._pull.service, f"{self._pull.api_url.rstrip('/')}/{path}"

        def with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
            name, prefix = service.token_header
            request.headers[name] = prefix + self._token
            return request

        try:
            # A redirect could carry the token to another host.
            reply = requests.request(method, url, auth=with_token, timeout=_TIMEOUT, allow_redirects=False, **sent)
        except (requests.RequestException, ValueError) as error:
            raise CommentError(f"{url} could not be reached ({type(error).__name__}).") from None
        if reply.status_code in (401, 403, 404):
            raise CommentError(f"HTTP {reply.status_code} for {service.token_variable}. {service.permission}")
        if reply.status_code >= 300:
            raise CommentError(f"{url} answered HTTP {reply.status_code}.")
        return reply

    def comments(self) -> Iterator[dict[str, Any]]:
        for page in range(1, _MOST_PAGES + 1):
            reply = self.call("GET", self._pull.comments_path, params={"per_page": _PAGE_SIZE, "page": page})
            try:
                comments = [dict(each) for each in reply.json()]
            except (ValueError, TypeError):
                raise CommentError(f"{self._pull.api_url} did not answer with a list of comments.") from None
            yield from comments
            if not ("next" in reply.links or reply.headers.get("X-Next-Page") or len(comments) == _PAGE_SIZE):
                return

    def is_own(self, comment: dict[str, Any]) -> bool:
        """A person may have copied our comment, marker and all, and the token could overwrite theirs."""
        author = comment.get("user") or comment.get("author") or {}
        with suppress(CommentError, ValueError, LookupError, TypeError):
            return bool(author["id"] == self.call("GET", "user").json()["id"])
        # A job's own token on GitHub may not ask who it is. Its comments are those of a bot.
        return bool(author.get("type") != "User")
