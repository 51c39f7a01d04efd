"""Local models, run by ONNX Runtime. Each gives the results of sentence-transformers, or refuses."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.engine.cache_folder import cached_digest
from ragsnap.engine.models import layers
from ragsnap.engine.models.declarations import Declarations, Module
from ragsnap.engine.models.model_files import ModelSource, OnnxFiles, onnx_files
from ragsnap.engine.models.protocol import DEFAULT_MAX_TOKENS, DEFAULT_PAIR_TOKENS, ModelInput, Pair, Vector
from ragsnap.engine.models.tokenizer import Tokenizer
from ragsnap.engine.net.waiting import ordered_map
from ragsnap.suite.settings.declarations import EmbeddingSettings, RerankSettings

_KNOWN_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
# Options of sentence_bert_config.json that change a text's tokens in ways that only the library knows.
_UNKNOWN_OPTIONS = ("processing_kwargs", "query_length", "document_length", "query_expansion")
# These networks number their positions from 2.
_PADDED_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")
_FINISHED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_NO_EMBEDDINGS = ("logits", "pooler_output")


class _Encoder:
    def __init__(self, source: ModelSource, files: OnnxFiles, max_tokens: int) -> None:
        self._source, self._files = source, files
        if feature := _unknown_feature(files.declared):
            raise source.beyond_onnx(feature)
        self.tokenizer = Tokenizer(files.tokenizer, files.declared, max_tokens)

    def _run(self, texts: Sequence[str | Pair], output: str) -> Iterator[layers.Array]:
        """Runs each text alone. Nothing is padded, and even a quantized model's results owe nothing to a batch."""
        session, source = self._session, self._source
        kinds = {each.name: np.int32 if "int32" in each.type else np.int64 for each in session.get_inputs()}
        if unknown := [name for name in kinds if name not in _KNOWN_INPUTS]:
            raise source.beyond_onnx(f"has a graph that takes {unknown[0]}")
        first_position = 2 if self._files.declared.network.get("model_type", str) in _PADDED_POSITIONS else 0

        def one(text: str | Pair) -> layers.Array:
            tokens = self.tokenizer.as_read(text)
            ids = tokens.ids
            positions = range(first_position, first_position + len(ids))
            known = dict(zip(_KNOWN_INPUTS, (ids, [1] * len(ids), tokens.type_ids, positions), strict=True))
            try:
                result = session.run([output], {name: np.array([known[name]], kind) for name, kind in kinds.items()})
                return np.asarray(result[0][0], np.float64)
            except Exception as error:
                raise InputError(
                    f"{source.title} failed on a text of {len(ids)} tokens: {error}\n"
                    f"Check that it is a text encoder, and that {source.section}.max-tokens is within its limit."
                ) from None

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return ordered_map(one, texts, cores or 1)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # One text for each core beats all cores on one text.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(str(self._files.weights), options, ["CPUExecutionProvider"])
        except Exception as error:
            path = shown(self._files.weights)
            raise InputError(f"{path}: not an ONNX model ({error}). Fetch the model again.") from None

    def close(self) -> None:
        self.__dict__.pop("_session", None)


def _unknown_feature(declared: Declarations) -> str:
    if declared.modules and declared.modules[0].kind != "Transformer":
        return f"starts with a {declared.modules[0].kind} module"
    if "message" in (declared.encoder.get("modality_config", dict) or {}):
        return "puts its texts into a chat template"
    return next((f"declares {key}" for key in _UNKNOWN_OPTIONS if declared.encoder.values.get(key)), "")


class _Recipe(NamedTuple):
    """How a vector is made from one output of the graph."""

    output: str
    # Empty where the graph has done everything.
    poolings: list[str]
    modules: list[Module]


class OnnxModel(_Encoder):
    is_remote = False

    def __init__(self, settings: EmbeddingSettings, source: ModelSource) -> None:
        files = onnx_files(source)
        declared = files.declared
        self.max_tokens = settings.max_tokens or _max_tokens(declared)
        self.prompts = declared.prompts
        super().__init__(source, files, self.max_tokens)
        self._recipe = _recipe(source, files, settings.pooling)
        self._skips_prompt = declared.pooling.get("include_prompt", bool) is False
        self._dimensions = declared.overall.get("truncate_dim", int)
        self.resolved = self._described(files)
        self.identity = repr(self.resolved)

    def _described(self, files: OnnxFiles) -> dict[str, Any]:
        """All that shapes a vector. What is usual goes unsaid, so that plain models keep their cached vectors."""
        recipe = self._recipe
        described: dict[str, Any] = {
            "weights": cached_digest(files.all),
            "pooling": "+".join(recipe.poolings).replace("lasttoken", "last") or "the graph's",
            "max-tokens": self.max_tokens,
        }
        if recipe.output != next(iter(files.graph.outputs)):
            described["output"] = recipe.output
        if any(module.kind == "Dense" for module in recipe.modules):
            described["modules"] = [module.kind for module in recipe.modules]
            described["module-weights"] = cached_digest(layers.files_of(recipe.modules))
        if self._skips_prompt:
            described["pools-prompt"] = False
        if self._dimensions:
            described["dimensions"] = self._dimensions
        return described | self.tokenizer.resolved

    def cache_key(self, given: ModelInput) -> str:
        return given.in_parts if self._skips_prompt else given.whole

    def embed(self, inputs: Sequence[ModelInput]) -> Iterator[Vector]:
        prefixes = {each.prefix for each in inputs if each.prefix and self._skips_prompt}
        skips = {prefix: self.tokenizer.count_as_prompt(prefix) for prefix in prefixes}
        outputs = self._run([each.whole for each in inputs], self._recipe.output)
        for given, states in zip(inputs, outputs, strict=True):
            vector = self._finished(states, skips.get(given.prefix, 0))[: self._dimensions]
            yield layers.unit_vector(vector, self._source.title)

    def _finished(self, states: layers.Array, skip: int) -> layers.Array:
        if states.ndim == 1:
            self._check_pooled_by_graph(states, skip)
            return states
        if states.ndim != 2 or not self._recipe.poolings:
            raise self._source.beyond_onnx(f"gives {self._recipe.output} in the shape {states.shape}")
        if not len(states):
            raise InputError(f"{self._source.title} finds no token in a text. Check its tokenizer.")
        skip = min(skip, len(states) - 1)
        vector = np.concatenate([layers.POOLINGS[mode](states, skip) for mode in self._recipe.poolings])
        for layer in self._layers:
            vector = layer(vector)
        return vector

    def _check_pooled_by_graph(self, vector: layers.Array, skip: int) -> None:
        if skip:
            raise self._source.beyond_onnx("leaves its prompt out of a pooling that its graph does")
        dense = [module for module in self._files.declared.modules if module.kind == "Dense"]
        if not dense:
            return
        size = dense[-1].config.get("out_features", int)
        if self._recipe.output != _FINISHED_OUTPUT or size not in (None, len(vector)):
            raise self._source.beyond_onnx("has a Dense module that its graph may lack")

    @cached_property
    def _layers(self) -> list[layers.Layer]:
        return [layers.load_layer(module) for module in self._recipe.modules]


