"""What the gate objects to and warns of, and how two runs differ, in plain words."""

from collections.abc import Sequence
from itertools import groupby

from ragsnap.base.errors import bullets
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.text import counted, listed, printable, quoted, shorten
from ragsnap.gate.noise import Noisier
from ragsnap.gate.reference import LOCK, MODE, SCOPE
from ragsnap.gate.run import Run
from ragsnap.gate.verdict import Finding, Kind, Verdict
from ragsnap.render.changed_defaults import ways_on
from ragsnap.suite.corpus.changes import DocumentChanges
from ragsnap.suite.recording.lock import CODE
from ragsnap.suite.recording.staleness import DOCUMENTS, OTHER_RECORDING, UNREADABLE, Difference

# The warnings that hold with no baseline in view.
OF_THE_RECORDING = (Kind.BLOCKED, Kind.BLOCKED_EARLIER, Kind.STALE, Kind.FLAKY)
_TAGS_NAMED = 5
_EXCUSES_NOTHING = "reports/refresh-blocked.md was written for an earlier state of the suite, and excuses nothing now."


def questions(count: int, one: str = "", several: str = "", among: float = 0) -> str:
    """As in `2 of 99 questions fail`. The verb is given for `one` and for `several`."""
    subject = f"{count:,} of {counted(int(among), 'question')}" if among else counted(count, "question")
    return f"{subject} {one if count == 1 else several or one}".strip()


def objection_text(finding: Finding, verdict: Verdict) -> str:
    kind, cases, _, names, before, after, _ = finding
    count = len(cases)
    match kind:
        case Kind.NEWLY_FAILING:
            return _failing_text(cases, verdict)
        case Kind.ADDED_FAILING:
            return f"{counted(count, 'new question')} {'fails' if count == 1 else 'fail'}"
        case Kind.OUT_OF_SCOPE:
            return questions(count, "gets", "get") + " pages from another scope"
        case Kind.DELETED:
            return questions(count, "still gets", "still get") + " a page that was deleted"
        case Kind.EMPTIED:
            return questions(count, "gets its page", "get their page") + " with no text"
        case Kind.SHRUNK if before:
            return f"passages shrank from {before:,.0f} to {after:,.0f} characters on average"
        case Kind.SHRUNK:
            return f"the passages of {questions(count)} shrank to under a quarter"
        case Kind.NOTHING_FOUND:
            return questions(count, "that had results now gets", "that had results now get", before) + " none"
        case Kind.REMOVED:
            return questions(count, "was", "were") + " removed from the tests"
        case Kind.EASED:
            return f"the test of {questions(count)} was changed, and may be easier now"
        case Kind.GATE_EASED:
            return "the check itself was made less strict"
        case Kind.MEAN_FELL | Kind.PEOPLES_MEAN_FELL:
            return questions(count, "has its answer", "have their answers") + " further down than the check allows"
        case Kind.TAG_FELL:
            return f"the questions with the tag {quoted(names[0], 60)} have their answers further down"
        case Kind.DRIFT:
            return "with this change, small losses that nobody accepted add up to more than the check allows"
        case Kind.MANY_OUTDATED:
            return f"one edit removed the words of {count:,} of {counted(int(before), 'drafted question')}"
        case Kind.MANY_CHANGED:
            return f"the results of {count:,} of {counted(int(before), 'unlabelled question')} changed"
    return noisier_text(Noisier(names[0], before, after))


def limit_text(finding: Finding) -> str:
    """The figure behind an objection, and the setting that limits it. No headline has these."""
    kind, _, _, names, _, after, limit = finding
    match kind:
        case Kind.MEAN_FELL | Kind.PEOPLES_MEAN_FELL:
            whose = " of people's questions" * (kind is Kind.PEOPLES_MEAN_FELL)
            return f"{names[0]}{whose} fell by {after:.4f} (max-drop is {limit:g})."
        case Kind.TAG_FELL:
            return f"{_tag_fall(finding)} (max-tag-drop is {limit:g})."
        case Kind.DRIFT:
            return f"The small losses come to {after:.4f} of {names[0]} (max-drift is {limit:g})."
        case Kind.MANY_CHANGED:
            return f"Too many results changed (max-changed is {limit:g})."
    return ""


