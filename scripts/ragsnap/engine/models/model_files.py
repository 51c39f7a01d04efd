"""Finds the files that a provider needs of a model, in a folder or on the hub."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.files import refuse_lfs_pointer, shown
from ragsnap.engine.cache_folder import cached_digest
from ragsnap.engine.models.cache import read_note, write_note
from ragsnap.engine.models.declarations import Declarations, stays_within
from ragsnap.engine.models.hub import HubModel, Snapshot
from ragsnap.engine.progress import warn
from ragsnap.suite.recording.model_digest import model_files
from ragsnap.suite.settings.declarations import EmbeddingSettings
from ragsnap.suite.suite import Suite

_TORCH_ADVICE = 'provider = "sentence-transformers", which needs the `torch` extra'
_TOKENIZER = "tokenizer.json"
_DEFAULT_MODEL = EmbeddingSettings().model
_OTHER_RUNTIMES = ("onnx/", "openvino/", "coreml/")
# A Router module keeps those of each route in folders such as query_0_Transformer.
_ROUTED_MODULE = re.compile(r"(\w+/)?\w+_\d+_[A-Z]\w*/")
_SMALL_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".codes", ".tokenizer")


class ModelSource:
    """A model as the settings name it."""

    def __init__(self, suite: Suite, section: Literal["embedding", "rerank"]) -> None:
        settings, remote = getattr(suite.settings, section), suite.settings.remote
        self.section, self.name, self.revision = section, settings.model, settings.revision
        self.title = f"{section}.model {settings.model}"
        self.graph_names: list[str] = [settings.file] if settings.file else ["onnx/model.onnx", "model.onnx"]
        self.patience = remote.timeout * (remote.retries + 1)
        folder = suite.path_to(settings.model)
        # None for a hub name.
        self.folder = folder if folder.is_dir() else None

    def beyond_onnx(self, feature: str) -> InputError:
        return InputError(
            f"{self.title} {feature}, which the ONNX provider cannot run as sentence-transformers would. "
            f"Set {self.section}.{_TORCH_ADVICE}."
        )

    def no_cross_encoder(self) -> InputError:
        return InputError(
            f"{self.title} does not give one score for a query and a text. "
            "Choose a cross-encoder, such as cross-encoder/ms-marco-MiniLM-L6-v2."
        )

    def check_embeds(self, declared: Declarations) -> None:
        kind = declared.overall.get("model_type", str)
        if kind not in (None, "SentenceTransformer"):
            raise InputError(f"{self.title} is a {kind}, and gives no single vector for a text. Choose another model.")


class Graph(NamedTuple):
    # The number of axes of each output, in the graph's order, or 0 where it is not stated.
    outputs: dict[str, int]
    # Relative to the graph's folder.
    external_files: list[str]


class OnnxFiles(NamedTuple):
    declared: Declarations
    weights: Path
    tokenizer: Path
    graph: Graph

    @property
    def all(self) -> list[Path]:
        """The graph, the files that hold its tensors, and the tokenizer."""
        folder = self.weights.parent
        namesakes = (path for path in folder.iterdir() if path.name.startswith(self.weights.name) and path.is_file())
        return [*sorted({*namesakes, *(folder / name for name in self.graph.external_files)}), self.tokenizer]


def onnx_files(source: ModelSource) -> OnnxFiles:
    folder = source.folder or _from_hub(source, _has_onnx, _fetch_onnx)
    weights = folder / _graph_among(source, lambda name: (folder / name).is_file())
    graph = _read_graph(weights)
    for name in graph.external_files:
        if not (weights.parent / name).is_file():
            raise InputError(f"{shown(weights)} keeps tensors in {name}, which is not beside it. Copy that file too.")
    return OnnxFiles(Declarations(folder), weights, folder / _TOKENIZER, graph)


def _read_graph(path: Path) -> Graph:
    """The onnx package takes a second or two to load, so what it finds in a file is noted in the cache."""
    digest = cached_digest([path])
    match read_note("graphs", digest):
        case [dict(outputs), list(external_files)]:
            graph = Graph(outputs, external_files)
        case _:
            graph = _parse_graph(path)
            write_note("graphs", digest, graph)
    for name in graph.external_files:
        if not stays_within(name):
            raise InputError(f"{shown(path)} names the file {name}, which is outside its folder. Export it again.")
    return graph


def _parse_graph(path: Path) -> Graph:
    import onnx
    from google.protobuf.message import DecodeError, Message

    def locations(message: Any) -> Iterator[str]:
        """A tensor may lie at any depth: in a subgraph, a function or a node's attribute."""
        if isinstance(message, onnx.TensorProto):
            yield from (entry.value for entry in message.external_data if entry.key == "location")
            return
        for field, value in message.ListFields():
            if field.message_type:
                for inner in [value] if isinstance(value, Message) else value:
                    yield from locations(inner)

    data = path.read_bytes()
    refuse_lfs_pointer(data, path)
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = None
    if model is None or not model.graph.output:
        raise InputError(f"{shown(path)}: not an ONNX model, or one that is cut short. Fetch the model again.")
    outputs = {output.name: len(output.type.tensor_type.shape.dim) for output in model.graph.output}
    return Graph(outputs, sorted(set(locations(model))))


