"""The names that teams and tools give to the parts of a case."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import product

from ragsnap.base.text import folded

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


# Where tracing tools keep the query, if it has no name of its own.
_REQUEST_NAMES = "inputs request messages"
# Their exports put a field below a prefix: inputs.question, input_question.
_PREFIX = re.compile(r"(?i)(?:[\w.]+[./])?(?:(?:(?:expected_|reference_)?outputs?|inputs?|metadata|expectations?)_)?")
_ABOUT_THE_REPLY = ("output", "expect", "reference", "response")


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """`Doc ID `, `doc_id` and `docId` are one name."""
    return re.sub(r"[\W_]+", "", folded(name))


@lru_cache(maxsize=4096)
def own_name(name: str) -> str:
    """Squeezed, and without the prefix or the parents of a nested value."""
    return squeezed(_PREFIX.sub("", name.removesuffix(".value"), count=1))


def assign_roles(header: Iterable[str], names: Names, chosen: Mapping[str, str]) -> dict[str, str]:
    """Role -> the header's own spelling. A role that the user has `chosen` a name for takes no other."""
    free = {squeezed(name): name for name in reversed(list(header))}
    roles = {role: free.pop(squeezed(name)) for role, name in chosen.items() if squeezed(name) in free}
    for role, usual in names.items():
        if role not in chosen and (found := first_usual(free, usual)):
            roles[role] = free.pop(found)
    if "query" in names and "query" not in {*roles, *chosen}:
        nested = {own_name(name): name for key, name in free.items() if not key.startswith(_ABOUT_THE_REPLY)}
        if found := first_usual(nested, f"{names['query']} {_REQUEST_NAMES}"):
            roles["query"] = nested[found]
    return roles


def first_usual(names: Iterable[str], usual: str) -> str:
    """The one of these squeezed names that comes first among the `usual` ones, or nothing."""
    order = _order(usual)
    return min(order.keys() & names, key=order.__getitem__, default="")


@lru_cache
def _order(usual: str) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys(usual.split()))}
