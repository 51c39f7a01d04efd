"""Tells stricter edits from all others. Whatever is not provably stricter is a weakening."""

from collections.abc import Iterator
from typing import NamedTuple

from ragsnap.base.text import listed, normalize, printable, quoted, shorten
from ragsnap.gate.score.checks import Failure
from ragsnap.suite.baseline.reviewed import Gate
from ragsnap.suite.cases.golden import EXTRACTED, Case, params_text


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
