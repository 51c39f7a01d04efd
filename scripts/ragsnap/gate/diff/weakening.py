"""Finds the weakenings since a baseline. Whatever is not provably stricter is a weakening."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.text import listed, normalize, printable, quoted, shorten
from ragsnap.gate.diff.changes import BlocksOf
from ragsnap.gate.diff.renames import Renames
from ragsnap.gate.score.checks import Failure, check
from ragsnap.gate.score.evaluation import Evaluation, Result
from ragsnap.suite.baseline.reviewed import LOCK_CHECK, Baseline, BaselineCase, Gate
from ragsnap.suite.cases.golden import EXTRACTED, Case, params_text
from ragsnap.suite.recording.lock import CODE, Lock


class Edit(NamedTuple):
    what: str
    old: str
    new: str
    # For an edit that only switches a check off: the name by which an Acceptance keeps it.
    lifts: str = ""


class OldOutcome(NamedTuple):
    """How a weakened case fares under the expectations that the baseline has."""

    case: Case
    failure: Failure | None
    # Whether that was tried on the results of another query or scope.
    on_other_results: bool


class Weakening(NamedTuple):
    """The edits to one case, or to the gate's settings where `case_id` is None."""

    case_id: str | None
    edits: list[Edit]
    under_old: OldOutcome | None = None
    # For a removed case, which no fixture can try: whether it passed in the baseline.
    passed_before: bool | None = None
    # Seen from a base, the note that a later baseline accepted it with.
    note: str = ""

    @property
    def would_fail(self) -> bool | None:
        return bool(self.under_old.failure) if self.under_old else None


def gate_edits(old: Gate, new: Gate, same_backend: bool) -> Iterator[Edit]:
    if new.metric != old.metric:
        yield Edit("gate.metric changed", printable(old.metric), new.metric)
    if new.max_drop > old.max_drop:
        yield Edit("gate.max-drop raised", str(old.max_drop), str(new.max_drop))
    if new.max_drift > old.max_drift:
        yield Edit("gate.max-drift raised", str(old.max_drift), str(new.max_drift))
    limits = {"max-tag-drop": (old.max_tag_drop, new.max_tag_drop), "max-changed": (old.max_changed, new.max_changed)}
    for name, (before, after) in limits.items():
        if before is not None and (after is None or after > before):
            yield Edit(f"gate.{name} raised", str(before), "no limit" if after is None else str(after))
    if new.drafts_follow_edits and not old.drafts_follow_edits:
        yield Edit("gate.drafts-follow-edits switched on", "false", "true")
    if new.repeats > old.repeats:
        yield Edit("lookup.repeats raised", str(old.repeats), str(new.repeats))
    if old.version and new.version != old.version and same_backend:
        yield Edit("lookup.version changed", quoted(old.version), quoted(new.version))
    for key, path in new.paths.items() if same_backend else ():
        if old.paths.get(key, path) != path:
            yield Edit(f"{key} changed", quoted(old.paths[key]), quoted(path))


def origin_edits(old: Case, new: Case) -> Iterator[Edit]:
    """People's cases have a mean of their own, and only extracted drafts follow edits."""
    if new.origin != old.origin and (not old.origin or new.origin == EXTRACTED) and not old.unlabelled:
        yield Edit("origin changed", old.origin or "a person's", new.origin, f"origin of {old.case_id}")


def case_edits(old: Case, new: Case) -> Iterator[Edit]:
    if new.query != old.query:
        yield Edit("query reworded", quoted(old.query, 300), quoted(new.query, 300))
    if new.scope != old.scope:
        yield Edit("kbScope changed", *(quoted(scope) if scope else "none" for scope in (old.scope, new.scope)))
    if (old.params or new.params) and params_text(new.params) != params_text(old.params):
        yield Edit(
            "params changed", *(printable(shorten(params_text(each.params), 300)) or "none" for each in (old, new))
        )
    if old.unlabelled:  # It expected nothing, so any expectation is stricter.
        return
    if new.unlabelled:
        yield Edit("labels taken away", listed(sorted(old.grades), 10) or "its expectations", "unlabelled")
        return
    if new.expect_found != old.expect_found:
        yield Edit("expectFound changed", str(old.expect_found).lower(), str(new.expect_found).lower())
    if new.window > old.window and old.expect_found:
        yield Edit("maxRank widened", str(old.window), str(new.window))
    if old.match == "all" and new.match == "any" and len(old.relevant) > 1:
        yield Edit("match loosened", "all", "any")
    if new.keywords != old.keywords:
        # A longer keyword that holds the old one is stricter.
        kept = "\n".join(map(normalize, new.keywords))
        dropped = [quoted(keyword) for keyword in old.keywords if normalize(keyword) not in kept]
        if dropped:
            yield Edit("keyword dropped", listed(dropped), listed(list(map(quoted, new.keywords))) or "none")
    if new.grades != old.grades:
        yield from _label_edits(old, new)