def _failing_text(cases: Sequence[str], verdict: Verdict) -> str:
    failures = [new.failure for case_id in cases if (new := verdict.changes[case_id].new) and new.failure]
    total = verdict.summary.labelled.cases
    if all(failure.missing_docs or failure.missing_keywords for failure in failures):
        return questions(len(cases), "no longer finds its answer", "no longer find their answer", total)
    if all(failure.cut for failure in failures):
        part = "much of " * any(doc in verdict.run.documents for failure in failures for doc in failure.cut)
        return questions(
            len(cases), f"lost {part}a page that answered it", f"lost {part}a page that answered them", total
        )
    return questions(len(cases), "no longer passes", "no longer pass", total)


def noisier_text(noisier: Noisier) -> str:
    metric, before, after = noisier
    if metric:
        return f"the search is noisier: a try scores {after:.4f} below the recorded one, up from {before:.4f}"
    return f"the search is noisier: {after:.0%} of single tries fail, up from {before:.0%}"


def _tag_fall(finding: Finding) -> str:
    tag = quoted(finding.names[0], 60)
    return f"Search quality for the tag {tag} fell from {finding.before:.4f} to {finding.after:.4f}"


def warning_lines(verdict: Verdict, kinds: Sequence[Kind] = tuple(Kind)) -> list[str]:
    warnings = [each for each in verdict.warnings if each.kind in kinds]
    more_tags = [each for each in warnings if each.kind is Kind.TAG_FELL][_TAGS_NAMED:]
    lines = [_warning_text(each, verdict) for each in warnings if each not in more_tags]
    if more_tags:
        lines.append(f"These tags fell too: {listed([each.names[0] for each in more_tags], 20)}.")
    return lines


def _warning_text(finding: Finding, verdict: Verdict) -> str:
    kind, cases, _, names, before, after, limit = finding
    match kind:
        case Kind.BLOCKED:
            return "The search could not be reached, so these results may be old. See reports/refresh-blocked.md."
        case Kind.BLOCKED_EARLIER:
            return _EXCUSES_NOTHING
        case Kind.STALE:
            differences = "; ".join(difference_lines(verdict.run.stale))
            return f"The fixtures are stale ({differences}). {_remedy(verdict.run)}"
        case Kind.NOT_ACCEPT_FILES:
            return f"These files in cases/accept accept nothing, as they do not end in .txt: {listed(names)}."
        case Kind.FLAKY:
            tries = [f"{each.case_id} (failed {each.failed} of {each.tries} tries)" for each in verdict.flaky]
            return f"{questions(len(tries), 'is', 'are')} flaky: {listed(tries, 5)}."
        case Kind.MERGING:
            update = command("baseline-update")
            return f"The baseline is in conflict, so both of its sides were read. `{update}` finishes the merge."
        case Kind.NO_SKETCHES:
            return (
                f"There is no sketch of {listed(names, 3)} on both sides, so the check cannot tell where text went, "
                f"and excuses nothing. `{command('baseline-update')}` keeps one of each page that ragsnap can read."
            )
        case Kind.UNSAVED_GAIN:
            return (
                f"Search quality is {after - before:.4f} above the baseline. Run `{command('baseline-update')}` "
                "to keep the gain: until then it would hide a loss of that size."
            )
        case Kind.TAG_FELL:
            return f"{_tag_fall(finding)}. gate.max-tag-drop would make that fail."
        case Kind.SHRUNK:
            return f"Passages shrank from {before:,.0f} to {after:,.0f} characters on average."
        case Kind.REPEATED:
            return f"{questions(len(cases), 'gets', 'get')} the same passage repeated: {listed(cases)}."
        case Kind.MORE_TEXT:
            return (
                f"A question now gets {after / before:.1f} times as much text: {after:,.0f} characters against "
                f"{before:,.0f}. Keywords are easier to find in that, and answers cost more."
            )
        case Kind.OVER_TOP_K:
            return f"{questions(len(cases))} got more passages than top-k ({limit:g}): up to {after:,.0f}."
        case Kind.UNCOVERED_ADDED:
            return (
                f"No question tests {counted(len(names), 'new page')}: {listed(names)}. `{command('draft')}` adds one."
            )
        case Kind.UNCOVERED_REMOVED:
            return f"No question tested {counted(len(names), 'deleted page')}: {listed(names)}."
        case Kind.SLIPPED:
            return (
                f"{counted(len(cases), 'drafted question')} slipped down, and can still be answered: {listed(cases)}."
            )
    firsts = [f"{doc} for {case_id}" for case_id, doc in zip(cases, names, strict=True)]
    return f"A page that is known to be wrong now comes first: {listed(firsts, 10)}."


