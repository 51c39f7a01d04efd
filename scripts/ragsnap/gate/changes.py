"""Holds one case against its reference: every way in which it got worse, and what of that was accepted."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ragsnap.gate import weakening
from ragsnap.gate.following import Followed, follow, held_result
from ragsnap.gate.passages import Passages
from ragsnap.gate.reference import Reference
from ragsnap.gate.run import Result, Run
from ragsnap.gate.score.checks import Failure, check
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.overlap import TOP, rank_biased_overlap
from ragsnap.gate.verdict import ADDED, FIXED, MOVED, NEWLY_FAILING, REMOVED, SHUFFLED, UNCHANGED, Change
from ragsnap.gate.whereabouts import PageEdits
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases import decisions as kinds
from ragsnap.suite.cases.decisions import Decision, Term
from ragsnap.suite.cases.golden import Case

# A relevant document -> its rank, for those that were retrieved.
Ranks = Mapping[str, int]


class Comparer:
    def __init__(self, reference: Reference, run: Run) -> None:
        self._reference, self._run, self._at = reference, run, run.metric_at
        sketches = reference.baseline.sketches
        self.edits = PageEdits(sketches, run.sketches, reference.documents)
        self.passages = Passages(reference.baseline, run)
        self._follows_edits = run.gate.drafts_follow_edits
        self._lets_drafts_slip = self._follows_edits and bool(sketches) and reference.only_documents_changed

    def change(self, result: Result, old: BaselineCase | None, decisions: Sequence[Decision]) -> Change:
        agreed = next((each.moved_to for each in decisions if each.moved_to), "") if decisions else ""
        change = self._compared(result, old, agreed)
        if change.likely and change.fails_anew:
            moved = self._compared(result, old, change.likely)
            if decided(change, decisions).is_failing:
                change = change._replace(losses_if_moved=moved.losses)
            else:  # To accept the loss and leave the label would leave a case that guards nothing.
                of_answer = [term for term in moved.losses if term.kind in kinds.OF_ANSWERS]
                return decided(moved, [*decisions, Decision(change.case_id, of_answer, "")])
        return decided(change, decisions)

    def departure(self, old: BaselineCase, successor: str, decisions: Sequence[Decision]) -> Change:
        """For a case that is no longer in the golden set. `successor` is a new one that asks the same."""
        case_id, followed = old.case.case_id, follow(old, None, self.edits, self._follows_edits)
        if old.case.unlabelled:  # A logged query may have been removed for being private.
            old = old._replace(case=old.case._replace(query=""))
        if followed.outdated and not followed.cut:  # It is `draft`'s to replace.
            losses = [] if old.outdated else [Term(kinds.OUTDATED)]
            return decided(Change(case_id, REMOVED, old, None, losses=losses), decisions)
        removal = weakening.removal(case_id, successor)
        return decided(Change(case_id, REMOVED, old, None, losses=[Term(kinds.REMOVED)], weakening=removal), decisions)

    def _compared(self, new: Result, old: BaselineCase | None, agreed: str) -> Change:
        change = self._against(old, new, agreed) if old else _added(new)
        faults = self.passages.faults(new)
        new_faults = self.passages.new_faults(old, faults) if faults else faults
        losses = list(self.passages.losses(old, new, new_faults))
        if faults or losses:
            return change._replace(faults=faults, new_faults=new_faults, losses=[*change.losses, *losses])
        return change

    def _against(self, old: BaselineCase, result: Result, agreed: str) -> Change:
        case_id = result.case.case_id
        if self._is_as_it_was(old, result) and not agreed:  # Most are, and this spares them the rest.
            return Change(case_id, UNCHANGED, old, result, (result.scores, result.scores) if result.scores else None)
        followed = follow(old, result, self.edits, self._follows_edits, agreed)
        new = held_result(result, old, followed, self._run.scorer)
        if cut := {doc: percent for doc, percent in followed.cut.items() if doc in new.case.relevant}:
            new = new._replace(failure=(new.failure or Failure())._replace(cut=cut))
        scope = self._reference.renames.scopes.get(new.case.scope, new.case.scope)
        eased = weakening.case_weakening(followed.case, new.case._replace(scope=scope), new)
        if old.case.unlabelled or new.case.unlabelled or not old.is_recorded:
            change = self._without_results_to_compare(old, new)
        else:
            change = self._labelled(old, followed, new, bool(eased and eased.would_fail))
        renamed = {doc: page for doc in result.case.grades if (page := self._reference.renames.docs.get(doc))}
        losses = [*change.losses, *weakening.terms_of(eased.edits if eased else ())]
        return change._replace(losses=losses, weakening=eased, moves={**renamed, **followed.moves})

    def _is_as_it_was(self, old: BaselineCase, result: Result) -> bool:
        is_same = old.docs == result.docs and old.case == result.case and old.passed and not result.failure
        return is_same and old.is_recorded and not (old.outdated or any(map(self.edits.touches, old.case.grades)))

    def _without_results_to_compare(self, old: BaselineCase, new: Result) -> Change:
        change = Change(new.case.case_id, UNCHANGED, old, new)
        if new.failure or (old.case.unlabelled and not new.case.unlabelled):
            change = _added(new)._replace(old=old)
        before, after = old.docs[:TOP], new.docs[:TOP]
        # To label a case does not take back that it changed.
        if old.case.unlabelled and old.is_recorded and old.case.asks_the_same_as(new.case) and before != after:
            losses = [*change.losses, Term(kinds.CHANGED)]
            return change._replace(losses=losses, overlap=rank_biased_overlap(before, after))
        return change

    def _labelled(self, old: BaselineCase, followed: Followed, new: Result, is_eased: bool) -> Change:
        held = followed.case
        before = {followed.moves.get(doc, doc): rank for doc, rank in reversed(_ranks(old.case, old.docs).items())}
        is_lost = _is_lost(old, held, before, new, old.held_rank)
        may_slip = self._lets_drafts_slip and bool(old.case.origin and new.case.origin)
        slipped = is_lost and may_slip and not _is_lost(old, held, before, new, len(new.docs))
        if is_lost and not slipped:
            status = NEWLY_FAILING
        elif new.passed and not (old.passed or new.outdated or is_eased):
            status = FIXED
        else:
            status = _movement(old, before, new)
        scores = self._scores(old, followed, new)
        delta = scores[1][self._at] - scores[0][self._at] if scores else 0.0
        losses = list(_failings(new)) if status == NEWLY_FAILING else []
        if delta < 0 or status == NEWLY_FAILING:
            losses += _falls(held, before, new.docs, delta)
        if new.outdated and not old.outdated:
            losses.append(Term(kinds.OUTDATED))
        losses = _worst_of_each_kind(losses)
        return Change(held.case_id, status, old, new, scores, delta, losses, slipped=slipped, likely=followed.likely)

    def _scores(self, old: BaselineCase, followed: Followed, new: Result) -> tuple[Scores, Scores] | None:
        score, labels = self._run.scorer.score, old.case.grades
        before, after = score(old.docs, labels), score(new.docs, labels)
        if new.query_gone or not (before and after and old.case.asks_the_same_as(new.case)):
            return None
        if labels != new.case.grades and (through := score(new.docs, self._moved_labels(followed, new))):
            # Moving a label can take a false loss away, and can make no gain. The page that was left counts no more.
            plain = (0.0,) * len(after) if followed.moves else after
            after = tuple(max(own, min(moved, was)) for was, own, moved in zip(before, plain, through, strict=True))
        return before, after

    def _moved_labels(self, followed: Followed, new: Result) -> dict[str, int]:
        """With each page that was relabelled by hand, after a split or a merge, in the place of its best successor."""
        labels = dict(followed.case.grades)
        left = [doc for doc in followed.case.relevant if self.edits.touches(doc) and doc not in new.case.grades]
        if successors := [doc for doc in new.docs if doc in new.case.relevant and doc not in labels]:
            labels.update(zip(successors, sorted(map(labels.pop, left), reverse=True), strict=False))
        return labels


def decided(change: Change, decisions: Sequence[Decision]) -> Change:
    if not (change.losses or decisions):
        return change
    undecided = [loss for loss in change.losses if not any(each.covers(loss) for each in decisions)]
    return change._replace(undecided=undecided, decisions=decisions)


def _added(new: Result) -> Change:
    return Change(new.case.case_id, ADDED, None, new, losses=list(_failings(new)))


def _ranks(case: Case, docs: Sequence[str]) -> dict[str, int]:
    return {doc: rank for rank, doc in enumerate(docs, 1) if case.grades.get(doc, 0) > 0}


def deciding_rank(case: Case, docs: Sequence[str]) -> int:
    """How far a reader must look to have what the case expects, of what was retrieved. It is 0 where nothing was."""
    pick = min if case.match == "any" else max
    return pick(_ranks(case, docs).values(), default=0)


def _is_lost(old: BaselineCase, held: Case, before: Ranks, new: Result, lowest_rank: int) -> bool:
    """Whether a result misses something that the reference met. It may stand as low as its window, or that rank."""
    if not new.failure or new.failure.cut:
        return bool(new.failure)
    if old.passed:
        return check(new.case._replace(window=max(new.case.window, lowest_rank)), new.blocks, new.docs) is not None
    if not (held.expect_found and held.asks_the_same_as(new.case)):
        return False
    met = tuple(keyword for keyword in held.keywords if keyword not in old.lacks.keywords)
    failure = check(held._replace(keywords=met, window=max(held.window, lowest_rank)), new.blocks, new.docs)
    had = {doc for doc, rank in before.items() if rank <= max(held.window, old.held_rank)}
    return bool(failure and (failure.missing_keywords or had.intersection(failure.missing_docs)))


def _failings(new: Result) -> Iterator[Term]:
    """How a result falls short of its case."""
    case, failure = new.case, new.failure
    if failure is None:
        return
    if not case.expect_found:
        yield Term(kinds.ANSWERED)
        return
    rank = deciding_rank(case, new.docs)
    if failure.missing_docs and not rank:
        yield Term(kinds.NOT_FOUND)
    elif rank > case.window:
        yield Term(kinds.RANK, rank)
    # A keyword that only stands too far down is not missing.
    further = check(case._replace(window=max(case.window, rank)), new.blocks, new.docs) or Failure()
    if further.missing_docs and rank:
        yield Term(kinds.MISSING_PAGES, len(further.missing_docs))
    if further.missing_keywords:
        yield Term(kinds.MISSING_KEYWORDS, len(further.missing_keywords))
    if failure.cut:
        yield Term(kinds.PAGE_CUT, max(failure.cut.values()))


def _falls(case: Case, before: Ranks, docs: Sequence[str], delta: float) -> Iterator[Term]:
    """How the relevant documents stand lower than they did."""
    now = _ranks(case, docs)
    if before and not now:
        yield Term(kinds.NOT_FOUND)
        return
    fallen = [rank for doc, rank in now.items() if rank > before.get(doc, math.inf)]
    if before.keys() - now.keys():
        yield Term(kinds.MISSING_PAGES, len(case.relevant) - len(now))
    elif delta < 0 and not fallen:  # Some measures fall with what stands around them.
        yield Term(kinds.RANK, deciding_rank(case, docs))
    if fallen:
        yield Term(kinds.RANK, min(fallen) if case.match == "any" else max(fallen))


def _worst_of_each_kind(terms: Iterable[Term]) -> list[Term]:
    worst: dict[str, Term] = {}
    for term in terms:
        if term.kind not in worst or term.covers(worst[term.kind]):
            worst[term.kind] = term
    return [worst[kind] for kind in kinds.OF_RESULTS if kind in worst]


def _movement(old: BaselineCase, before: Ranks, new: Result) -> str:
    if before != _ranks(new.case, new.docs) and old.docs != new.docs:
        return MOVED
    return UNCHANGED if old.docs == new.docs else SHUFFLED