def _label_edits(old: Case, new: Case) -> Iterator[Edit]:
    # Deleting a label can only make an any-of case harder to pass, but it hides lost recall.
    removed = [doc for doc in old.grades if doc not in new.grades]
    added = [doc for doc in new.relevant if doc not in old.grades]
    # One more right answer is one more way to pass, or one more place to find a keyword.
    eases = bool(added and old.relevant and (new.match == "any" or old.keywords))
    if removed or eases:
        how = "swapped" if removed and added else "removed" if removed else "added"
        what = f"document {how} ({listed(removed + added)})"
        yield Edit(what, *(listed(sorted(case.grades), 10) or "none" for case in (old, new)))
    for doc, grade in old.grades.items():
        if new.grades.get(doc, grade) != grade:
            yield Edit(f"grade of {printable(doc)} changed", str(grade), str(new.grades[doc]))


LOCK_REMOVED = Edit("fixtures/snapshot.lock is gone", "stale fixtures were detected", "they cannot be", LOCK_CHECK)


def weakenings_since(
    baseline: Baseline, evaluation: Evaluation, renames: Renames, blocks_of: BlocksOf, root: Path
) -> list[Weakening]:
    """The gate's first, then those that hide a failure. `baseline` already has the documents' present ids."""
    entries, results = baseline.all_entries, evaluation.all_results

    def edits_of(old: Case, new: Case) -> list[Edit]:
        if old == new:
            return []
        # A label that has not followed its document yet is the same label.
        return [*case_edits(old, renames.of_case(new)), *origin_edits(old, new)]

    def tried_under_old(old: BaselineCase, new: Result, edits: list[Edit]) -> Weakening:
        if old.case.unlabelled:
            return Weakening(old.case.case_id, edits)
        failure = check(old.case, blocks_of(new.case.case_id), new.docs)
        return Weakening(old.case.case_id, edits, OldOutcome(old.case, failure, old.case.request != new.case.request))

    found = []
    for case_id, new in results.items():
        if (old := entries.get(case_id)) and (edits := edits_of(old.case, new.case)):
            found.append(tried_under_old(old, new, edits))
    for old, twin in _departures(entries, results):
        if old.outdated:  # It is `draft`'s to replace.
            continue
        if twin:
            renamed = Edit("case renamed", printable(old.case.case_id), printable(twin.case.case_id))
            found.append(tried_under_old(old, twin, [renamed, *edits_of(old.case, twin.case)]))
        else:
            removed = Edit("case removed", quoted(old.case.query), "none")
            found.append(
                Weakening(old.case.case_id, [removed], passed_before=None if old.case.unlabelled else old.passed)
            )
    found.sort(key=lambda weakening: not weakening.would_fail)
    gate = baseline.gate
    if baseline.knows_origins and not any(entry.case.origin for entry in entries.values()):
        gate = gate._replace(drafts_follow_edits=True)  # With no draft to follow an edit, that loosens nothing.
    edits = list(gate_edits(gate, evaluation.gate, is_same_backend(baseline.lock, evaluation.lock)))
    if baseline.lock:
        edits += _lifted_checks(baseline.lock, evaluation.lock, root)
    return [Weakening(None, edits), *found] if edits else found


def _lifted_checks(old: Lock, new: Lock | None, root: Path) -> Iterator[Edit]:
    """The inputs whose change used to make the fixtures stale, and no longer does."""
    if new is None:
        yield LOCK_REMOVED
        return
    if not is_same_backend(old, new):
        return
    # Which files a function imports is no setting.
    dropped = old.inputs.get(CODE, {}).keys() - new.inputs.get(CODE, {}).keys() - set(old.own_files)
    unwatched = [name for name in sorted(dropped) if (root / name).exists()]
    if old.documents and not new.documents:
        unwatched.append("corpus.path")
    for name in unwatched:
        yield Edit(f"{printable(name)} is no longer watched", "a change made the fixtures stale", "it does not", name)
    if old.inputs.get("backend", {}).get("ingest") and not new.inputs.get("backend", {}).get("ingest"):
        yield Edit("lookup.ingest removed", "the index was rebuilt after a change", "it is not", "lookup.ingest")


def is_same_backend(old: Lock | None, new: Lock | None) -> bool:
    """Only a lock on both sides can show another kind of source, or another function. A request edit is neither."""
    if old is None or new is None:
        return True
    before, after = (lock.inputs.get("backend", {}) for lock in (old, new))
    return all(before.get(name) == after.get(name) for name in ("kind", "function"))


def _departures(
    entries: Mapping[str, BaselineCase], results: Mapping[str, Result]
) -> Iterator[tuple[BaselineCase, Result | None]]:
    """Each case that is gone, with the new case that asks the same, if there is one."""
    gone = [entry for case_id, entry in entries.items() if case_id not in results]
    arrivals = {new.case.request: new for case_id, new in results.items() if gone and case_id not in entries}
    return ((old, arrivals.get(old.case.request)) for old in gone)
