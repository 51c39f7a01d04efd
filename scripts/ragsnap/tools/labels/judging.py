"""Merges the answers in judge's sheet into the golden set."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ragsnap.base.atomic import exclusive, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import composed, listed, quoted
from ragsnap.gate.diff.weakening import case_edits
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.golden import Case, expected_docs, golden_text, parse_cases, read_golden
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Source
from ragsnap.tools.labels.answers import DROP, KEEP, REWORD, Answer, has_query_of, may_be_mangled, read_answers
from ragsnap.tools.labels.sheet import REVIEWED, Sheet
from ragsnap.tools.labels.sheet_cells import DRAFT, query_digest

_GONE = "Not merged, since the case is gone"
_REWORDED = "Not merged, since the query was reworded after the sheet was written (--accept-reworded merges them)"
_MANGLED = "The query was left as it is, since the spreadsheet may have changed it (write reword if you did)"


class Change(NamedTuple):
    before: Case
    # None for a case that was dropped.
    after: Case | None


def replace_sheet(target: Source, sheet: Sheet, cases: Sequence[Case]) -> None:
    """Unless the one that is there has answers that the golden set does not show, for whatever reason."""
    path, by_id = target.path, {case.case_id: case for case in cases}
    try:
        answers = read_answers(target) if path.is_file() and path.stat().st_size else ()
        rows = [answer.place for answer in answers if not _is_merged(answer, by_id.get(answer.about.case_id))]
    except InputError as error:
        raise InputError(f"{error}\nThe file was kept. Mend or delete it, or name another with --to.") from None
    if rows:
        raise InputError(
            f"{shown(path)}: has answers that are not merged yet ({listed(rows)}), so it was kept. "
            f"Run `{command('judge', FROM=shown(path))}`, or delete it if the golden set is right as it is."
        )
    write_text(path, sheet.text())


def _is_merged(answer: Answer, case: Case | None) -> bool:
    if case is None:
        return answer.is_blank or answer.verdict == DROP
    if answer.verdict == DROP:
        return False
    if answer.about.kind != DRAFT:
        return answer.grade is None or case.grades.get(composed(answer.about.doc)) == answer.grade
    if answer.is_blank:
        return not _rewords(answer, case)
    return not _rewords(answer, case) and (not case.origin or (answer.verdict == KEEP and REVIEWED in case.tags))


def _has_another_query(answer: Answer, case: Case) -> bool:
    """Neither the case's, nor the one that the row was written with."""
    return not has_query_of(answer, case) and answer.about.digest != query_digest(case._replace(query=answer.query))


def _rewords(answer: Answer, case: Case) -> bool:
    return _has_another_query(answer, case) and (answer.verdict == REWORD or not may_be_mangled(answer, case))


def merge_answers(suite: Suite, source: Source, accept_reworded: bool) -> list[Change]:
    with exclusive(suite.golden.parent):
        document = read_golden(suite.golden)
        before = {case.case_id: case for case in parse_cases(document, suite.golden)}
        given: dict[str, list[Answer]] = {}
        for answer in read_answers(source):
            if _applies(source, answer, before.get(answer.about.case_id), accept_reworded):
                given.setdefault(answer.about.case_id, []).append(answer)
        pairs = zip(before.values(), document["cases"], strict=True)
        entries = (_answered(source, case, entry, given.get(case.case_id, [])) for case, entry in pairs)
        document["cases"] = [entry for entry in entries if entry is not None]
        if not document["cases"]:
            raise source.error("", "drops every case, and a golden set needs one. Keep one, or delete the golden set.")
        after = {case.case_id: case for case in parse_cases(document, source.path)}
        changes = [Change(case, after.get(case_id)) for case_id, case in before.items() if case != after.get(case_id)]
        if changes:
            write_text(suite.golden, golden_text(document))
    return changes


def weakened(changes: Sequence[Change], baseline: Baseline | None) -> list[str]:
    """The ids of the cases that the gate will object to. Only what the baseline has can be weakened."""
    entries = baseline.entries | baseline.unlabelled if baseline else {}
    accepted = {case_id: entry.case for case_id, entry in entries.items()}
    return [
        before.case_id
        for before, after in changes
        if before.case_id in accepted
        and (after is None or (any(case_edits(before, after)) and any(case_edits(accepted[before.case_id], after))))
    ]


def _applies(source: Source, answer: Answer, case: Case | None, accept_reworded: bool) -> bool:
    is_draft = answer.about.kind == DRAFT
    if is_draft and case and answer.verdict != DROP and _has_another_query(answer, case) and not _rewords(answer, case):
        source.remark(_MANGLED, answer.place)
    if _is_merged(answer, case):
        if answer.is_blank and not (is_draft and case and answer.about.digest != query_digest(case)):
            source.remark("Left unjudged", answer.place)
        # Another row may contradict it.
        return answer.grade is not None
    if case is None:
        source.remark(_GONE, answer.place)
    elif answer.about.digest not in (None, query_digest(case)) and not accept_reworded:
        source.remark(_REWORDED, answer.place)
    else:
        return True
    return False


def _answered(source: Source, case: Case, entry: dict[str, Any], answers: list[Answer]) -> dict[str, Any] | None:
    if dropping := next((answer for answer in answers if answer.verdict == DROP), None):
        if dropping.about.kind != DRAFT and not case.unlabelled:
            raise source.error(
                dropping.place, "only a draft or a query with no labels can be dropped. Give it a grade."
            )
        return None
    grades: dict[str, int] = {}
    for answer in answers:
        doc = composed(answer.about.doc)
        if answer.grade is None:
            _review(source, answer, case, entry)
        elif grades.setdefault(doc, answer.grade) != answer.grade:
            raise source.error(answer.place, f"gives {quoted(doc)} a second grade for one case. Keep one.")
    if case.grades | grades != case.grades:
        entry["expectedDocs"] = expected_docs(case.grades | grades)
        if max(grades.values()) > 0:
            entry.pop("unlabelled", None)
    return entry


def _review(source: Source, answer: Answer, case: Case, entry: dict[str, Any]) -> None:
    if _rewords(answer, case):
        # In a person's own words it is a person's case.
        note = f"Reworded from the draft {quoted(case.query, 300)}. {entry.get('note', '')}"
        entry.update(query=answer.query, note=note.strip())
        entry.pop("origin", None)
    elif answer.verdict == REWORD:
        raise source.error(answer.place, "says reword, and its query is as it was. Change the query, or write keep.")
    elif REVIEWED not in case.tags:
        entry["tags"] = [*case.tags, REVIEWED]
