"""Reads what a person wrote into judge's sheet, and merges it into the golden set."""

import re
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.atomic import copy_file, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_bytes, shown
from ragsnap.base.hints import command
from ragsnap.base.text import composed, listed, normalize, quoted
from ragsnap.gate.weakening import case_edits
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.editing import CaseChange, GoldenSet, editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.cells import grade_of, tidy_query
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, squeezed
from ragsnap.suite.tables.records import read_table
from ragsnap.suite.tables.source import Source
from ragsnap.tools.labels.sheet import DRAFT, HEADER, HIT, REVIEWED, Reference, Sheet, as_text, from_text, query_digest

KEEP, REWORD, DROP = "keep", "reword", "drop"
_VERDICTS = dict.fromkeys((KEEP, "k", "ok", "kept"), KEEP) | dict.fromkeys((REWORD, "r", "reworded"), REWORD)
_VERDICTS |= dict.fromkeys((DROP, "d", "delete", "dropped"), DROP)
_NAMES = {
    "ref": "ref",
    "grade": CASE_NAMES["grade"],
    "id": "caseid queryid qid",
    "doc": "docid documentid",
    "query": "query",
}
# What a spreadsheet makes of a query such as 1e3, 1-2, SEPT2 or -force.
_NUMBER_DATE_OR_ERROR = re.compile(r"[\d\s.,:/%$€£+eE-]+|\d+[-. ]+\w{3}\.?(?:[- ]\d+)?|\w{3}[-. ]+\d+|#[\w/]+[?!]?")
# UTF-8 that was opened as Windows-1252 has pairs such as Ã©.
_MISREAD = re.compile("\ufffd|[Â-ô][\x80-\xbf€‚„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]")
_UNJUDGED = "Left unjudged"
_GONE = "Not merged, since the case is gone"
_REWORDED = "Not merged, since the query was reworded after the sheet was written (--accept-reworded merges them)"
_MANGLED = "The query was left as it is, since the spreadsheet may have changed it (write reword if you did)"


class Answer(NamedTuple):
    """One row, which may be blank."""

    place: str
    about: Reference
    grade: int | None
    verdict: str
    # As the sheet has it.
    query: str
    # The filled cells of the columns that a person added.
    notes: Mapping[str, str]

    @property
    def is_blank(self) -> bool:
        return self.grade is None and not self.verdict


def read_answers(source: Source) -> Iterator[Answer]:
    def is_header(header: list[str]) -> bool:
        roles = assign_roles(header, _NAMES).keys()
        return roles >= {"grade", "ref"} or roles >= {"grade", "id", "doc"}

    records = read_table(source, is_header, f"It needs the columns grade and ref, as `{command('judge')}` writes them.")
    roles = assign_roles(records[0][1], _NAMES) if records else {}
    known = set(map(squeezed, [*HEADER, *roles.values()]))
    for place, record in records:
        notes = {name: from_text(cell) for name, cell in record.items() if cell and squeezed(name) not in known}
        for name in notes:
            source.remark(f"Not merged, since the golden set has no place for the column {quoted(name)}", place)
        row = {role: record[name] for role, name in roles.items()}
        about = Reference.from_cell(row.get("ref", ""))
        verdict = _VERDICTS.get(normalize(row["grade"]), "")
        if about and about.kind == DRAFT:
            verdict = verdict or _verdict_as_grade(source, place, row["grade"])
            yield Answer(place, about, None, verdict, _query(row.get("query", "")), notes)
        elif verdict in (KEEP, REWORD):
            raise source.error(place, "is a hit and not a draft, so it takes a grade. Write 0, 1, 2 ..., or nothing.")
        elif verdict or row["grade"]:
            grade = None if verdict else grade_of(row["grade"], source, place)
            yield Answer(place, about or _added_row(source, place, row), grade, verdict, "", notes)
        else:
            yield Answer(place, about or Reference(HIT, "", "", None), None, "", "", notes)


def _query(cell: str) -> str:
    return " ".join(tidy_query(from_text(cell)).split())


def _verdict_as_grade(source: Source, place: str, cell: str) -> str:
    if not re.fullmatch(r"(?:[\d.,]+|y|yes|n|no|true|false)?", normalize(cell)):
        raise source.error(place, f"a draft takes keep, reword or drop, and not {quoted(cell, 40)}. Write one of them.")
    grade = grade_of(cell, source, place)
    if grade is None:
        return ""
    return KEEP if grade > 0 else DROP


