"""The golden set: cases/golden.json."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio, limits
from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.schema import spell, validator
from ragsnap.base.text import composed, folded, normalize, printable

DEFAULT_WINDOW = 10
EXTRACTED, GENERATED = "extracted", "generated"
_NO_PARAMS: Mapping[str, Any] = {}


class Case(NamedTuple):
    case_id: str
    query: str
    grades: dict[str, int]
    keywords: tuple[str, ...] = ()
    match: str = "any"
    window: int = DEFAULT_WINDOW
    expect_found: bool = True
    scope: str = ""
    tags: tuple[str, ...] = ()
    params: Mapping[str, Any] = _NO_PARAMS
    unlabelled: bool = False
    # EXTRACTED or GENERATED for a draft, and empty for a person's case.
    origin: str = ""

    @property
    def relevant(self) -> list[str]:
        return [doc for doc, grade in self.grades.items() if grade > 0]

    @property
    def request(self) -> tuple[str, ...]:
        """What the source is asked. Results can be compared only while this stays the same."""
        return self.query, self.scope, params_text(self.params)

    def asks_the_same_as(self, other: "Case") -> bool:
        if self.params or other.params:
            return self.request == other.request
        return self.query == other.query and self.scope == other.scope

    def expectations(self) -> dict[str, Any]:
        """What decides the verdict, in the golden set's own keys, with defaults left out."""
        entry: dict[str, Any] = {"query": self.query}
        if self.grades:
            entry["expectedDocs"] = dict(sorted(self.grades.items()))
        if self.match != "any":
            entry["match"] = self.match
        if self.window != DEFAULT_WINDOW:
            entry["maxRank"] = self.window
        if self.keywords:
            entry["expectedKeywords"] = list(self.keywords)
        if not self.expect_found:
            entry["expectFound"] = False
        if self.scope:
            entry["kbScope"] = self.scope
        if self.params:
            entry["params"] = self.params
        if self.unlabelled:
            entry["unlabelled"] = True
        return entry


def params_text(params: Any) -> str:
    """Equal for equal parameters. Python alone would take true for 1."""
    return json.dumps(params, sort_keys=True, ensure_ascii=False) if params else ""


def query_key(query: str) -> str:
    """Equal for queries that differ only in case, spacing or the mark at their end. Stored ids are made from it."""
    return folded(query).rstrip("?!.。 ") or folded(query)


def labelled(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if not case.unlabelled]


def id_text(value: str | float) -> str:
    """7, 7.0 and "7" are one id."""
    return value if isinstance(value, str) else str(int(value))


def expected_docs(grades: dict[str, int]) -> list[str] | dict[str, int]:
    """Labels as people write them: a plain list, unless some grade is not 1."""
    return list(grades) if set(grades.values()) == {1} else grades


def case_from(case_id: str | int, entry: dict[str, Any], tags: Sequence[str] | None = None) -> Case:
    """Builds a case from an entry that the schema has accepted. The baseline keeps the `tags` apart."""
    get = entry.get
    docs = get("expectedDocs", ())
    grades = {doc: int(grade) for doc, grade in docs.items()} if type(docs) is dict else {id_text(d): 1 for d in docs}
    if not "".join(grades).isascii():
        grades = _with_composed_ids(grades)
    return Case(
        id_text(case_id),
        entry["query"],
        grades,
        tuple(get("expectedKeywords", ())),
        get("match", "any"),
        int(get("maxRank", DEFAULT_WINDOW)),
        get("expectFound", True),
        get("kbScope") or "",
        tuple(tags or get("tags", ())),
        get("params", _NO_PARAMS),
        get("unlabelled", False),
        get("origin", ""),
    )


def _with_composed_ids(spelled: dict[str, int]) -> dict[str, int]:
    """Of two spellings of one id the higher grade counts, whichever comes first."""
    grades: dict[str, int] = {}
    for doc, grade in zip(map(composed, spelled), spelled.values(), strict=True):
        grades[doc] = max(grade, grades.get(doc, grade))
    return grades


def read_golden(path: Path) -> Any:
    if not path.exists():
        raise InputError(
            f"{shown(path)}: not found. Draft cases from your documents with `{command('draft', CORPUS='<folder>')}`, "
            f"or bring yours in with `{command('import', FROM='<file>')}`."
        )
    return jsonio.read_versioned(path, jsonio.EDITED)


def load_cases(path: Path) -> list[Case]:
    return parse_cases(read_golden(path), path)


def parse_cases(document: Any, path: Path) -> list[Case]:
    entries = document.get("cases") if type(document) is dict else None
    if type(entries) is list and len(entries) > limits.CASES:
        raise InputError(f"{shown(path)}: more than the limit of {limits.CASES:,} cases. Split the suite.")
    problems = [f"{_place(place, document)}: {problem}" for place, problem in validator("case").problems(document)]
    cases = [] if problems else [case_from(entry["caseId"], entry) for entry in document["cases"]]
    first_use: dict[str, int] = {}
    for index, case in enumerate(cases):
        earlier = first_use.setdefault(case.case_id, index)
        problem = f"has the same caseId as cases[{earlier}]" if earlier != index else flaw(case)
        if problem:
            problems.append(f"{_place(('cases', index), document)}: {problem}")
    if not cases and not problems:
        problems.append("cases: the list is empty, so nothing could fail")
    if problems:
        raise InputError(f"{shown(path)}: not a valid golden set\n{bullets(problems)}\nMend the file there.")
    return cases


def flaw(case: Case) -> str:
    """What makes a well-formed case meaningless, if anything."""
    expects_something = bool(case.keywords) or max(case.grades.values(), default=0) > 0
    if case.unlabelled:
        is_labelled = expects_something or not case.expect_found
        return "has `unlabelled: true`, and also expects something. Take one of them away" if is_labelled else ""
    if case.expect_found and not expects_something:
        return "expects nothing. Give it a relevant document, a keyword, `expectFound: false` or `unlabelled: true`"
    if not case.expect_found and expects_something:
        return "has `expectFound: false`, and also expects a document or keyword"
    if case.keywords and not all(map(normalize, case.keywords)):
        return "has a blank keyword, which any text would match"
    return ""


def _place(place: tuple[str | int, ...], document: Any) -> str:
    entry = document["cases"][place[1]] if len(place) > 1 and place[0] == "cases" else None
    case_id = entry.get("caseId") if type(entry) is dict else None
    return spell(place) + (f" (case {printable(str(case_id))})" if case_id is not None else "")
