"""What a person wrote into judge's sheet."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.text import normalize, quoted
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.tables.cells import grade_of, tidy_query
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, squeezed
from ragsnap.suite.tables.records import read_table
from ragsnap.suite.tables.source import Source
from ragsnap.tools.labels.sheet import DRAFT, HEADER, HIT, Reference, as_text, from_text, reference_in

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
        roles = assign_roles(header, _NAMES, {}).keys()
        return roles >= {"grade", "ref"} or roles >= {"grade", "id", "doc"}

    records = read_table(source, is_header, f"It needs the columns grade and ref, as `{command('judge')}` writes them.")
    roles = assign_roles(records[0][1], _NAMES, {}) if records else {}
    known = set(map(squeezed, [*HEADER, *roles.values()]))
    for place, record in records:
        notes = {name: from_text(cell) for name, cell in record.items() if cell and squeezed(name) not in known}
        for name in notes:
            source.remark(f"Not merged, since the golden set has no place for the column {quoted(name)}", place)
        row = {role: record[name] for role, name in roles.items()}
        about = reference_in(row.get("ref", ""))
        verdict = _VERDICTS.get(normalize(row["grade"]), "")
        if about and about.kind == DRAFT:
            verdict = verdict or _verdict_as_grade(source, place, row["grade"])
            yield Answer(place, about, None, verdict, _query(row), notes)
        elif verdict in (KEEP, REWORD):
            raise source.error(
                place, "is a hit and not a draft, so it takes a grade. Write 0, 1, 2 ..., or leave it blank."
            )
        elif verdict or row["grade"]:
            grade = None if verdict else grade_of(row["grade"], source, place)
            yield Answer(place, about or _added_row(source, place, row), grade, verdict, "", notes)
        else:
            yield Answer(place, about or Reference(HIT, "", "", None), None, "", "", notes)


def _query(row: dict[str, str]) -> str:
    return " ".join(tidy_query(from_text(row.get("query", ""))).split())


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


def has_query_of(answer: Answer, case: Case) -> bool:
    return answer.query in ("", _query({"query": as_text(case.query)}))


def may_be_mangled(answer: Answer, case: Case) -> bool:
    """Whether the spreadsheet, and not the person, may have changed the query."""
    old, new = case.query, answer.query
    # Saved in a narrower encoding, each letter that it lacks becomes a question mark.
    is_narrowed = len(old) == len(new) and all(
        a == b or (b == "?" and not a.isascii()) for a, b in zip(old, new, strict=True)
    )
    return bool(_NUMBER_DATE_OR_ERROR.fullmatch(new)) or new in ("TRUE", "FALSE") or is_narrowed or _is_misread(new)


def _is_misread(text: str) -> bool:
    """UTF-8 that was opened as Windows-1252 has pairs such as Ã©."""
    return "\ufffd" in text or bool(re.search("[Â-ô][\x80-\xbf€‚„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]", text))
