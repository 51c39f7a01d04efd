"""What review shows. Users' text is made printable before any of it is wrapped or coloured."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.text import listed, printable, shorten
from ragsnap.gate.score.checks import check
from ragsnap.gate.verdict import Change
from ragsnap.render.causes import reason
from ragsnap.render.fates import cause_of, event_text, fate_of, outdated_text, question_of
from ragsnap.render.passages import excerpt, marked
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.labels.proposals import Proposal
from ragsnap.tools.labels.review import Review
from ragsnap.tools.labels.rewording import stems

HELP = """\
  a    accept the question as it is now. The others are still held to their results
  n    accept it, and say why
  f    take the proposed fix
  0-3  grade the unjudged page: 0 is not relevant, and 3 is the best answer
  d    remove the question from the tests
  s    skip it for now
  u    undo the last answer
  q    quit. Each answer is saved already
A capital A, N or F does the same for all the questions that have this cause."""
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_LABEL_WIDTH, _PASSAGE_LENGTH, _LONGEST_LINE = 10, 240, 600


# A label and its text. An empty pair is a blank line.
Row = tuple[str, str]


class Screen(NamedTuple):
    rows: list[Row]
    # Key -> what it does, for the keys that apply.
    keys: dict[str, str]

    @property
    def answers(self) -> set[str]:
        """A capital letter also serves for a group of one."""
        implied = {"a": "nAN", "f": "F", "0-3": "0123"}
        return {key for key in self.keys if len(key) == 1}.union(*(implied.get(key, "") for key in self.keys))

    def text(self, width: int, colour: bool) -> str:
        lines, room = [], max(20, width - _LABEL_WIDTH)
        for label, text in self.rows:
            first, *rest = textwrap.wrap(printable(shorten(text, _LONGEST_LINE)), room, break_on_hyphens=False) or [""]
            lines.append((_bold(label, colour) + " " * (_LABEL_WIDTH - len(label)) + first).rstrip())
            lines += [" " * _LABEL_WIDTH + line for line in rest]
        keys = "  ".join(f"{_bold(key, colour)} {meaning}" for key, meaning in self.keys.items())
        return "\n".join([*lines, "", keys]).strip()


def _bold(text: str, colour: bool) -> str:
    return f"\x1b[1m{text}\x1b[0m" if colour and text else text


def screen_of(review: Review, change: Change) -> Screen:
    new, fix, group = change.new, review.fix_for(change), review.group_of(change)
    is_mended = new and fix and not check(fix.fixed, new.blocks, new.docs)
    to_grade = "" if is_mended else review.to_grade.get(change.case_id, "")
    rows = [*_about(review, change, group), *_passages(review, change, fix, to_grade), *_fix_rows(change, fix)]
    offers = [
        ("0-3", "grade", to_grade),
        ("f", "fix", fix),
        ("F", "fix all", fix and group[1:]),
        ("a", "accept", True),
        ("A", f"accept {len(group)}", group[1:]),
        ("n", "say why", True),
        ("d", "drop", new),
    ]
    keys = {key: meaning for key, meaning, applies in offers if applies}
    return Screen(rows, keys | {"s": "skip", "u": "undo", "q": "quit", "?": "help"})


def _about(review: Review, change: Change, group: Sequence[Change]) -> Iterator[Row]:
    if change.case_id not in review.verdict.due and change.new:
        yield "Draft", question_of(change)
        yield "Outdated", f"{outdated_text(change.new)}. That fails nothing, and `{command('draft')}` replaces it."
    else:
        yield "Change", event_text(change.event, review.verdict)
        if change.old or change.new:
            yield "Question", question_of(change)
        yield "Result", fate_of(change, review.verdict)
    if why := cause_of(change):
        yield "Why", why
    if others := [each.case_id for each in group[1:]]:
        yield "Also", f"the same cause hit {listed(others)}"


def _passages(review: Review, change: Change, fix: Proposal | None, to_grade: str) -> Iterator[Row]:
    """What answered the question before, and what is in its place now."""
    old, new, recorded = change.old, change.new, review.proposer.recorded
    if new is None:
        return
    yield "", ""
    if old and (doc := _best(old.case.relevant or old.docs, old.docs)):
        documents = review.verdict.reference.documents
        is_same = doc in recorded.now and doc not in documents.edited
        texts = recorded.now[doc] if is_same else recorded.earlier(doc, old.case.keywords)
        yield from _passage("Before", doc, old.docs, texts, old.case)
    elif doc := _best(new.case.relevant, new.docs):
        yield from _passage("Expected", doc, new.docs, recorded.now.get(doc, []), new.case)
    case = fix.fixed if fix else new.case
    is_in_place = fix or new.outdated or (new.failure and not new.failure.missing_docs)
    if doc := to_grade or _best((case.relevant if is_in_place else []) or new.docs, new.docs):
        texts = [text for page, text in zip(*new.blocks, strict=True) if page == doc] or recorded.now.get(doc, [])
        yield from _passage("Unjudged" if to_grade else "Now", doc, new.docs, texts, case)
    if to_grade:
        yield "", "Does it answer the question? That could change the verdict."


def _best(docs: Sequence[str], ranking: Sequence[str]) -> str:
    return next((doc for doc in (*ranking, *docs) if doc in docs), "")


def _passage(label: str, doc: str, ranking: Sequence[str], texts: Sequence[str], case: Case) -> Iterator[Row]:
    yield label, f"{doc}, {f'rank {ranking.index(doc) + 1}' if doc in ranking else 'not found'}"
    if plain := [_LINK.sub(r"\1", text) for text in texts if text.strip()]:
        plain.sort(key=lambda text: -len(stems(case.query) & stems(text)))
        yield "", marked(excerpt(plain, case.keywords, _PASSAGE_LENGTH))


def _fix_rows(change: Change, fix: Proposal | None) -> Iterator[Row]:
    if fix and change.new:
        yield "", ""
        yield from (("Fix", line.split("\n")[0]) for line in fix.offers())
        failure = check(fix.fixed, change.new.blocks, change.new.docs)
        yield "", f"It would still fail: {reason(fix.fixed, failure)}." if failure else "With that, it passes."
    if change.likely and change.is_failing:
        yield "", f"To accept it also moves its label to {change.likely}."


def closing_text(review: Review) -> str:
    lines = ["Each answer is saved. Commit any of the suite's files that changed."] if review.steps else []
    if review.undecided:
        base = review.verdict.reference.base
        again = command("review", **({"BASE": base.ref} if base else {}))
        lines.append(f"Still to decide: {listed(list(review.undecided))}. `{again}` goes on from there.")
    return "\n".join(lines) or "Nothing needs a decision."
