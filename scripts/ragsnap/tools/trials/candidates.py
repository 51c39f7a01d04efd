"""The settings that `tune` tries: each combination of the user's values, under each fusion."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from operator import getitem
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import listed, quoted
from ragsnap.suite.settings.declarations import DECLARED, SEARCH_MODE, TABLE_PREFIXES, Settings
from ragsnap.suite.settings.loading import parse_assignments
from ragsnap.suite.settings.rules import MILVUS, OWN, SOURCE_NAMES
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.compare import own_table

MOST_SETUPS = 200
_FUSION, _RRF_K, _DENSE_WEIGHT = "retrieval.fusion", "retrieval.rrf-k", "retrieval.dense-weight"
_DEPTH, _FALLBACK = "retrieval.depth", "retrieval.bm25-fallback"
_DEPTHS = (20, 50, 100)
_RRF_CONSTANTS = (1, 5, 10, 20, 40, 60, 100)
_DENSE_WEIGHTS = tuple(step / 10 for step in range(11))


class Contender(NamedTuple):
    # What to put in ragsnap.toml. A key may be that of an entry in a table.
    values: dict[str, Any]
    suite: Suite


def tried_values(suite: Suite, assignments: Sequence[str]) -> dict[str, list[str]]:
    """The values for each key, as they were typed."""
    if suite.settings.source in OWN and not assignments:
        raise InputError(
            "A lookup of your own has no fusion that tune could sweep. Name what to try: "
            f"`{command('tune', TRY=f'{own_table(suite)}.name=1,2')}`."
        )
    tried: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(
                f"{quoted(assignment)} names no values. Write key=a,b, such as corpus.chunk-tokens=128,256."
            )
        for value in _split_at_commas(values):
            [(name, text)] = parse_assignments([f"{key}={value}"]).items()
            tried.setdefault(name, []).append(text)
    return tried


def _split_at_commas(text: str) -> list[str]:
    """But not at those within quotes or brackets."""
    values, depth, quote, start = [], 0, "", 0
    for at, char in enumerate(text):
        if quote:
            quote = "" if char == quote and text[at - 1] != "\\" else quote
        elif char in "\"'" and (depth or not text[start:at].strip()):
            quote = char
        elif char == "," and not depth:
            values.append(text[start:at].strip())
            start = at + 1
        else:
            depth += (char in "[{") - (depth > 0 and char in "]}")
    return [*values, text[start:].strip()]


def setups(suite: Suite, tried: Mapping[str, Sequence[str]], untold: Collection[str]) -> list[Contender]:
    """The suite as it is, and then under each combination of the typed values that makes a difference."""
    if (count := math.prod(map(len, tried.values()))) > MOST_SETUPS:
        raise InputError(f"Those values make {count:,} combinations, and the limit is {MOST_SETUPS}. Try fewer.")
    found = [Contender({}, suite)]
    for texts in product(*tried.values()):
        other = suite.overridden(dict(zip(tried, texts, strict=True)))
        found.append(Contender({key: _value(other.settings, key) for key in tried}, other))
    possible = [each.suite.settings for setup in found[1:] for each in under_each_fusion(setup, suite.settings, tried)]
    effective = {key for key in tried for settings in possible if settings.can_change_results(key)}
    if idle := [key for key in tried if key in untold or key not in effective]:
        raise InputError(
            f"{listed(idle, 20)} cannot change the results of {SOURCE_NAMES[suite.settings.source]} with these "
            "settings, so there is nothing to try. docs/settings.md says where each setting applies."
        )
    distinct: dict[str, Contender] = {}
    for setup in found:
        fusions = under_each_fusion(setup, suite.settings, tried)
        distinct.setdefault(repr([each.suite.settings.effect() for each in fusions]), setup)
    return list(distinct.values())


def under_each_fusion(
    setup: Contender, current: Settings, tried: Collection[str], unreadable: bool = False
) -> list[Contender]:
    """The setup itself comes first. Where its model finds the corpus `unreadable`, a fusion needs the fallback off."""
    suite, settings = setup.suite, setup.suite.settings
    stays_dense = SEARCH_MODE in tried and settings.retrieval.mode == "dense"
    if settings.source not in MILVUS or stays_dense:
        return [setup]
    lifted = {SEARCH_MODE: "hybrid"} | ({_FALLBACK: False} if unreadable else {})
    distinct = {settings.effect(): suite}
    for fusion in _fusions(settings):
        other = suite.with_values({key: value for key, value in (lifted | fusion).items() if key not in tried})
        distinct.setdefault(other.settings.effect(), other)
    return [Contender(_described(setup, each.settings, current), each) for each in distinct.values()]


def _fusions(settings: Settings) -> Iterator[dict[str, Any]]:
    for depth in dict.fromkeys(max(depth, settings.retrieval.top_k) for depth in (settings.retrieval.depth, *_DEPTHS)):
        for constant in _RRF_CONSTANTS:
            yield {_FUSION: "rrf", _RRF_K: constant, _DEPTH: depth}
        for weight in _DENSE_WEIGHTS:
            yield {_FUSION: "weighted", _DENSE_WEIGHT: weight, _DEPTH: depth}


def _described(setup: Contender, settings: Settings, current: Settings) -> dict[str, Any]:
    values = {key: value for key, value in setup.values.items() if settings.can_change_results(key)}
    if settings.retrieval.mode == "dense":
        return values | {SEARCH_MODE: "dense"}
    switched = [key for key in (SEARCH_MODE, _FALLBACK) if settings.value(key) != current.value(key)]
    keys = [*switched, _FUSION, _RRF_K, _DENSE_WEIGHT, _DEPTH]
    return values | {key: settings.value(key) for key in keys if settings.reads(key)}


def _value(settings: Settings, key: str) -> Any:
    """`key` may be that of an entry in a table."""
    if key in DECLARED:
        return settings.value(key)
    if not key.startswith(TABLE_PREFIXES):
        return None  # A setting that is retired.
    section, name, *steps = key.split(".")
    return reduce(getitem, steps, settings.value(f"{section}.{name}"))