def torch_files(source: ModelSource) -> tuple[Path, list[Path]]:
    """The model's folder, and those of its files that sentence-transformers reads."""
    folder = source.folder or _from_hub(source, _has_torch, _fetch_torch)
    return folder, [folder / name for name in _for_torch(source, folder, _names_in(folder))]


def _from_hub(
    source: ModelSource,
    is_usable: Callable[[ModelSource, Path], bool],
    fetch: Callable[[ModelSource, HubModel, Snapshot], None],
) -> Path:
    hub = HubModel(source.section, source.name, source.revision, source.patience)
    cached = hub.cached_folder()
    usable = cached if cached and is_usable(source, cached) else None
    if usable and source.name == _DEFAULT_MODEL:
        return usable
    try:
        snapshot = hub.snapshot()
    except (BlockedError, InputError) as error:
        if not usable:
            raise
        warn(f"{error}\nThe files that are here are used, and the model may have more that declare how to run it.")
        return usable
    fetch(source, hub, snapshot)
    return snapshot.folder


def _names_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in model_files(folder)]


def _is_declaration(name: str) -> bool:
    is_config = "config" in name and name.endswith(".json")
    return (is_config or name.rpartition("/")[2] == "modules.json") and not name.startswith(_OTHER_RUNTIMES)


def _graph_among(source: ModelSource, has: Callable[[str], bool]) -> str:
    graph = next(filter(has, source.graph_names), None)
    if graph is None:
        raise InputError(
            f"{source.title} has no ONNX file ({' or '.join(source.graph_names)}). If it has another, name that in "
            f"{source.section}.file. Otherwise set {source.section}.{_TORCH_ADVICE}."
        )
    if not has(_TOKENIZER):
        raise InputError(f"{source.title} has no {_TOKENIZER}. Add one, or set {source.section}.{_TORCH_ADVICE}.")
    return graph


def _has_onnx(source: ModelSource, folder: Path) -> bool:
    return (folder / _TOKENIZER).is_file() and any((folder / name).is_file() for name in source.graph_names)


def _fetch_onnx(source: ModelSource, hub: HubModel, snapshot: Snapshot) -> None:
    folder, offered = snapshot
    graph = _graph_among(source, offered.__contains__)
    hub.fetch(snapshot, list(filter(_is_declaration, offered)), announce=False)
    hub.fetch(snapshot, [name for name in offered if name.startswith(graph)])
    named = [(folder / graph).parent / name for name in _read_graph(folder / graph).external_files]
    named += [module.folder / "model.safetensors" for module in Declarations(folder).modules[1:]]
    # The tokenizer comes last, so that a download cut short never looks whole.
    hub.fetch(snapshot, [*(name for name in offered if folder / name in named), _TOKENIZER])


def _has_torch(source: ModelSource, folder: Path) -> bool:
    return bool(_weights_among(_names_in(folder)))


def _fetch_torch(source: ModelSource, hub: HubModel, snapshot: Snapshot) -> None:
    hub.fetch(snapshot, [name for name in snapshot.offered if name == "modules.json"], announce=False)
    names = _for_torch(source, *snapshot)
    weights = _weights_among(names)
    hub.fetch(snapshot, [name for name in names if name not in weights] + weights)


def _for_torch(source: ModelSource, folder: Path, names: Sequence[str]) -> list[str]:
    """Folders that belong to no module, such as checkpoints and other runtimes' exports, are left out."""
    used = {folder, *(module.folder for module in Declarations(folder).modules)}
    names = [name for name in names if (folder / name).parent in used or _ROUTED_MODULE.match(name)]
    weights = _weights_among(names)
    if not weights:
        raise InputError(
            f"{source.title} has no weights for PyTorch (model.safetensors or pytorch_model.bin). "
            f'For an ONNX export, set {source.section}.provider = "onnx".'
        )
    return sorted([*weights, *(name for name in names if name.endswith(_SMALL_SUFFIXES))])


def _weights_among(names: Sequence[str]) -> list[str]:
    """Many models have their weights in both formats, and then safetensors are what is loaded."""
    safe = [name for name in names if name.endswith(".safetensors")]
    served = {name.rpartition("/")[0] for name in safe}
    pickled = (name for name in names if name.endswith(".bin") and name.rpartition("/")[2].startswith("pytorch_model"))
    return safe + [name for name in pickled if name.rpartition("/")[0] not in served]
