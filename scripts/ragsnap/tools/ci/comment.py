"""The comment: the diff's Markdown, with whose losses they are and how to accept them."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import PurePosixPath
from urllib.parse import quote

from ragsnap.base.git import GitError, Repository
from ragsnap.base.text import listed, printable
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.worst import cases_to_accept
from ragsnap.render.diff_markdown import cannot_tell_markdown, diff_markdown
from ragsnap.render.findings import objections_text
from ragsnap.render.markdown import code, text
from ragsnap.suite.suite import Suite
from ragsnap.tools.ci.merge_base import Judgement
from ragsnap.tools.ci.services import PullRequest

# The services refuse an address of much over 8,000 characters.
_LONGEST_LINES = 6000


def about_main(judgement: Judgement) -> list[str]:
    """In plain sentences, since the log has them too."""
    diff, main, doubt = judgement
    ref = diff.since.ref if diff.since else ""
    if doubt:
        return [f"What {ref} changed since its baseline could not be told apart, and counts as this branch's. {doubt}"]
    if not (main and main.objections):
        return []
    cases = f" The cases: {listed(list(main.lost), 20)}." if main.lost else ""
    return [f"Already wrong on {ref}, and not held against this branch: {objections_text(main.objections)}.{cases}"]


class Comment:
    def __init__(self, suite: Suite, pull: PullRequest | None) -> None:
        self._suite, self.pull, self._folder = suite, pull, "."
        with suppress(GitError):
            self._folder = Repository(suite.root).name_of(suite.root) or "."
        self._title = "ragsnap" if self._folder == "." else f"ragsnap ({self._folder})"
        # It tells one suite's comment from another's. A folder's name itself could close the HTML comment.
        self.marker = f"<!-- ragsnap {hashlib.sha256(self._folder.encode(errors='replace')).hexdigest()[:16]} -->"

    def of_diff(self, diff: Diff, notes: Sequence[str]) -> str:
        blocks = [*(f"> {text(note, 1500)}" for note in notes), self._how_to_accept(diff)]
        if self.pull and self.pull.job_url:
            blocks.append(f"The page with every ranking is among [the job's artifacts]({self.pull.job_url}).")
        return diff_markdown(diff, blocks, self._title)

    def of_error(self, message: str) -> str:
        return cannot_tell_markdown(message, self._title)

    def _how_to_accept(self, diff: Diff) -> str:
        cases = cases_to_accept(diff)
        lines = [f"{case_id}: \n" for case_id in cases]
        if not lines:
            return ""
        while len(lines) > 1 and len(quote("".join(lines))) > _LONGEST_LINES:
            lines = lines[: len(lines) * 3 // 4]
        name = self._new_accept_file()
        place = code(name)
        if self.pull:
            place = f"[this new file]({self.pull.editor_url(name, ''.join(lines))}) ({place})"
        # Indented code is never markup, a mention or one of GitLab's quick actions.
        block = "\n".join(f"    {printable(case_id)}: the reason" for case_id in cases[: len(lines)])
        rest = f"\n\nThe next run lists {len(cases) - len(lines):,} more." if len(cases) > len(lines) else ""
        return f"**To accept this,** commit {place} to the branch, with a reason after each colon:\n\n{block}{rest}"

    def _new_accept_file(self) -> str:
        """Each pull request has names of its own, so that no two conflict."""
        stem = f"pr-{self.pull.number}" if self.pull else "reasons"
        names = (f"{stem}-{number}.txt" if number > 1 else f"{stem}.txt" for number in count(1))
        path = next(path for name in names if not (path := self._suite.accept_folder / name).exists())
        return PurePosixPath(self._folder, path.relative_to(self._suite.root).as_posix()).as_posix()
