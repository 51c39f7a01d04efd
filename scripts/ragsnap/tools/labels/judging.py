"""Merges the answers in judge's sheet into the golden set."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.atomic import copy_file, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_bytes, shown
from ragsnap.base.hints import command
from ragsnap.base.text import composed, listed, quoted
from ragsnap.gate.diff.weakening import case_edits
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.editing import CaseChange, GoldenSet, editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Remarks, Source
from ragsnap.tools.labels.answers import DROP, KEEP, REWORD, Answer, has_query_of, may_be_mangled, read_answers
from ragsnap.tools.labels.sheet import DRAFT, REVIEWED, Sheet, query_digest

_UNJUDGED = "Left unjudged"
_GONE = "Not merged, since the case is gone"
_REWORDED = "Not merged, since the query was reworded after the sheet was written (--accept-reworded merges them)"
_MANGLED = "The query was left as it is, since the spreadsheet may have changed it (write reword if you did)"


class AnswerError(InputError):
    """An answer that cannot be merged. Whoever knows the file that it came from can name that too."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{place}: {problem}")
        self.place, self.problem = place, problem


class Merged(NamedTuple):
    changes: list[CaseChange]
    remarks: Remarks


def replace_sheet(suite: Suite, target: Source, sheet: Sheet, cases: Sequence[Case]) -> Path | None:
    """Refuses while the old sheet has answers that are not merged. If that was edited at all, returns a copy of it."""
    path, by_id = target.path, {case.case_id: case for case in cases}
    old = read_bytes(path, limits.TABLE_BYTES) if path.is_file() else b""
    try:
        answers = list(read_answers(target)) if old else []
    except InputError as error:
        raise InputError(f"{error}\nThe file was kept. Mend or delete it, or name another with --to.") from None
    if rows := [answer.place for answer in answers if not _is_merged(answer, by_id.get(answer.about.case_id))]:
        raise InputError(
            f"{shown(path)}: has answers that are not merged yet ({listed(rows)}), so it was kept. "
            f"Run `{command('judge', FROM=shown(path))}`, or delete it if the golden set is right as it is."
        )
    # A person may write anywhere, and only the digest of what was handed to them shows that they did not.
    record, copy = suite.reports / "judge.sha256", None
    if old and not (record.exists() and record.read_bytes() == sha256(old).hexdigest().encode()):
        names = (suite.reports / f"{path.stem}-{number}{path.suffix}" for number in count(1))
        copy = next(name for name in names if not name.exists())
        copy_file(path, copy)
    write_text(path, sheet.text({answer.about.subject: answer.notes for answer in answers if answer.notes}))
    write_text(record, sha256(path.read_bytes()).hexdigest(), durable=False)
    return copy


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


def merge_answers(suite: Suite, answers: Iterable[Answer], accept_reworded: bool) -> Merged:
    remarks: Remarks = {}
    with editing(suite.golden) as golden:
        given: dict[str, list[Answer]] = {}
        for answer in answers:
            applies, remark = _standing(answer, golden.cases.get(answer.about.case_id), accept_reworded)
            if applies:
                given.setdefault(answer.about.case_id, []).append(answer)
            if remark:
                remarks.setdefault(remark, []).append(answer.place)
        for case_id, own in given.items():
            _merge(golden, golden.cases[case_id], own)
        if not golden.entries:
            raise AnswerError("", "drops every case, and a golden set needs one. Keep one, or delete the golden set.")
        return Merged(golden.save(), remarks)


def weakened(changes: Sequence[tuple[Case, Case | None]], baseline: Baseline | None) -> list[str]:
    """The ids of the cases that the gate will object to. Only what the baseline has can be weakened."""
    entries = baseline.entries | baseline.unlabelled if baseline else {}
    accepted = {case_id: entry.case for case_id, entry in entries.items()}
    return [
        before.case_id
        for before, after in changes
        if before.case_id in accepted
        and (after is None or (any(case_edits(before, after)) and any(case_edits(accepted[before.case_id], after))))
    ]


def _standing(answer: Answer, case: Case | None, accept_reworded: bool) -> tuple[bool, str]:
    """Whether an answer is to be merged, and what to say of it."""
    if case is None:
        if not _is_merged(answer, case):
            return False, _GONE
        return False, _UNJUDGED if answer.is_blank else ""
    is_draft, is_current = answer.about.kind == DRAFT, answer.about.digest in (None, query_digest(case))
    remark = ""
    if is_draft and answer.verdict != DROP and _has_another_query(answer, case) and not _rewords(answer, case):
        remark = _MANGLED
    elif answer.is_blank and _is_merged(answer, case) and (is_current or not is_draft):
        remark = _UNJUDGED
    if _is_merged(answer, case):
        return answer.grade is not None, remark  # Another row may contradict a grade.
    if is_current or accept_reworded:
        return True, remark
    return False, _REWORDED


def _merge(golden: GoldenSet, case: Case, answers: list[Answer]) -> None:
    if dropping := next((answer for answer in answers if answer.verdict == DROP), None):
        if dropping.about.kind != DRAFT and not case.unlabelled:
            raise AnswerError(dropping.place, "only a draft or a query with no labels can be dropped. Give it a grade.")
        del golden.entries[case.case_id]
        return
    new, grades = case, dict[str, int]()
    for answer in answers:
        doc = composed(answer.about.doc)
        if answer.grade is not None:
            if grades.setdefault(doc, answer.grade) != answer.grade:
                raise AnswerError(answer.place, f"gives {quoted(doc)} a second grade for one case. Keep one.")
        elif _rewords(answer, case):
            entry = golden.entries[case.case_id]
            entry["note"] = f"Reworded from the draft {quoted(case.query, 300)}. {entry.get('note', '')}".strip()
            # In a person's own words it is a person's case.
            new = new._replace(query=answer.query, origin="")
        elif answer.verdict == REWORD:
            raise AnswerError(answer.place, "says reword, and its query is as it was. Change the query, or write keep.")
        elif REVIEWED not in case.tags:
            new = new._replace(tags=(*case.tags, REVIEWED))
    golden.put(graded(new, grades))


def graded(case: Case, grades: Mapping[str, int]) -> Case:
    """A relevant document makes an unlabelled case a labelled one."""
    is_relevant = max(grades.values(), default=0) > 0
    return case._replace(grades={**case.grades, **grades}, unlabelled=case.unlabelled and not is_relevant)