def _remedy(run: Run) -> str:
    return ways_on(run.stale) or f"Run `{command('snapshot')}` to record them again."


def stale_notice(run: Run) -> str:
    differences = run.stale
    outdated = f"\n{_EXCUSES_NOTHING}" if run.blocked else ""
    return (
        "The fixtures are stale: the suite no longer matches fixtures/snapshot.lock.\n"
        f"{bullets(difference_lines(differences))}\n{_remedy(run)}{outdated}"
    )


def difference_lines(differences: Sequence[Difference]) -> list[str]:
    """One line for each part that differs."""
    lines = []
    for part, group in groupby(differences, key=lambda difference: difference.part):
        changes = listed(list(map(_change, group)), 20)
        lines.append(changes if part == LOCK or changes.startswith(f"{part} ") else f"{part}: {changes}")
    return lines


def _change(difference: Difference) -> str:
    part, name, before, after = difference
    if part == MODE:
        return f"the baseline is {before}, this run is {after}"
    if part == SCOPE:
        old, new = (quoted(scope) if scope else "no scope" for scope in (before, after))
        return f"the baseline has {old}, this run has {new}"
    if part == LOCK:
        return "the baseline was made without a lock file, so corpus and settings cannot be compared"
    if name == UNREADABLE:
        return str(after)
    if name == DOCUMENTS:
        return documents_text(after)
    if name == OTHER_RECORDING:
        subject = (
            f"{listed(after)} {'was' if len(after) == 1 else 'were'} not" if after else "the fixtures were not all"
        )
        return f"{subject} recorded with this lock, as happens in a merge"
    if part == CODE:
        return f"{printable(name)} {'is new' if before is None else 'is gone' if after is None else 'changed'}"
    if name == "revision" and part in ("chunking", "analyzer"):
        return f"this release of ragsnap has mended its {'chunker' if part == 'chunking' else 'analyzer'}"
    if name == "readers":
        return "this release of ragsnap has mended how it reads some kinds of file"
    if name == "fingerprint":
        return "documents were edited, added or removed"
    if any(isinstance(value, str) and value.startswith("sha256:") for value in (before, after)):
        return f"its {name} changed"
    old, new = ("unset" if value in (None, "") else shorten(inline(value), 80) for value in (before, after))
    return f"{name} {old} -> {new}"


def documents_text(changes: DocumentChanges) -> str:
    renamed = [f"{old} -> {new}" for old, new in changes.renamed.items()]
    kinds = {"edited": changes.edited, "added": changes.added, "removed": changes.removed, "renamed": renamed}
    return "; ".join(
        f"{len(docs):,} {kind} ({listed(docs, 3 if kind == 'renamed' else 5)})" for kind, docs in kinds.items() if docs
    )
