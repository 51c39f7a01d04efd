"""The fixed table of names by which the fields of a file are found. All are squeezed, the most telling first."""

import re
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import lru_cache
from itertools import product

from ragsnap.suite.tables.columns import CASE_NAMES, squeezed


def _joined(*parts: str) -> list[str]:
    """Each word of a part with each word of the next. A dash stands for no word."""
    return ["".join(words).replace("-", "") for words in product(*map(str.split, parts))]


COLUMN_ADVICE = "Name the columns with --query-column and --docs-column (or --keywords-column)."
QUERY = CASE_NAMES["query"].split()
# These count only in a file that has none of the above, at the top or within a request.
LOOSE_QUERY = ["text", "prompt", "search", "term", "message", "inputs", "request", "messages", "args"]
TIMES = _joined("timestamp time ts datetime starttime latency executiontime runtype traceid spanid spankind sessionid")
_RIGHT = "expected relevant gold golden groundtruth reference correct target positive"
_DOCUMENTS = _joined(
    "doc document sourcedoc sourcedocument sourcefile file article source path url",
    "ids id s - names name paths path urls url no",
)
KEYWORDS = [
    *_joined("expected - required answer", "keywords keyword"),
    *_joined(_RIGHT, "context passage snippet quote phrase keyword substring", "s -"),
    *_joined("expected required key answer", "text phrase phrases keyphrases terms strings contains includes"),
    *_joined("must should", "include contain mention have", "- s keywords"),
]


class Kind(IntEnum):
    """What a field's name says of it as the labels, the surest first."""

    EXPECTED = auto()
    # ground_truth may as well hold an answer, so its values must show that they are documents.
    TRUTH = auto()
    DOCUMENT = auto()
    # A data set's outputs are what is expected. Those of a trace or an experiment are what was retrieved.
    OUTPUT_DOCUMENT = auto()
    # `source` may as well say where a request came from.
    VAGUE = auto()
    OUTPUT = auto()


_LABELS = {
    Kind.EXPECTED: [
        *_joined(_RIGHT, " ".join([*_DOCUMENTS, "ids id contextids chunkids"])),
        *_joined("expectedretrievedcontext qrels ratings"),
    ],
    Kind.TRUTH: [
        *_joined(f"{_RIGHT} relevance citation evidence label truth judgment", "- s output outputs"),
        *_joined(_RIGHT, "context contexts"),
    ],
    Kind.VAGUE: ["sources", "source", "path", "url"],
    Kind.DOCUMENT: [*_DOCUMENTS, "corpusid", "文档"],
    Kind.OUTPUT: ["output", "outputs"],
}
_KINDS = {name: (kind, at) for kind, names in reversed(_LABELS.items()) for at, name in enumerate(names)}
DOCUMENT_KEYS = _joined("docid documentid id corpusid source path", "-") + _DOCUMENTS + ["docuri", "uri"]
# What labels may stand within. Anywhere else, as in filters.source or counts.docs, a name means something else.
_EXPECTATIONS = {*_joined(f"{_RIGHT} expectations labels", "- output outputs")}
_NEUTRAL = {"", "metadata", "vars"}
_OUTPUTS = {*_joined("output outputs", "- output"), "answer", "response"}
_REPLIES = ("output", "expect", "reference", "response", "answer", "result", "error")
# Exports put a field below a prefix: inputs.question, input_question.
_PREFIX = re.compile(r"(?i)(?:.+[./](?=\w))?(?:(?:(?:expected_|reference_)?outputs?|inputs?|metadata|expectations?)_)?")


@lru_cache(maxsize=4096)
def parent_and_name(path: str) -> tuple[str, str]:
    path = re.sub(r"\.value$|(?<=query)\.text$", "", path)
    own = _PREFIX.sub("", path, count=1)
    return squeezed(path.removesuffix(own)), squeezed(own)


def named(paths: Iterable[str], names: list[str], within: str | None = None) -> list[str]:
    """The paths that have one of the names, the best first. A nested one counts if its parent matches `within`."""
    found = []
    for path in paths:
        parent, name = parent_and_name(path)
        if squeezed(path) in names:
            found.append((0, names.index(squeezed(path)), path))
        elif name in names and within is not None and re.search(within, parent) and not parent.startswith(_REPLIES):
            found.append((path.count(".") + 1, names.index(name), path))
    return [path for *_, path in sorted(found)]


def query_fields(paths: Iterable[str]) -> list[str]:
    paths = list(paths)
    return named(paths, QUERY, "") or named(paths, LOOSE_QUERY, "^$|input|request|body|vars")


def keyword_fields(paths: Iterable[str]) -> list[str]:
    """Plain `keywords` in a case's metadata only describe it."""
    paths = list(paths)
    found = named(paths, KEYWORDS)
    for path in paths:
        parent, name = parent_and_name(path)
        is_wanted = parent in _EXPECTATIONS | _OUTPUTS | {"vars"} or (parent in _NEUTRAL and name[:7] != "keyword")
        if name in KEYWORDS and is_wanted and path not in found:
            found.append(path)
    return found


@lru_cache(maxsize=4096)
def label_kind(path: str) -> tuple[Kind, int] | None:
    """With its place among the names of that kind."""
    if path.startswith("#"):  # `# docs` is a count.
        return None
    if squeezed(path) in _KINDS:
        return _KINDS[squeezed(path)]
    parent, name = parent_and_name(path)
    if name not in _KINDS or parent not in _EXPECTATIONS | _NEUTRAL | _OUTPUTS:
        return None
    kind, at = _KINDS[name]
    if kind in (Kind.DOCUMENT, Kind.VAGUE):
        if parent in _NEUTRAL:
            return Kind.VAGUE, at
        return Kind.OUTPUT_DOCUMENT if parent in _OUTPUTS else Kind.EXPECTED, at
    return Kind.TRUTH if parent in _EXPECTATIONS and kind is Kind.OUTPUT else kind, at
