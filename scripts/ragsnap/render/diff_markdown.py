"""reports/diff.md, which is also the comment on a pull request."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.text import printable, shorten
from ragsnap.gate.events import fallen_page
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.render import details, tables
from ragsnap.render.account import CANNOT_TELL, Account, Group, accept_lines, next_step
from ragsnap.render.fates import cause_of, fate_of, question_of
from ragsnap.render.markdown import code, document, table, text
from ragsnap.render.passages import excerpt
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks

# GitHub takes 65,536 characters. Counting bytes, and leaving room, also suits a job that adds a line.
COMMENT_BYTES = 64_000
_WORDS_OF_A_PASS, _LOSSES_SHOWN, _WITH_PASSAGES, _PASSAGE_LENGTH = 54, 12, 3, 300


class Setting(NamedTuple):
    """Where the Markdown is shown."""

    title: str = "ragsnap"
    # The accept file to commit, as Markdown. It is empty where the reader has a terminal.
    accept_file: str = ""
    # Where the page with every ranking can be had.
    job_url: str = ""
    # Case id -> what it got before, for the worst cases.
    earlier: Mapping[str, Blocks] = {}


def diff_markdown(account: Account, verdict: Verdict, setting: Setting) -> str:
    for most in (100, 30, 10, 3, 1):
        comment = document(*_blocks(account, verdict, setting, most))
        if len(comment.encode()) <= COMMENT_BYTES:
            break
    return comment.encode()[:COMMENT_BYTES].decode(errors="ignore").rpartition("\n")[0] + "\n"


def _blocks(account: Account, verdict: Verdict, setting: Setting, most: int) -> Iterator[str]:
    heading = f"### {text(setting.title)}: {account.word}: {text(account.headline)}"
    yield heading
    folded = list(map(_sentence, account.remarks))
    if account.groups:
        yield from (f"> {_sentence(caveat)}" for caveat in account.caveats)
        yield from _losses(account.groups, verdict, setting.earlier)
        yield _how_to_go_on(account, verdict, setting, most)
    else:
        shown, folded = _within_words(account, _WORDS_OF_A_PASS - len(heading.split()))
        yield from shown
    yield _fold("Remarks", [f"- {remark}" for remark in folded])
    lines = [f"- {text(reason.text)}" for reason in account.reasons]
    lines += [f"- {text(line)}" for line in details.comparison_lines(verdict)]
    if setting.job_url:
        lines.append(f"- The page with every ranking is among [the job's artifacts]({setting.job_url}).")
    for title, count, items in details.listings(verdict, most):
        lines += [f"\n**{title} ({count:,})**\n", *(f"- {text(item, 1000)}" for item in items)]
        if count > most:
            lines.append(f"- and {count - most:,} more, in the JSON report")
    yield _fold("Details", lines)
    yield _fold("Figures", [f"{block}\n" for block in _figures(account, verdict, most) if block])


def _within_words(account: Account, room: int) -> tuple[list[str], list[str]]:
    """What a passing comment shows, and what it folds away. A caveat always shows, if only by its start."""
    shown, folded = [], []
    for caveat in account.caveats:
        start = " ".join(caveat.partition(": ")[0].split()[:20])
        is_short = len(caveat.split()) < room // 2
        shown.append(f"> {_sentence(caveat if is_short else f'{start}.')}")
        room -= len(shown[-1].split())
        folded += [] if is_short else [_sentence(caveat)]
    for remark in map(_sentence, account.remarks):
        if len(remark.split()) <= room:
            shown.append(remark)
            room -= len(remark.split())
        else:
            folded.append(remark)
    return shown, folded


def _losses(groups: Sequence[Group], verdict: Verdict, earlier: Mapping[str, Blocks]) -> Iterator[str]:
    groups, with_passages = groups[:_LOSSES_SHOWN], list(verdict.due)[:_WITH_PASSAGES]
    share = _LOSSES_SHOWN // len(groups)
    for title, changes in groups:
        lines = []
        for change in changes[:share]:
            lines.append(f"- {text(question_of(change))}: {text(fate_of(change, verdict))}")
            if change.case_id in with_passages:
                if cause := cause_of(change):
                    lines.append(f"  - Why: {_sentence(cause)}")
                lines += _passages(change, earlier.get(change.case_id))
        yield f"**{_sentence(title)}**\n\n" + "\n".join(lines)
    if left := len(verdict.due) - sum(len(group.changes[:share]) for group in groups):
        yield f"And {left:,} more, under Details."


def _passages(change: Change, earlier: Blocks | None) -> Iterator[str]:
    """What answered the question, and what a reader gets in its place."""
    old, new = change.old, change.new
    if not new:
        return
    before, now, fallen, page = "", "", fallen_page(change), ""
    if old and earlier and earlier.doc_ids:
        wanted = [
            fallen,
            *(new.failure.cut if new.failure else ()),
            *(doc for doc in old.docs if doc in old.case.relevant),
        ]
        page = _first_of(wanted, earlier)
        before = _passage(earlier, page, old.case)
    if new.docs:
        wanted = [*(doc for docs in change.new_faults.values() for doc in docs), *([] if fallen else [page])]
        now = _passage(new.blocks, _first_of(wanted, new.blocks), new.case)
    if before != now:
        yield from (f"  - {when}, {passage}" for when, passage in (("Before", before), ("Now", now)) if passage)


def _first_of(pages: Sequence[str], blocks: Blocks) -> str:
    return next((page for page in pages if page in blocks.doc_ids), blocks.doc_ids[0])


def _passage(blocks: Blocks, page: str, case: Case) -> str:
    contents = [content for doc, content in zip(*blocks, strict=True) if doc == page]
    shown = shorten("".join(excerpt(contents, case.keywords, _PASSAGE_LENGTH)), _PASSAGE_LENGTH + 50)
    return f"from {code(page)}: {text(shown) or '(no text)'}"


def _how_to_go_on(account: Account, verdict: Verdict, setting: Setting, most: int) -> str:
    lines, most = accept_lines(verdict), 100 * most  # They outlast the details, since they alone end the red.
    # Indented code is never markup, a mention or one of GitLab's quick actions.
    block = "\n".join(f"    {line}the reason" for line in lines[:most])
    if len(lines) > most:
        block += f"\n\nThe next run lists {len(lines) - most:,} more."
    if not setting.accept_file:
        step = _sentence(next_step(account, verdict))
        return f"{step} Or add these lines to a `.txt` file in `cases/accept`:\n\n{block}"
    accept = f"commit {setting.accept_file} to the branch, with your own reason after each colon"
    return f"**Next:** {account.advice} If the change is meant, {accept}:\n\n{block}"


def _figures(account: Account, verdict: Verdict, most: int) -> Iterator[str]:
    yield text(account.figure)
    yield table(tables.change_table(verdict.metrics))
    yield details.confidence(verdict.gate_change)
    yield table(tables.origin_table(verdict.summary, verdict.run.gate.metric))
    yield table(details.tag_change_table(verdict)[: most + 1])
    yield "\n".join(f"- {share}" for share in tables.shares(verdict.summary))


def _fold(title: str, lines: Sequence[str]) -> str:
    return f"<details><summary>{title}</summary>\n\n" + "\n".join(lines) + "\n\n</details>" if lines else ""


def _sentence(plain: str) -> str:
    """Keeps the commands between backticks as code."""
    parts = plain.split("`") if plain.count("`") % 2 == 0 else [plain]
    return "".join(code(part) if at % 2 and part else text(part, 1500) for at, part in enumerate(parts))


def cannot_tell_markdown(message: str, title: str = "ragsnap") -> str:
    # Indented code needs no escaping.
    lines = ["    " + printable(shorten(line, 500)) for line in message.split("\n")[:100]]
    return document(
        f"### {text(title)}: {CANNOT_TELL}: the check could not run, so nothing is known to pass", "\n".join(lines)
    )
