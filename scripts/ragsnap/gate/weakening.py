"""Finds where the tests themselves were eased. Whatever is not provably stricter counts."""

import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from ragsnap.base.text import listed, normalize, printable, quoted, shorten
from ragsnap.gate.run import Result
from ragsnap.gate.score.checks import Failure, check
from ragsnap.suite.baseline.reviewed import LOCK_CHECK, Gate
from ragsnap.suite.cases.decisions import EASED, REMOVED, Term
from ragsnap.suite.cases.golden import EXTRACTED, Case, params_text
from ragsnap.suite.recording.lock import CODE, Lock
from ragsnap.suite.settings.rules import OWN


class Edit(NamedTuple):
    what: str
    old: str
    new: str
    # For an edit that only switches a check off: the name by which an Acceptance keeps it.
    lifts: str = ""
    # What a decision must name to cover it, where `what` and `new` do not say that exactly.
    parts: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.what}: {self.old} -> {self.new}"


class Weakening(NamedTuple):
    """The edits to one case, or to the gate's settings."""

    edits: Sequence[Edit]
    # Whether the case would fail as it stood before, and how. None where no result can say.
    would_fail: bool | None = None
    failure: Failure | None = None


LOCK_REMOVED = Edit("fixtures/snapshot.lock is gone", "stale fixtures were detected", "they cannot be", LOCK_CHECK)
_REMOVED = "case removed"


def terms_of(edits: Iterable[Edit]) -> Iterator[Term]:
    for edit in edits:
        if edit.what == _REMOVED:
            yield Term(REMOVED)
        else:
            yield from map(eased, edit.parts or [edit.lifts or f"{edit.what} {edit.new}"])


def eased(part: str) -> Term:
    return Term(EASED, f"{zlib.crc32(part.encode(errors='replace')):08x}")


def case_weakening(old: Case, new: Case, result: Result) -> Weakening | None:
    edits = [*case_edits(old, new), *origin_edits(old, new)]
    if not edits:
        return None
    if old.unlabelled:
        return Weakening(edits)
    failure = check(old, result.blocks, result.docs)
    return Weakening(edits, bool(failure), failure)


def removal(case_id: str, successor: str = "") -> Weakening:
    """It does not quote the query, which may have been removed for being private."""
    return Weakening([Edit(_REMOVED, printable(case_id), printable(successor) or "none")])


def gate_edits(old: Gate, new: Gate, same_backend: bool = True) -> Iterator[Edit]:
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
        yield Edit(
            "gate.drafts-follow-edits switched on", "false", "true (the default; set it to false to keep it off)"
        )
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
        yield Edit("query reworded", quoted(old.query, 300), quoted(new.query, 300), parts=[f"query {new.query}"])
    if new.scope != old.scope:
        before, after = (quoted(scope) if scope else "none" for scope in (old.scope, new.scope))
        yield Edit("kbScope changed", before, after)
    if (old.params or new.params) and params_text(new.params) != params_text(old.params):
        before, after = (printable(shorten(params_text(each.params), 300)) or "none" for each in (old, new))
        yield Edit("params changed", before, after, parts=[f"params {params_text(new.params)}"])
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
        if dropped := [keyword for keyword in old.keywords if normalize(keyword) not in kept]:
            before, after = (listed(list(map(quoted, words))) or "none" for words in (dropped, new.keywords))
            yield Edit("keyword dropped", before, after, parts=[f"keyword {keyword}" for keyword in dropped])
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
        before, after = (listed(sorted(case.grades), 10) or "none" for case in (old, new))
        yield Edit(
            what, before, after, parts=[*(f"without {doc}" for doc in removed), *(f"with {doc}" for doc in added)]
        )
    for doc, grade in old.grades.items():
        if new.grades.get(doc, grade) != grade:
            yield Edit(f"grade of {printable(doc)} changed", str(grade), str(new.grades[doc]))


def lifted_checks(old: Lock, new: Lock | None, deleted_files: Container[str]) -> Iterator[Edit]:
    """The inputs whose change used to make the fixtures stale, and no longer does."""
    if new is None:
        yield LOCK_REMOVED
        return
    if old.documents and not new.documents:
        yield _unwatched("corpus.path")
    # The built-in search has no use for the files and commands of a team's own pipeline.
    if _backend(old, "kind") in OWN and _backend(new, "kind") not in OWN:
        return
    # Which files a function imports is no setting.
    dropped = old.inputs.get(CODE, {}).keys() - new.inputs.get(CODE, {}).keys() - set(old.own_files)
    yield from (_unwatched(name) for name in sorted(dropped) if name not in deleted_files)
    if _backend(old, "ingest") and not _backend(new, "ingest"):
        yield Edit("lookup.ingest removed", "the index was rebuilt after a change", "it is not", "lookup.ingest")
    if _backend(old, "serve") and not _backend(new, "serve") and is_same_backend(old, new):
        yield Edit("lookup.serve removed", "the service was started from this checkout", "it is not", "lookup.serve")


def _unwatched(name: str) -> Edit:
    return Edit(f"{printable(name)} is no longer watched", "a change made the fixtures stale", "it does not", name)


def is_same_backend(old: Lock | None, new: Lock | None) -> bool:
    """Only a lock on both sides can show another kind of source. Another function or request is none."""
    return old is None or new is None or _backend(old, "kind") == _backend(new, "kind")


def _backend(lock: Lock, name: str) -> object:
    return lock.inputs.get("backend", {}).get(name)