def _max_tokens(declared: Declarations) -> int:
    most = declared.max_tokens or DEFAULT_MAX_TOKENS
    # A bare export states only what its network can take, which may be far more than it was trained on.
    is_bare = not (declared.modules or declared.encoder.exists or declared.pooling.exists)
    return min(most, DEFAULT_MAX_TOKENS) if is_bare else most


def _recipe(source: ModelSource, files: OnnxFiles, pooling: str) -> _Recipe:
    """The declared modules are run here where they can be, since a graph does not say which of them it has."""
    declared, outputs = files.declared, files.graph.outputs
    source.check_embeds(declared)
    states = _token_output(outputs)
    poolings = declared.pooling_modes if pooling == "auto" else [pooling.replace("last", "lasttoken")]
    obstacle = _obstacle(declared, poolings)
    if pooling == "auto" and declared.modules[1:] and not declared.pooling.exists:
        obstacle = obstacle or f"lacks the config.json of its pooling, in {declared.modules[1].folder.name}"
    is_told_how = pooling != "auto" or bool(declared.modules)
    if _FINISHED_OUTPUT in outputs and (obstacle or not is_told_how or not states or outputs[states] == 2):
        return _Recipe(_FINISHED_OUTPUT, [], [])
    if not states:
        raise InputError(
            f"{source.title} gives {', '.join(outputs)}, and no embedding. Export it for feature extraction."
        )
    if obstacle:
        raise source.beyond_onnx(obstacle)
    return _Recipe(states, poolings, declared.modules[2:])


def _token_output(outputs: dict[str, int]) -> str | None:
    """The output with a state for each token, or else one that the graph has pooled under a name of its own."""
    others = [name for name in outputs if name not in (_FINISHED_OUTPUT, *_NO_EMBEDDINGS)]
    return next((name for name in (*_TOKEN_OUTPUTS, *others) if name in outputs), None)


def _obstacle(declared: Declarations, poolings: list[str]) -> str:
    """What keeps the steps after the encoder from being run here."""
    if unknown := [mode for mode in poolings if mode not in layers.POOLINGS]:
        return f"pools by {unknown[0]}"
    later = declared.modules[1:]
    if later and later[0].kind != "Pooling":
        return f"has a {later[0].kind} module before any pooling"
    unknown_modules = (module for module in later[1:] if not layers.can_run(module))
    return next((f"has a {module.kind} module in {module.folder.name}" for module in unknown_modules), "")


class OnnxScorer(_Encoder):
    def __init__(self, settings: RerankSettings, source: ModelSource) -> None:
        files = onnx_files(source)
        declared, outputs = files.declared, files.graph.outputs
        self._output = "logits" if "logits" in outputs else next(iter(outputs))
        if declared.is_causal:
            raise source.beyond_onnx("is a language model")
        if outputs[self._output] > 2:
            raise source.no_cross_encoder()
        if len(declared.modules) > 1:
            raise source.beyond_onnx(f"has a {declared.modules[1].kind} module")
        activation = layers.activation_named(declared.activation)
        if not activation:
            raise source.beyond_onnx(f"ends in {declared.activation}")
        self._activation, self._prompt = activation, declared.default_prompt
        max_tokens = settings.max_tokens or declared.max_tokens or DEFAULT_PAIR_TOKENS
        super().__init__(source, files, max_tokens)
        self.resolved: dict[str, Any] = {
            "weights": cached_digest(files.all),
            "activation": declared.activation.rpartition(".")[2],
            "max-tokens": max_tokens,
        }
        self.resolved |= self.tokenizer.resolved
        if self._prompt:
            self.resolved["prompt"] = self._prompt
        self.identity = repr(self.resolved)

    def score(self, pairs: Sequence[Pair]) -> Iterator[float]:
        for logits in self._run([(self._prompt + query, text) for query, text in pairs], self._output):
            if logits.size != 1:
                raise self._source.no_cross_encoder()
            yield self._activation(logits).item()
