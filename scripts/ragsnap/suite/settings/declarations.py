"""Every setting, declared once: its type, default, stage and sources. docs/settings.md explains them.

The lock, the index's fingerprint, the keys of caches, what `compare` shares and what `blame` undoes all follow from it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from ragsnap.base.secrets import EMBEDDING_API_KEY, LOOKUP_TOKEN, RERANK_API_KEY
from ragsnap.suite.settings.rules import (
    HTTP,
    MILVUS,
    OWN,
    PYTHON,
    READ_ONLY,
    SEEDED,
    SHARED_STAGES,
    Condition,
    Declared,
    LockForm,
    Rule,
    Stage,
    address_digest,
    as_digest,
    headers_digest,
    options_digest,
)

SEARCH_MODE = "retrieval.search.mode"
KB_SCOPE = "retrieval.kb-scope"
CORPUS_PATH = "corpus.path"

Table = Mapping[str, Any]
Names = Sequence[str]
_EMPTY: Table = {}


def _with(key: str, value: str) -> Condition:
    return lambda settings: settings.value(key) == value


def _with_any(key: str) -> Condition:
    return lambda settings: bool(settings.value(key))


def _with_source(source: str) -> Condition:
    return lambda settings: settings.source == source


_with_onnx = _with("embedding.provider", "onnx")
_with_api = _with("embedding.provider", "openai")
_in_hybrid_mode = _with(SEARCH_MODE, "hybrid")


def _with_local_model(settings: "Settings") -> bool:
    return not _with_api(settings)


def _with_two_legs_or_a_cap(settings: "Settings") -> bool:
    """With one leg, depth only says how far down a cap may look for other documents."""
    return _in_hybrid_mode(settings) or bool(settings.retrieval.blocks_per_doc)


def _is_indexed_here(settings: "Settings") -> bool:
    return settings.can_rebuild or settings.can_try_documents


def _model_name(model: str, settings: "Settings") -> str:
    """An absolute path differs from machine to machine."""
    return Path(model).name if _with_local_model(settings) and Path(model).is_absolute() else model


def _reranker_name(model: str, settings: "Settings") -> str:
    return Path(model).name if settings.rerank.provider != "http" and Path(model).is_absolute() else model


def _from_file(key: str) -> LockForm:
    """A mode or scope on the command line is a choice of the run."""
    return lambda value, settings: settings.in_file.get(key, DECLARED[key].default)


def _if_read_only(value: Any, settings: "Settings") -> Any:
    """Where ragsnap seeds, this only says where the collection is kept."""
    return value if settings.milvus.read_only else None


_LANGUAGES = """arabic armenian catalan czech danish dutch finnish french german greek hindi hungarian indonesian
italian norwegian persian polish portuguese romanian russian spanish swedish tamil turkish"""
_ANALYZERS = ("auto", "english", "chinese", "standard", *_LANGUAGES.split())
# These choose and decode the documents, so the corpus's fingerprint answers for them.
_SELECTION = Rule(Stage.DOCUMENTS, lock=None, matters=_with_source(SEEDED))
_TERMS = Rule(Stage.TERMS, (SEEDED,), matters=_in_hybrid_mode)


class CorpusSettings(NamedTuple):
    path: Annotated[str, _SELECTION._replace(matters=_is_indexed_here)] = "cases/corpus"
    encoding: Annotated[str, _SELECTION] = ""
    # Every type that has a reader.
    include: Annotated[Names, _SELECTION] = ("**/*",)
    exclude: Annotated[Names, _SELECTION] = ()
    scope_from_folder: Annotated[bool, Rule(Stage.DOCUMENTS, (SEEDED,))] = False
    chunking: Annotated[str, Rule(Stage.CHUNKS, (SEEDED,), choices=("sections", "none"))] = "sections"
    chunk_tokens: Annotated[int | None, Rule(Stage.CHUNKS, (SEEDED,), least=16)] = None
    overlap_tokens: Annotated[int, Rule(Stage.CHUNKS, (SEEDED,))] = 0
    analyzer: Annotated[str, _TERMS._replace(choices=_ANALYZERS)] = "auto"
    stemming: Annotated[bool, _TERMS] = True


_MODE = Rule(Stage.SEARCH, lock=_from_file(SEARCH_MODE), choices=("hybrid", "dense"), name="search.mode")
_MIX = Rule(Stage.FUSION, MILVUS, matters=_in_hybrid_mode)


# docs/retrieval.md has what these defaults score. Each is from the middle of a wide good range, not the very best.
class RetrievalSettings(NamedTuple):
    mode: Annotated[str, _MODE] = "hybrid"
    kb_scope: Annotated[str, Rule(Stage.SEARCH, lock=_from_file(KB_SCOPE))] = ""
    fusion: Annotated[str, _MIX._replace(choices=("rrf", "weighted"))] = "weighted"
    rrf_k: Annotated[int, _MIX._replace(when=_with("retrieval.fusion", "rrf"), least=1)] = 60
    dense_weight: Annotated[float, _MIX._replace(when=_with("retrieval.fusion", "weighted"), most=1)] = 0.55
    # A leg is fetched twice as deep as top-k, and a Milvus server returns 16,384 hits at most.
    depth: Annotated[int, _MIX._replace(matters=_with_two_legs_or_a_cap, least=1, most=16000)] = 30
    top_k: Annotated[int, Rule(Stage.FUSION, least=1, most=8000)] = 10
    min_similarity: Annotated[float | None, Rule(Stage.FUSION, MILVUS, least=-1)] = None
    blocks_per_doc: Annotated[int | None, Rule(Stage.FUSION, MILVUS, least=1)] = 3
    bm25_fallback: Annotated[bool, Rule(Stage.FUSION, (SEEDED,), matters=_in_hybrid_mode)] = True


_FIELD = Rule(Stage.SEARCH, (READ_ONLY,))
_PLACE = Rule(Stage.SEARCH, MILVUS, lock=_if_read_only, matters=_with_source(READ_ONLY))


class MilvusSettings(NamedTuple):
    uri: Annotated[str, Rule(Stage.CONNECTION, MILVUS, lock=None)] = ".ragsnap/milvus.db"
    database: Annotated[str, _PLACE._replace(stage=Stage.CONNECTION)] = ""
    read_only: Annotated[bool, Rule(Stage.SEARCH, MILVUS)] = False
    collection: Annotated[str, _PLACE] = "ragsnap"
    id_field: Annotated[str, _FIELD] = "doc_id"
    text_field: Annotated[str, _FIELD] = "text"
    title_field: Annotated[str, _FIELD] = ""
    vector_field: Annotated[str, _FIELD] = "vector"
    sparse_field: Annotated[str, _FIELD._replace(matters=_in_hybrid_mode)] = "sparse"
    scope_field: Annotated[str, _FIELD] = ""
    metric: Annotated[str, _FIELD._replace(choices=("auto", "COSINE", "IP", "L2"))] = "auto"
    search_params: Annotated[Table, Rule(Stage.SEARCH, MILVUS, by_entry=True)] = _EMPTY

    @property
    def is_server(self) -> bool:
        return "://" in self.uri or self.uri.startswith("unix:")


_PROVIDERS = ("onnx", "openai", "sentence-transformers")
_POOLINGS = ("auto", "mean", "cls", "last")
_OF_MODEL = Rule(Stage.MODEL, MILVUS, goes_with=("embedding.model", "embedding.provider"))
_OF_API = _OF_MODEL._replace(when=_with_api, goes_with=(*_OF_MODEL.goes_with, "embedding.base-url"))


class EmbeddingSettings(NamedTuple):
    provider: Annotated[str, _OF_MODEL._replace(choices=_PROVIDERS)] = "onnx"
    model: Annotated[str, _OF_MODEL._replace(lock=_model_name)] = "Xenova/all-MiniLM-L6-v2"
    revision: Annotated[str, _OF_MODEL] = ""
    max_tokens: Annotated[int | None, _OF_MODEL._replace(least=16)] = None
    query_prefix: Annotated[str, Rule(Stage.MODEL, MILVUS, queries_only=True)] = ""
    document_prefix: Annotated[str, Rule(Stage.MODEL, MILVUS)] = ""
    declared_prompts: Annotated[bool, _OF_MODEL._replace(when=_with_local_model)] = True
    file: Annotated[str, _OF_MODEL._replace(when=_with_onnx)] = ""
    pooling: Annotated[str, _OF_MODEL._replace(when=_with_onnx, choices=_POOLINGS)] = "auto"
    dimensions: Annotated[int | None, _OF_MODEL._replace(when=_with_api, least=2, most=32768)] = None
    base_url: Annotated[str, _OF_API._replace(lock=address_digest, secret=EMBEDDING_API_KEY)] = ""
    headers: Annotated[Table, _OF_API._replace(lock=headers_digest)] = _EMPTY
    batch_size: Annotated[int, Rule(Stage.CONNECTION, MILVUS, _with_api, lock=None, least=1)] = 64


_RERANK = Rule(Stage.RERANK, MILVUS, _with_any("rerank.model"))
_OF_RERANKER = _RERANK._replace(goes_with=("rerank.model", "rerank.provider"))


class RerankSettings(NamedTuple):
    model: Annotated[str, _OF_RERANKER._replace(when=None, lock=_reranker_name)] = ""
    provider: Annotated[str, _OF_RERANKER._replace(choices=("onnx", "sentence-transformers", "http"))] = "onnx"
    revision: Annotated[str, _OF_RERANKER] = ""
    file: Annotated[str, _OF_RERANKER] = ""
    max_tokens: Annotated[int | None, _OF_RERANKER._replace(least=16)] = None
    base_url: Annotated[str, _OF_RERANKER._replace(lock=address_digest, secret=RERANK_API_KEY)] = ""
    depth: Annotated[int, _RERANK._replace(least=1, most=8000)] = 20
    weight: Annotated[float, _RERANK._replace(most=1)] = 1.0


# The baseline guards these paths: pointing one at a longer list would widen every window.
_PATH = Rule(Stage.SEARCH, lock=None)
# These may hold a credential for the host of lookup.url.
_FOR_HOST = Rule(Stage.SEARCH, (HTTP,), goes_with=("lookup.url",))
# These check or explain a reply, and never change its ranking.
_CHECK = Rule(Stage.SEARCH, OWN, lock=None, matters=lambda settings: False)
_SERVED = Rule(Stage.SEARCH, (HTTP,), _with_any("lookup.serve"), lock=None)


class LookupSettings(NamedTuple):
    source: Annotated[str, Rule(Stage.SEARCH, lock=None, choices=("milvus", "http", "python"))] = "milvus"
    function: Annotated[str, Rule(Stage.SEARCH, (PYTHON,))] = ""
    options: Annotated[Table, Rule(Stage.SEARCH, (PYTHON,), lock=options_digest, by_entry=True)] = _EMPTY
    url: Annotated[str, Rule(Stage.SEARCH, (HTTP,), lock=address_digest, secret=LOOKUP_TOKEN)] = ""
    method: Annotated[str, Rule(Stage.SEARCH, (HTTP,), choices=("POST", "GET", "PUT"))] = "POST"
    headers: Annotated[Table, _FOR_HOST._replace(lock=headers_digest)] = _EMPTY
    request: Annotated[Table, _FOR_HOST._replace(lock=as_digest, by_entry=True)] = _EMPTY
    hybrid_name: Annotated[str, Rule(Stage.SEARCH, OWN, name="mode-names.hybrid")] = "hybrid"
    dense_name: Annotated[str, Rule(Stage.SEARCH, OWN, name="mode-names.dense")] = "dense"
    blocks: Annotated[str, _PATH] = "blocks"
    doc_id: Annotated[str, _PATH] = "docId"
    content: Annotated[str, _PATH] = "content"
    search_mode: Annotated[str, _CHECK] = ""
    stages: Annotated[str, _CHECK] = "stages"
    error: Annotated[str, _CHECK._replace(sources=(*MILVUS, *OWN))] = "error"
    ignore: Annotated[Names, Rule(Stage.GATE, lock=None)] = ()
    # The lock holds the digests of the files that these match.
    watch: Annotated[Names, Rule(Stage.GATE, lock=None)] = ()
    ingest: Annotated[Names, Rule(Stage.SEARCH, (READ_ONLY, *OWN), lock=as_digest)] = ()
    serve: Annotated[Names, _SERVED._replace(lock=as_digest)] = ()
    ready: Annotated[str, _SERVED._replace(matters=lambda settings: False, goes_with=("lookup.serve",))] = ""
    start_timeout: Annotated[float, _SERVED._replace(stage=Stage.CONNECTION, least=0.01, most=86400)] = 60.0
    local_index: Annotated[bool, Rule(Stage.GATE, (READ_ONLY, *OWN), lock=None)] = False
    # The baseline guards these two.
    repeats: Annotated[int, Rule(Stage.GATE, lock=None, least=1, most=100)] = 1
    version: Annotated[str, Rule(Stage.GATE, OWN, lock=None)] = ""

    def name_of(self, mode: str) -> str:
        return self.hybrid_name if mode == "hybrid" else self.dense_name


class RemoteSettings(NamedTuple):
    timeout: Annotated[float, Rule(Stage.CONNECTION, lock=None, least=0.01, most=86400)] = 20.0
    retries: Annotated[int, Rule(Stage.CONNECTION, lock=None, most=20)] = 3
    concurrency: Annotated[int, Rule(Stage.CONNECTION, lock=None, least=1, most=64)] = 4
    max_reply_mb: Annotated[int, Rule(Stage.CONNECTION, lock=None, least=1, most=1024)] = 16


_METRICS = ("nDCG@10", "RR@10", "R@10", "P@10", "AP@10", "Success@10", "Judged@10")


class EvalSettings(NamedTuple):
    metrics: Annotated[Names, Rule(Stage.GATE, lock=None)] = _METRICS


class GateSettings(NamedTuple):
    metric: Annotated[str, Rule(Stage.GATE, lock=None)] = "nDCG@10"
    max_drop: Annotated[float, Rule(Stage.GATE, lock=None, most=1)] = 0.01
    max_drift: Annotated[float, Rule(Stage.GATE, lock=None, most=1)] = 0.03
    max_tag_drop: Annotated[float | None, Rule(Stage.GATE, lock=None, most=1)] = None
    max_changed: Annotated[float | None, Rule(Stage.GATE, lock=None, most=1)] = None
    drafts_follow_edits: Annotated[bool, Rule(Stage.GATE, lock=None)] = True


class DraftSettings(NamedTuple):
    base_url: Annotated[str, Rule(Stage.DRAFT, lock=None)] = ""
    model: Annotated[str, Rule(Stage.DRAFT, lock=None)] = ""


class Settings(NamedTuple):
    corpus: CorpusSettings = CorpusSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    milvus: MilvusSettings = MilvusSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    rerank: RerankSettings = RerankSettings()
    lookup: LookupSettings = LookupSettings()
    remote: RemoteSettings = RemoteSettings()
    eval: EvalSettings = EvalSettings()
    gate: GateSettings = GateSettings()
    draft: DraftSettings = DraftSettings()
    # The values that ragsnap.toml gives, by key, and the keys that the command line set.
    in_file: Table = _EMPTY
    flagged: frozenset[str] = frozenset()

    @property
    def source(self) -> str:
        """SEEDED, READ_ONLY, HTTP or PYTHON."""
        if self.lookup.source != "milvus":
            return self.lookup.source
        return READ_ONLY if self.milvus.read_only else SEEDED

    @property
    def can_rebuild(self) -> bool:
        """Whether `seed` has an index to build: ragsnap's own collection, or a team's through lookup.ingest."""
        return self.source == SEEDED or bool(self.lookup.ingest)

    @property
    def runs_in_a_copy(self) -> bool:
        """Whether a team's own pipeline may be built and searched in a scratch copy of the checkout."""
        is_on_a_server = self.source == READ_ONLY and self.milvus.is_server
        is_started_by_others = self.source == HTTP and not self.lookup.serve
        return self.lookup.local_index and self.source != SEEDED and not (is_on_a_server or is_started_by_others)

    @property
    def runs_apart(self) -> bool:
        """Whether a copy of the checkout answers by its own files, and leaves the real index as it is."""
        return self.can_try_documents or (self.source == PYTHON and not self.lookup.ingest)

    @property
    def can_try_documents(self) -> bool:
        """Whether other documents can be searched while the real index stays as it is."""
        return self.source == SEEDED or self.runs_in_a_copy

    def value(self, key: str) -> Any:
        """For code that treats all settings alike. Other code reads its section."""
        declared = DECLARED[key]
        return getattr(getattr(self, declared.section), declared.field)

    def with_values(self, values: Table) -> "Settings":
        """These settings with other values, which must be checked already."""
        fields: dict[str, dict[str, Any]] = {}
        for key, value in values.items():
            fields.setdefault(DECLARED[key].section, {})[DECLARED[key].field] = value
        return self._replace(**{name: getattr(self, name)._replace(**new) for name, new in fields.items()})

    def with_values_of(self, other: "Settings", keys: Iterable[str]) -> "Settings":
        return self.with_values({key: other.value(key) for key in keys})

    def as_in_file(self) -> "Settings":
        """Without what the command line or a trial has set."""
        return Settings(in_file=self.in_file).with_values(self.in_file)

    def reads(self, key: str) -> bool:
        """Whether a run with these settings reads that one."""
        rule = DECLARED[key].rule
        return self.source in rule.sources and (rule.when is None or rule.when(self))

    def locked_values(self) -> dict[str, Any]:
        """What the lock holds of each setting that a run reads, defaults too."""
        held = {}
        for key, declared in DECLARED.items():
            if declared.rule.lock and self.reads(key):
                held[key] = declared.rule.lock(self.value(key), self)
        return {key: value for key, value in held.items() if value is not None}

    def cache_key(self, *stages: Stage, without: Collection[str] = ()) -> str:
        """For what those stages compute. A cache names what it does not depend on, so that a new setting counts."""
        keys = (key for key, each in DECLARED.items() if each.rule.stage in stages and key not in without)
        return repr({key: self.value(key) for key in keys if self.reads(key)})

    def can_change_results(self, key: str) -> bool:
        """Given all the other settings. `key` may be that of an entry in a table."""
        declared = declaration_of(key)
        if declared is None or not self.reads(declared.key):
            return False
        rule = declared.rule
        return rule.matters(self) if rule.matters else rule.stage not in SHARED_STAGES

    def effect(self) -> str:
        """Equal for settings that can only give the same results."""
        return repr({key: self.value(key) for key in DECLARED if self.can_change_results(key)})

    def given_keys(self) -> list[str]:
        return [key for key in DECLARED if key in self.in_file or key in self.flagged]


def _declarations() -> Iterator[Declared]:
    for section_name, section in Settings._field_defaults.items():
        for field in getattr(section, "_fields", ()):
            annotation, rule = get_args(type(section).__annotations__[field])
            key = f"{section_name}.{rule.name or field.replace('_', '-')}"
            can_be_off = type(None) in get_args(annotation)
            yield Declared(key, section_name, field, _kind(annotation), can_be_off, getattr(section, field), rule)


def _kind(annotation: Any) -> type:
    """The type that TOML gives for such a value."""
    if get_origin(annotation) in (Mapping, Sequence):
        return dict if get_origin(annotation) is Mapping else list
    kind: type = (get_args(annotation) or (annotation,))[0]  # Of `int | None`, the first.
    return kind


DECLARED = {each.key: each for each in _declarations()}
TABLE_PREFIXES = tuple(f"{key}." for key, declared in DECLARED.items() if declared.kind is dict)


def declaration_of(key: str) -> Declared | None:
    """That of a setting, or of the table in which `key` is an entry."""
    return DECLARED.get(".".join(key.split(".")[:2]) if key.startswith(TABLE_PREFIXES) else key)
