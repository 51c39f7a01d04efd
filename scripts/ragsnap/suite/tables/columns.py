"""Columns by their names, however those are spelled."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ragsnap.base.text import folded

# Role -> its usual names, squeezed, the most telling first.
Names = Mapping[str, str]
CASE_NAMES: Names = {
    "query": "query question querytext questiontext userinput searchquery userquery searchterm queries questions "
    "topqueries userquestion searchterms searchphrase searchtext querystring 问题 查询 input q",
    "id": "caseid queryid questionid qid topicid testid id",
    "grade": "grade rating relevance relevancescore relevancegrade judgment judgement rel label score relevant",
    "tags": "tags tag category",
    "scope": "kbscope scope",
    "window": "maxrank",
    "match": "match",
    "found": "expectfound",
    "answerable": "answerable isanswerable hasanswer inscope",
    "unanswerable": "unanswerable isunanswerable isimpossible offtopic outofscope",
    "note": "note notes comment comments",
    "params": "params",
    "unlabelled": "unlabelled unlabeled",
    "origin": "origin",
}


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """`Doc ID `, `doc_id` and `docId` are one name."""
    return re.sub(r"[\W_]+", "", folded(name))


def assign_roles(header: Iterable[str], names: Names) -> dict[str, str]:
    """Role -> the header's own spelling."""
    free, roles = {squeezed(name): name for name in reversed(list(header))}, {}
    for role, usual in names.items():
        if found := next((name for name in usual.split() if name in free), ""):
            roles[role] = free.pop(found)
    return roles
