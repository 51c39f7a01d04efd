"""Queries that have no labels: merged, cleared of private ones, and sampled."""

import hashlib
import math
import re
from collections import Counter
from dataclasses import dataclass, field

from ragsnap.base.text import composed, counted, quoted
from ragsnap.suite.cases.golden import query_key
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.fields import Row, find_roles, rows_with_plain_queries
from ragsnap.tools.importing.imported_cases import ImportedCase
from ragsnap.tools.importing.label_cells import NO_VALUE
from ragsnap.tools.importing.private import looks_private

DEFAULT_LIMIT = 200
BY_TRAFFIC, TOP = SAMPLES = "traffic", "top"
_NAMES = {
    "query": CASE_NAMES["query"],
    # A plain `id` numbers a log's lines, and not its queries.
    "id": "caseid queryid questionid qid topicid",
    "count": "count frequency freq searches totalsearches totaluniquesearches searchcount querycount eventcount "
    "occurrences times impressions total n",
    "scope": f"{CASE_NAMES['scope']} tenant tenantid tenantname",
    "tags": CASE_NAMES["tags"],
}
_TAKEN_AS = {
    "count": "Taken as how often a query was asked (--count-column none counts the rows)",
    "scope": "Taken as each query's scope (--scope-column none leaves it out)",
}
_PRIVATE = "Left out, since they look private (--keep-private takes them)"


@dataclass
class _Repeats:
    """All the times that one query was asked in one scope."""

    key: str
    scope: str
    places: list[str] = field(default_factory=list)
    spellings: Counter[str] = field(default_factory=Counter)
    ids: set[str] = field(default_factory=set)
    tags: dict[str, None] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.key}\n{self.scope}".encode(errors="replace")).hexdigest()

    def turn(self) -> float:
        """Taking the smallest draws each query with a chance in proportion to its count (Efraimidis and Spirakis).

        The digest is the random number, so a log gives the same sample in any order, and a longer one a similar sample.
        """
        chance = (int(self.digest[-12:], 16) + 1) / 16**12
        return -math.log(chance) / (self.spellings.total() or 1e-9)


def sampled_queries(
    source: Source, records: Records, limit: int, sample: str, keep_private: bool
) -> tuple[list[ImportedCase], list[str]]:
    """The most frequent first, and the lines that say how they were chosen."""
    roles = find_roles(source, records, _NAMES)
    for role, remark in _TAKEN_AS.items():
        for path in roles[role]:
            source.remark(remark, path)
    groups = []
    for repeats in _merged(source, rows_with_plain_queries(source, records, roles)):
        # A tenant's id may be any long number, but an e-mail address names a person.
        if keep_private or not (any(map(looks_private, repeats.spellings)) or "@" in repeats.scope):
            groups.append(repeats)
        else:
            source.remarks.setdefault(_PRIVATE, []).extend(repeats.places)
    groups.sort(key=lambda repeats: -repeats.spellings.total())
    drawn = sorted(groups, key=_Repeats.turn) if sample == BY_TRAFFIC else groups
    chosen = set(map(id, drawn[:limit]))
    taken = [repeats for repeats in groups if id(repeats) in chosen]
    ids = [case_id for repeats in groups for case_id in repeats.ids]
    has_own_ids = all(ids) and len(set(ids)) == len(ids) == len(groups)
    asked, covered = (sum(repeats.spellings.total() for repeats in each) for each in (groups, taken))
    summary = [f"Read {counted(asked, 'query', 'queries')} with no labels, {len(groups):,} of them distinct."]
    if len(taken) < len(groups):
        which = "the most frequent" if sample == TOP else "drawn by how often each was asked"
        share = covered / max(asked, 1)
        summary.append(f"Took {len(taken):,}, {which}. They are {share:.0%} of all. --limit takes more.")
    return [_case(repeats, has_own_ids, keep_private) for repeats in taken], summary


def _merged(source: Source, rows: list[Row]) -> list[_Repeats]:
    groups: dict[tuple[str, str], _Repeats] = {}
    for row in rows:
        query, scope = " ".join(cells.tidy_query(row.text("query")).split()), row.text("scope")
        if not re.search(r"\w", query):
            row.remark("Not imported, since there is no query")
            continue
        key = query_key(query), "" if NO_VALUE.fullmatch(scope) else composed(scope)
        repeats = groups.get(key) or groups.setdefault(key, _Repeats(*key))
        repeats.places.append(row.place)
        repeats.spellings[query] += _count(row)
        repeats.ids.add(row.text("id"))
        repeats.tags |= dict.fromkeys(row.tags())
    for key in groups.keys() & {("total", ""), ("grand total", ""), ("sum", "")}:
        # The last row of a report, and not a query that was asked as often as all the others together.
        if 2 * groups[key].spellings.total() >= sum(repeats.spellings.total() for repeats in groups.values()) > 2:
            source.remark("Skipped as the total of the other rows", groups.pop(key).places[0])
    return list(groups.values())


def _count(row: Row) -> int:
    text = row.text("count")
    if not text or NO_VALUE.fullmatch(text):
        return 1
    if re.fullmatch(r"\d(?:\.\d+)?[eE]\+?\d\d?", text):
        return round(float(text))
    # 1,204 and 1.204 and 1 204 are thousands, since a count is whole.
    found = re.fullmatch(r"(\d{1,3}(?:[,.'’\s]\d{3})+|\d{1,15})(?:[.,]0{1,2})?", text)
    if not found:
        raise row.error(f"the count {quoted(text, 40)} is not a whole number. Mend it, or pass --count-column none.")
    return int(re.sub(r"\D", "", found[1]))


def _case(repeats: _Repeats, has_own_id: bool, keep_private: bool) -> ImportedCase:
    """Its id has none of its words, since ids stand in file names and in the baseline's history."""
    case_id = min(repeats.ids) if has_own_id else f"q-{repeats.digest[:12]}"
    tags = [tag for tag in repeats.tags if keep_private or not looks_private(tag)]
    case = ImportedCase(repeats.places[0], repeats.spellings.most_common(1)[0][0], case_id, tags=tags)
    if repeats.scope:
        case.options["kbScope"] = repeats.scope
    case.options["unlabelled"] = True
    return case
