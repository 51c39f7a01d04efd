"""The names that teams and tools give to the parts of a case."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import product

from ragsnap.base.text import normalize

# Role -> its usual names, squeezed, the most telling first.
Names = Mapping[str, str]
# In a record that also has results, only these make it a case and not a log.
PLAIN_LABEL_NAMES: Names = {
    "docs": "expecteddocs expecteddocids expecteddocuments expectedids relevantdocs relevantdocids relevantdocuments "
    "relevantids referencecontextids groundtruthids goldids expectedsources expecteddoc expecteddocid expecteddocument "
    "expectedid relevantdoc relevantdocid relevantdocument expectedsource docids documentids docid documentid "
    "corpusid docno qrels ratings docs documents doc document sources source files file path url 文档",
    "keywords": "expectedkeywords keywords keyword expectedtext expectedphrase referencecontexts groundtruthcontexts",
    "found": "expectfound",
}


def _joined(*parts: Iterable[str]) -> str:
    return " ".join(map("".join, product(*parts)))


_RIGHT = ("expected", "relevant", "gold", "golden", "groundtruth", "reference", "correct", "target", "positive")
_DOCUMENT = ("doc", "document", "source", "file", "path", "url", "article", "sourcedoc", "sourcedocument", "sourcefile")
_NAME = ("s", "", "ids", "id", "names", "name", "paths", "path", "urls", "url")
_PASSAGE = ("context", "passage", "snippet", "quote", "phrase", "keyword", "substring")
CASE_NAMES: Names = {
    "query": "query question querytext questiontext userinput searchquery userquery searchterm queries questions "
    "input prompt q 问题 查询 text userquestion searchterms searchtext querystring",
    "id": "caseid queryid questionid qid topicid testid id",
    "docs": f"{PLAIN_LABEL_NAMES['docs']} {_joined((*_RIGHT, ''), _DOCUMENT, _NAME)}",
    "grade": "grade rating relevance relevancescore relevancegrade judgment judgement rel label score relevant",
    "keywords": f"{PLAIN_LABEL_NAMES['keywords']} {_joined(_RIGHT, _PASSAGE, ('s', ''))} mustcontain",
    "tags": "tags tag category",
    "scope": "kbscope scope",
    "window": "maxrank",
    "match": "match",
    "found": "expectfound",
    "answerable": "answerable isanswerable hasanswer inscope",
    "note": "note notes comment comments",
    "params": "params",
    "unlabelled": "unlabelled unlabeled",
    "origin": "origin",
}


class NestedName(str):
    """The dotted path of a value inside a record, such as metadata.source."""


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """`Doc ID `, `doc_id` and `docId` are one name."""
    return re.sub(r"[\W_]+", "", normalize(name))


def assign_roles(header: Iterable[str], names: Names, chosen: Mapping[str, str]) -> dict[str, str]:
    """Role -> the header's own spelling. A role that the user has `chosen` a name for takes no other."""
    free = {squeezed(name): name for name in reversed(list(header))}
    roles = {role: free.pop(squeezed(name)) for role, name in chosen.items() if squeezed(name) in free}
    for role, usual in names.items():
        order = _order(usual)
        if role not in chosen and (found := free.keys() & order.keys()):
            roles[role] = free.pop(min(found, key=order.__getitem__))
    nested = {squeezed(name.rpartition(".")[2]): name for name in free.values() if isinstance(name, NestedName)}
    # A nested value fills a role only where the record would be no case without it.
    lacking = [["query"], ["docs", "keywords"]] if nested else []
    for role in (role for group in lacking if not roles.keys() & group for role in group if role in names):
        order = _order(names[role])
        if role not in chosen and (found := nested.keys() & order.keys()):
            roles[role] = nested[min(found, key=order.__getitem__)]
    return roles


@lru_cache
def _order(usual: str) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys(usual.split()))}
