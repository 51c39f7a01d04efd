"""What review shows. Users' text is made printable before any of it is wrapped or coloured."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.text import listed, printable, quoted, shorten
from ragsnap.gate.diff.acceptance import needing_a_note
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.explain.causes import NotInCorpus
from ragsnap.gate.score.checks import check
from ragsnap.gate.weakening import Weakening
from ragsnap.render import advice, phrases
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.findings import edit_text, under_old_text, weakening_subject, weakening_text
from ragsnap.render.passages import excerpt
from ragsnap.render.terminal import headline
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.tools.labels.bounds import TOP_GRADE
from ragsnap.tools.labels.proposals import earlier_state
from ragsnap.tools.labels.relabelling import change_lines, loss_lines, proposal_lines
from ragsnap.tools.labels.review import Fix, Item, Review
from ragsnap.tools.labels.rewording import passage_for, query_fits

HELP = """\
  a    accept the case as it is now. The others are still held to their results
  n    accept it with a note that says why
  f    take the proposed fix
  0-3  grade the unjudged document: 0 is not relevant, and 3 is the best answer
  d    drop the case from the golden set
  s    skip it for now
  u    undo the last answer
  q    quit. Each answer is saved already
A capital A, N or F does the same for all the cases that have this cause."""
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_LABEL_WIDTH, _PASSAGE_LENGTH, _LONGEST_LINE = 10, 240, 600


class Screen(NamedTuple):
    # A label and its text. An empty pair is a blank line.
    rows: list[tuple[str, str]]
    # Key -> what it does, for the keys that apply.
    keys: dict[str, str]
    # The document that a grade would be for.
    to_grade: str

    @property
    def answers(self) -> set[str]:
        """A capital letter also serves for a group of one."""
        letters = {key for key in self.keys if len(key) == 1}
        if "a" in letters:
            letters.add("n")
        grades = map(str, range(TOP_GRADE + 1)) if self.to_grade else ()
        return {*letters, *(key.upper() for key in letters & {"a", "n", "f"}), *grades}

    def text(self, width: int, colour: bool) -> str:
        lines = []
        for label, text in self.rows:
            wrapped = textwrap.wrap(
                printable(shorten(text, _LONGEST_LINE)), max(20, width - _LABEL_WIDTH), break_on_hyphens=False
            )
            first, *rest = wrapped or [""]
            lines.append((_bold(label, colour) + " " * (_LABEL_WIDTH - len(label)) + first).rstrip())
            lines += [" " * _LABEL_WIDTH + line for line in rest]
        return "\n".join(lines)

    def key_line(self, colour: bool) -> str:
        return "  ".join(f"{_bold(key, colour)} {meaning}" for key, meaning in self.keys.items())


def _bold(text: str, colour: bool) -> str:
    return f"\x1b[1m{text}\x1b[0m" if colour and text else text


def verdict_line(diff: Diff, colour: bool) -> str:
    word, text = phrases.diff_headline(diff)
    return headline(word, printable(text), colour)


def screen_of(review: Review, item: Item) -> Screen:
    fix, group = review.fix_for(item), review.group_of(item)
    blocks = review.diff.recording.blocks_of(item.case_id) if item.result else Blocks([], [])
    is_mended = fix is not None and check(fix.case, blocks, blocks.docs) is None
    to_grade = "" if is_mended else review.to_grade(item)
    rows = list(_about(review, item))
    if len(group) > 1:
        rows.append(("Also", f"the same cause hit {listed([each.case_id for each in group[1:]])}"))
    if item.result:
        rows += [("", ""), *_passages(review, item, blocks, fix, to_grade)]
    if fix and item.result:
        rows += [("", ""), *_fix_rows(item.result.written or item.result.case, fix, blocks)]
    elif item.result and item.result.outdated:
        rows += [("", ""), ("Fix", f"Skip it, and `{command('draft')}` replaces it with no note.")]
    fixable = sum(review.fix_for(each) is not None for each in group)
    offers = [
        ("0-3", "grade", to_grade),
        ("f", "fix", fix),
        ("F", f"fix {fixable}", fix and fixable > 1),
        ("a", "accept", True),
        ("A", f"accept {len(group)}", len(group) > 1),
        ("d", "drop", item.result),
    ]
    keys = {key: meaning for key, meaning, applies in offers if applies}
    return Screen(rows, keys | {"s": "skip", "u": "undo", "q": "quit", "?": "help"}, to_grade)


def _about(review: Review, item: Item) -> Iterator[tuple[str, str]]:
    result, change = item.result, item.change
    moved = phrases.movement(change, review.diff.evaluation.gate.metric) if change else "its top documents changed"
    yield "Case", f"{item.case_id} ({moved})" if moved and result else item.case_id
    if result:
        yield "Query", quoted(result.case.query, 300)
    if result and change and change.cause:
        yield "Fails", reason(result.case, result.failure)
        # A name that looks alike is no lead, once the text has been looked for.
        cause = change.cause._replace(nearest="") if isinstance(change.cause, NotInCorpus) else change.cause
        yield "Cause", cause_text(cause)
    elif result and result.outdated:
        yield "Outdated", phrases.outdated_text(result)
    elif result and change and not item.weakenings:
        yield "Fell", "It still passes, but it has a part in the fall of a mean."
    for weakening in item.weakenings:
        yield from (("Weakened", edit_text(edit)) for edit in weakening.edits[:5])
        if outcome := under_old_text(weakening):
            yield "", outcome


def _passages(review: Review, item: Item, blocks: Blocks, fix: Fix | None, to_grade: str) -> Iterator[tuple[str, str]]:
    """What answered the query before, and what is in its place now."""
    assert item.result
    texts, ranking, case = review.texts, item.result.docs, item.result.written or item.result.case
    entry = review.diff.baseline.all_entries.get(item.case_id) if review.diff.baseline else None
    was, old_ranking = (entry.written or entry.case, entry.docs) if entry else (case, [])

    def recorded(doc: str) -> list[str]:
        return [text for other, text in zip(*blocks, strict=True) if other == doc]

    def present(doc: str, wanted: Case) -> list[str]:
        return [*recorded(doc), passage_for(wanted, texts.now.get(doc, ""))]

    old = _best(was.relevant or old_ranking, old_ranking)
    if old and entry and texts.is_changed(old) and (state := earlier_state(was, old, texts)):
        yield from _passage("Before", old, old_ranking, [passage_for(was, state[old]) or state[old]], was)
    elif old and entry:
        is_same = not texts.is_changed(old)
        yield from _passage("Before", old, old_ranking, present(old, was) if is_same else [], was)
    elif old:
        yield from _passage("Expected", old, ranking, present(old, was), was)
    wanted = fix.case if fix else case
    is_in_place = item.result.outdated or (item.result.failure and not item.result.failure.missing_docs)
    new = to_grade or _best(wanted.relevant if fix or is_in_place else [], ranking) or _best(ranking, ranking)
    if new:
        yield from _passage("Unjudged" if to_grade else "Now", new, ranking, present(new, wanted), wanted)
    else:
        yield "Now", "nothing is retrieved"
    if to_grade:
        yield "", "Does it answer the query? That could change the verdict."


def _best(docs: Sequence[str], ranking: Sequence[str]) -> str:
    return next((doc for doc in ranking if doc in docs), docs[0] if docs else "")


def _passage(
    label: str, doc: str, ranking: Sequence[str], texts: Sequence[str], case: Case
) -> Iterator[tuple[str, str]]:
    yield label, f"{doc}, {f'rank {ranking.index(doc) + 1}' if doc in ranking else 'not retrieved'}"
    if plain := [_LINK.sub(r"\1", text) for text in texts if text.strip()]:
        best_first = sorted(zip(query_fits(case.query, plain), plain, strict=True), key=lambda pair: -pair[0])
        pieces = excerpt([text for _, text in best_first], case.keywords, _PASSAGE_LENGTH)
        yield "", "".join(f"«{piece}»" if at % 2 else piece for at, piece in enumerate(pieces))


def _fix_rows(case: Case, fix: Fix, blocks: Blocks) -> Iterator[tuple[str, str]]:
    lines = list(change_lines(case, fix.case))
    if fix.proposal:
        lines = [line.split("\n")[0] for line in (*proposal_lines(fix.proposal), *loss_lines(fix.proposal))] or lines
    failure = check(fix.case, blocks, blocks.docs)
    if failure:
        lines.append(f"It would still fail: {reason(fix.case, failure)}.")
    else:
        ranks = [f" at rank {rank}" for rank, doc in enumerate(blocks.docs, 1) if doc in fix.case.relevant]
        lines.append(f"With that, the case passes{''.join(ranks[:1])}.")
    yield from (("" if at else "Fix", line) for at, line in enumerate(lines))


def note_request(weakenings: Sequence[Weakening]) -> str:
    names = listed(list(dict.fromkeys(map(weakening_subject, weakenings))), 3)
    lead = f"That changes what is expected of {names}.\n" if names else ""
    return f"{lead}Say why, for the reviewer. Enter alone leaves it undecided."


def closing_text(review: Review) -> str:
    lines = ["Your answers are saved. Commit the suite's changed files."] if review.has_written else []
    if undecided := [*review.skipped, *(item.case_id for item in review.waiting)]:
        lines.append(f"Still to decide: {listed(undecided)}. `{command('review')}` goes on from there.")
    elif review.diff.objections:
        # These are no case's, so only the whole update can accept them.
        lines += [weakening_text(each) for each in needing_a_note(review.diff)]
        lines.append(advice.next_step(review.diff))
    return "\n".join(lines) or "Nothing needs a decision."
