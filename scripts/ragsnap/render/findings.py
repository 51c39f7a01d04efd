"""The gate's objections, warnings, weakenings and differences, in words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ragsnap.base.errors import bullets
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.text import counted, listed, printable, quoted, shorten
from ragsnap.gate.diff import findings
from ragsnap.gate.diff.findings import Notice, Objection
from ragsnap.gate.diff.noise import Noisier
from ragsnap.gate.diff.pairing import LOCK, MODE, SCOPE
from ragsnap.gate.diff.weakening import Edit, Weakening
from ragsnap.gate.score.evaluation import Blocked, Evaluation, FlakyCases, Stale
from ragsnap.render.causes import reason
from ragsnap.render.changed_defaults import ways_on
from ragsnap.render.noise import flaky_text, noisier_text
from ragsnap.suite.corpus.changes import DocumentChanges
from ragsnap.suite.recording.lock import CODE
from ragsnap.suite.recording.staleness import DOCUMENTS, OTHER_RECORDING, UNREADABLE, Difference

_TAGS_NAMED = 5
# With more objections than these, a headline names the first, and a list below it has them all.
IN_A_HEADLINE = 3


def objection_text(objection: Objection) -> str:
    match objection:
        case findings.NewlyFailing():
            return f"{counted(objection.cases, 'case')} newly failing"
        case findings.AddedFailing():
            return f"{counted(objection.cases, 'added case')} failing"
        case findings.MetricFell():
            whose = " of people's cases" if objection.without_drafts else ""
            return f"{objection.metric}{whose} fell by {objection.drop:.4f} (max-drop is {objection.limit:g})"
        case Noisier():
            return noisier_text(objection)
        case findings.Weakened():
            return counted(objection.weakenings, "weakening")
        case findings.Unexplained():
            return (
                f"{counted(objection.weakenings, 'weakening')} since {printable(objection.ref)} with no note on record"
            )
        case findings.TagFell():
            return f"{_tag_fall(objection)} (max-tag-drop is {objection.limit:g})"
        case findings.ManyOutdated():
            return f"one edit removed the words of {objection.outdated:,} of {counted(objection.drafts, 'draft')}"
        case findings.TooManyChanged():
            changed = f"{objection.changed:,} of {counted(objection.compared, 'unlabelled case')} changed"
            return f"{changed} (max-changed is {objection.limit:g})"


def _tag_fall(fall: findings.TagFell) -> str:
    return f"{fall.metric} of the tag {quoted(fall.tag, 60)} fell from {fall.before:.4f} to {fall.after:.4f}"


def objections_text(objections: Iterable[Objection]) -> str:
    texts = list(map(objection_text, objections))
    if len(texts) <= IN_A_HEADLINE:
        return ", ".join(texts)
    return f"{len(texts):,} reasons, first of all {texts[0]}"


def warning_lines(notices: Iterable[Notice]) -> list[str]:
    lines: list[str] = []
    tags = []
    for notice in notices:
        if isinstance(notice, findings.TagFell):
            tags.append(notice.tag)
            if len(tags) > _TAGS_NAMED:
                continue
        lines += _notice_lines(notice)
    return [*lines, f"These tags fell too: {listed(tags[_TAGS_NAMED:], 20)}."] if tags[_TAGS_NAMED:] else lines


def _notice_lines(notice: Notice) -> Iterator[str]:
    match notice:
        case Blocked(outdated=True):
            yield "reports/refresh-blocked.md was written for an earlier state of the suite, and excuses nothing now."
        case Blocked():
            yield "The last refresh was blocked, so the fixtures may be out of date. See reports/refresh-blocked.md."
        case Stale() if remedy := ways_on(notice.differences):
            yield f"The fixtures are stale ({'; '.join(difference_lines(notice.differences))}). {remedy}"
        case Stale():
            for line in difference_lines(notice.differences):
                yield f"The fixtures are stale ({line}). Run `{command('snapshot')}`."
        case findings.UnsavedGain():
            yield (
                f"{notice.metric} is {notice.gain:.4f} above the baseline. Run `{command('baseline-update')}` "
                "to keep the gain: until then it would hide a loss of that size."
            )
        case findings.TagFell():
            yield f"{_tag_fall(notice)} ({counted(notice.cases, 'case')}). gate.max-tag-drop would make that fail."
        case findings.Drift(grew=False):
            yield f"{notice.metric} has drifted {notice.lost:.4f} below the best baseline, as before."
        case findings.Drift():
            yield (
                f"{notice.metric} has drifted {notice.lost:.4f} below the best baseline: the accepted losses add up to "
                f"more than max-drop ({notice.limit:g}). To count from here, run "
                f"`{command('baseline-update', '--reset-drift')}`."
            )
        case findings.MoreText():
            yield (
                f"A query now returns {notice.after / notice.before:.1f} times as much text: {notice.after:,.0f} "
                f"characters against {notice.before:,.0f}. Keywords are easier to find in that, and answers cost more."
            )
        case findings.OverTopK(grew=False):
            yield f"As before, some cases got more blocks than top-k ({notice.top_k})."
        case FlakyCases():
            yield flaky_text(notice.cases)
        case findings.Uncovered():
            if notice.added:
                added = f"{counted(len(notice.added), 'new document')}: {listed(notice.added, 10)}"
                yield f"No case covers {added}. `{command('draft')}` writes what is missing."
            if notice.removed:
                removed = f"{counted(len(notice.removed), 'deleted document')}: {listed(notice.removed, 10)}"
                yield f"No case covered {removed}. `{command('draft')}` covers the rest, so that a loss would show."
        case findings.Slipped():
            drafts = counted(len(notice.case_ids), "draft")
            yield f"{drafts} slipped below the window, and can still be retrieved: {listed(notice.case_ids, 10)}."
        case findings.IrrelevantFirst():
            firsts = [f"{doc} for {case_id}" for case_id, doc in notice.docs.items()]
            yield f"A document that is graded 0 now ranks first: {listed(firsts, 10)}."
        case findings.NotAcceptFiles():
            yield f"These files in cases/accept accept nothing, as they do not end in .txt: {listed(notice.names)}."
        case findings.OverTopK():
            yield f"{counted(notice.cases, 'case')} got more blocks than top-k ({notice.top_k}): up to {notice.most:,}."
        case findings.Merging():
            update = command("baseline-update")
            yield f"The baseline is in conflict, so both of its sides were read. `{update}` finishes the merge."


def stale_notice(evaluation: Evaluation) -> str:
    differences = evaluation.stale
    outdated = "\n" + warning_lines([Blocked(outdated=True)])[0] if evaluation.blocked else ""
    remedy = ways_on(differences) or f"Run `{command('snapshot')}` to record them again."
    return (
        "The fixtures are stale: the suite no longer matches fixtures/snapshot.lock.\n"
        f"{bullets(difference_lines(differences))}\n{remedy}{outdated}"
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
        return "this release of ragsnap has mended how it reads HTML, PDF and other such files"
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


def edit_text(edit: Edit) -> str:
    return f"{edit.what}: {edit.old} -> {edit.new}"


def weakening_subject(weakening: Weakening) -> str:
    return "the gate" if weakening.case_id is None else printable(weakening.case_id)


def under_old_text(weakening: Weakening) -> str:
    if weakening.passed_before is not None:
        outcome = "passed" if weakening.passed_before else "failed"
        return f"it {outcome} in the baseline, and no fixture says if it would now"
    if weakening.under_old is None:
        return ""
    case, failure, on_other_results = weakening.under_old
    text = f"would {'fail' if failure else 'pass'} under the old expectations"
    if on_other_results:
        text += ", on the results of the new query or scope"
    return f"{text}: {reason(case, failure)}" if failure else text


def weakening_text(weakening: Weakening) -> str:
    edits, under_old = "; ".join(map(edit_text, weakening.edits)), under_old_text(weakening)
    return f"{weakening_subject(weakening)}: {edits}" + (f" ({under_old})" if under_old else "")
