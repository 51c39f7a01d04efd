"""Which settings can change what is retrieved, given all the others."""

from ragsnap.suite.settings.declarations import DECLARED, Settings
from ragsnap.suite.settings.loading import declaration_of
from ragsnap.suite.settings.rules import SEEDED, Stage

_HYBRID_ONLY = {
    "retrieval.fusion",
    "retrieval.rrf-k",
    "retrieval.dense-weight",
    "retrieval.bm25-fallback",
    "milvus.sparse-field",
    *(key for key, declared in DECLARED.items() if declared.rule.stage is Stage.TERMS),
}
_CHECKS_OF_A_REPLY = {"lookup.search-mode", "lookup.stages", "lookup.error"}


def has_effect(settings: Settings, key: str) -> bool:
    """`key` may be that of an entry in a table."""
    declared = declaration_of(key)
    if declared is None or key in _CHECKS_OF_A_REPLY:
        return False
    if settings.retrieval.mode == "dense":
        # With one leg, depth only says how far down a cap may look for other documents.
        is_idle_depth = key == "retrieval.depth" and not settings.retrieval.blocks_per_doc
        if is_idle_depth or key in _HYBRID_ONLY:
            return False
    if key == "milvus.collection" and settings.source == SEEDED:
        return False
    return settings.can_change_results(declared.key)


def effect_of(settings: Settings) -> str:
    """Equal for settings that can only give the same results."""
    return repr({key: settings.value(key) for key in DECLARED if has_effect(settings, key)})
