"""The comment on a pull request, which is also the job's summary and reports/diff.md."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import PurePosixPath
from urllib.parse import quote

from ragsnap.base.git import GitError, Repository
from ragsnap.base.secrets import mask_known
from ragsnap.engine.progress import warn
from ragsnap.gate.verdict import Verdict
from ragsnap.render.account import Account, accept_lines, has_news
from ragsnap.render.diff_markdown import Setting, cannot_tell_markdown, diff_markdown
from ragsnap.render.markdown import code
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.ci import services
from ragsnap.tools.ci.services import PullRequest

# The services refuse an address of much over 8,000 characters.
_LONGEST_LINES = 6000


class Comment:
    def __init__(self, suite: Suite, pull: PullRequest | None) -> None:
        self._suite, self._pull, self._folder = suite, pull, "."
        with suppress(GitError):
            self._folder = Repository(suite.root).name_of(suite.root) or "."
        self._title = "ragsnap" if self._folder == "." else f"ragsnap ({self._folder})"
        # It tells one suite's comment from another's. A folder's name itself could close the HTML comment.
        self._marker = f"<!-- ragsnap {hashlib.sha256(self._folder.encode(errors='replace')).hexdigest()[:16]} -->"

    @property
    def accept_file(self) -> str:
        """Each pull request has names of its own, so that no two conflict."""
        stem = f"pr-{self._pull.number}" if self._pull else "reasons"
        names = (f"{stem}-{number}.txt" if number > 1 else f"{stem}.txt" for number in count(1))
        path = next(path for name in names if not (path := self._suite.accept_folder / name).exists())
        return PurePosixPath(self._folder, path.relative_to(self._suite.root).as_posix()).as_posix()

    def publish(self, account: Account, verdict: Verdict, earlier: Mapping[str, Blocks], was_run: bool) -> None:
        job_url = self._pull.job_url if self._pull else ""
        setting = Setting(self._title, self._link_to_accept(accept_lines(verdict)), job_url, earlier)
        self._publish(diff_markdown(account, verdict, setting), is_news=has_news(verdict) or not was_run)

    def publish_error(self, message: str) -> None:
        self._publish(cannot_tell_markdown(message, self._title), is_news=True)

    def _link_to_accept(self, lines: Sequence[str]) -> str:
        """Lines that are too many for an address can still be copied from the comment."""
        name, content = self.accept_file, "".join(f"{line}\n" for line in lines)
        if not self._pull or self._pull.is_queued:
            return code(name)
        if len(quote(content)) > _LONGEST_LINES:
            return f"these lines as [a new file]({self._pull.editor_url(name, '')}) ({code(name)})"
        return f"[this new file]({self._pull.editor_url(name, content)}) ({code(name)})"

    def _publish(self, markdown: str, is_news: bool) -> None:
        markdown = mask_known(markdown)
        write_report(self._suite, "diff.md", markdown)
        try:
            services.add_to_summary(markdown)
        except OSError as error:
            warn(f"The job's summary was not written: {error.strerror}.")
        try:
            if self._pull:
                services.keep_comment(self._pull, markdown, self._marker, only_if_there=not is_news)
        except services.CommentError as error:
            warn(f"The comment was not posted: {error}")