def _added_row(source: Source, place: str, row: dict[str, str]) -> Reference:
    if row.get("ref") or not (row.get("id") and row.get("doc")):
        raise source.error(place, "needs its ref as it was written, or no ref and a caseId and docId. Mend it there.")
    return Reference(HIT, from_text(row["id"]), from_text(row["doc"]), None)


def _may_be_mangled(answer: Answer, case: Case) -> bool:
    """Whether the spreadsheet, and not the person, may have changed the query."""
    old, new = case.query, answer.query
    # Saved in a narrower encoding, each letter that it lacks becomes a question mark.
    is_narrowed = len(old) == len(new) and all(
        a == b or (b == "?" and not a.isascii()) for a, b in zip(old, new, strict=True)
    )
    return bool(_NUMBER_DATE_OR_ERROR.fullmatch(new) or _MISREAD.search(new) or new in ("TRUE", "FALSE") or is_narrowed)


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
    is_the_cases = answer.query in ("", _query(as_text(case.query)))
    return not is_the_cases and answer.about.digest != query_digest(case._replace(query=answer.query))


def _rewords(answer: Answer, case: Case) -> bool:
    return _has_another_query(answer, case) and (answer.verdict == REWORD or not _may_be_mangled(answer, case))


def merge_answers(suite: Suite, source: Source, accept_reworded: bool) -> list[CaseChange]:
    """What was not merged is among the source's remarks."""
    answers = list(read_answers(source))
    with editing(suite.golden) as golden:
        given: dict[str, list[Answer]] = {}
        for answer in answers:
            applies, remark = _standing(answer, golden.cases.get(answer.about.case_id), accept_reworded)
            if applies:
                given.setdefault(answer.about.case_id, []).append(answer)
            if remark:
                source.remark(remark, answer.place)
        for case_id, own in given.items():
            _merge(golden, golden.cases[case_id], own, source)
        if not golden.entries:
            raise source.error("", "drops every case, and a golden set needs one. Keep one, or delete the golden set.")
        return golden.save()


def weakened(changes: Sequence[tuple[Case, Case | None]], baseline: Baseline | None) -> list[str]:
    """The ids of the cases that the gate will object to. Only what the baseline has can be weakened."""
    entries = baseline.entries if baseline else {}
    return [
        before.case_id
        for before, after in changes
        if (old := entries.get(before.case_id))
        and (after is None or (any(case_edits(before, after)) and any(case_edits(old.case, after))))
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


def _merge(golden: GoldenSet, case: Case, answers: list[Answer], source: Source) -> None:
    if dropping := next((answer for answer in answers if answer.verdict == DROP), None):
        if dropping.about.kind != DRAFT and not case.unlabelled:
            raise source.error(
                dropping.place, "only a draft or a query with no labels can be dropped. Give it a grade."
            )
        del golden.entries[case.case_id]
        return
    new, grades = case, dict[str, int]()
    for answer in answers:
        doc = composed(answer.about.doc)
        if answer.grade is not None:
            if grades.setdefault(doc, answer.grade) != answer.grade:
                raise source.error(answer.place, f"gives {quoted(doc)} a second grade for one case. Keep one.")
        elif _rewords(answer, case):
            entry = golden.entries[case.case_id]
            entry["note"] = f"Reworded from the draft {quoted(case.query, 300)}. {entry.get('note', '')}".strip()
            # In a person's own words it is a person's case.
            new = new._replace(query=answer.query, origin="")
        elif answer.verdict == REWORD:
            raise source.error(
                answer.place, "says reword, and its query is as it was. Change the query, or write keep."
            )
        elif REVIEWED not in case.tags:
            new = new._replace(tags=(*case.tags, REVIEWED))
    golden.put(graded(new, grades))


def graded(case: Case, grades: Mapping[str, int]) -> Case:
    """A relevant document makes an unlabelled case a labelled one."""
    is_relevant = max(grades.values(), default=0) > 0
    return case._replace(grades={**case.grades, **grades}, unlabelled=case.unlabelled and not is_relevant)
