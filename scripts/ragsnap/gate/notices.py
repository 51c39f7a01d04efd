"""What the gate warns of, and does not fail for."""

from collections.abc import Iterator, Sequence

from ragsnap.gate import rules
from ragsnap.gate.passages import SHORTER
from ragsnap.gate.reference import NONE
from ragsnap.gate.rules import ROUNDING, Facts
from ragsnap.gate.run import Run
from ragsnap.gate.verdict import Finding, Kind, Verdict
from ragsnap.suite.cases.decisions import REPEATED, SHRUNK

# With no gate.max-tag-drop, a tag whose mean falls by more than this gets a warning.
_FAR = 0.1
# So many times the text for a query gets one too.
_MUCH_MORE = 1.5


def warnings_of(facts: Facts, verdict: Verdict) -> Iterator[Finding]:
    yield from _of_the_recording(facts.run)
    if verdict.flaky:
        yield Finding(Kind.FLAKY, [each.case_id for each in verdict.flaky])
    if facts.run.is_stale:
        return
    yield from _of_the_reference(facts)
    yield from _of_the_figures(facts, verdict)
    yield from _of_the_passages(facts, verdict)
    yield from _of_the_labels(facts, verdict.uncovered)


def _of_the_recording(run: Run) -> Iterator[Finding]:
    if run.blocked:
        yield Finding(Kind.BLOCKED_EARLIER if run.is_stale else Kind.BLOCKED)
    if run.stale:
        yield Finding(Kind.STALE)
    if run.other_accept_files:
        yield Finding(Kind.NOT_ACCEPT_FILES, names=run.other_accept_files)


def _of_the_reference(facts: Facts) -> Iterator[Finding]:
    reference = facts.reference
    if reference.is_merge:
        yield Finding(Kind.MERGING)
    before, documents = reference.baseline.sketches, reference.documents
    unknown = [doc for doc in documents.edited if doc not in before or doc not in facts.run.sketches]
    if unknown := [*unknown, *(doc for doc in documents.removed if doc not in before)]:
        yield Finding(Kind.NO_SKETCHES, names=unknown)


def _of_the_figures(facts: Facts, verdict: Verdict) -> Iterator[Finding]:
    gate, change = facts.run.gate, verdict.gate_change
    if change and change.delta > gate.max_drop + ROUNDING and not (verdict.objections or facts.reference.base):
        yield Finding(Kind.UNSAVED_GAIN, names=[gate.metric], before=change.before, after=change.after)
    # Where the whole fell, that says more than its parts.
    if gate.max_tag_drop is None and not any(rules.the_mean_falls(facts)):
        yield from rules.fallen_tags(facts, _FAR)


def _of_the_passages(facts: Facts, verdict: Verdict) -> Iterator[Finding]:
    if (shorter := facts.losing(SHRUNK)) and all(each.kind is not Kind.SHRUNK for each in verdict.objections):
        was, now = rules.passage_lengths(facts)
        if now < SHORTER * was:
            yield Finding(Kind.SHRUNK, shorter, before=was, after=now)
    if repeated := facts.losing(REPEATED):
        yield Finding(Kind.REPEATED, repeated)
    before, returned = facts.reference.baseline.returned, verdict.summary.returned
    if before and before.characters and returned.characters >= _MUCH_MORE * before.characters:
        yield Finding(Kind.MORE_TEXT, before=before.characters, after=returned.characters)
    top_k = facts.run.settings.retrieval.top_k
    if returned.most_blocks > max(top_k, before.most_blocks if before else 0):
        over = [case_id for case_id, result in facts.run.results.items() if len(result.blocks.contents) > top_k]
        yield Finding(Kind.OVER_TOP_K, over, after=returned.most_blocks, limit=top_k)


def _of_the_labels(facts: Facts, uncovered: Sequence[str]) -> Iterator[Finding]:
    baseline, documents = facts.reference.baseline, facts.reference.documents
    if facts.reference.kind == NONE:
        return
    if added := sorted(set(documents.added).intersection(uncovered)):
        yield Finding(Kind.UNCOVERED_ADDED, names=added)
    if documents.removed:
        # A case may have been moved off the page, and accepted by itself since.
        cases = [before for each in baseline.accepted for before, _ in each.cases.values()]
        cases += [case for entry in baseline.entries.values() for case in (entry.case, entry.written) if case]
        if removed := sorted(set(documents.removed).difference(doc for case in cases for doc in case.relevant)):
            yield Finding(Kind.UNCOVERED_REMOVED, names=removed)
    if slipped := [change.case_id for change in facts.changes if change.slipped]:
        yield Finding(Kind.SLIPPED, slipped)
    firsts = {}
    for case_id, _, old, new, *_ in facts.changes:
        if old and new and new.docs[:1] not in ([], old.docs[:1]) and new.case.grades.get(new.docs[0], 1) <= 0:
            firsts[case_id] = new.docs[0]
    if firsts:
        yield Finding(Kind.IRRELEVANT_FIRST, list(firsts), names=list(firsts.values()))
