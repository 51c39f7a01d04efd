"""Runs a model's tokenizer and ONNX graph, for embedding and reranking alike."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.engine.models.declarations import Declarations
from ragsnap.engine.models.model_files import ModelSource, OnnxFiles
from ragsnap.engine.models.protocol import Pair
from ragsnap.engine.models.tokenizer import Tokenizer
from ragsnap.engine.net.waiting import ordered_map

_KNOWN_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
# Options of sentence_bert_config.json that change a text's tokens in ways that only the library knows.
_UNKNOWN_OPTIONS = ("processing_kwargs", "query_length", "document_length", "query_expansion")
# These networks number their positions from 2.
_PADDED_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")


class OnnxEncoder:
    def __init__(self, source: ModelSource, files: OnnxFiles, max_tokens: int) -> None:
        self._source, self._files = source, files
        if feature := _unknown_feature(files.declared):
            raise source.beyond_onnx(feature)
        self.tokenizer = Tokenizer(files.tokenizer, files.declared, max_tokens)

    def run(self, texts: Sequence[str | Pair], output: str) -> Iterator[NDArray[np.float64]]:
        """Runs each text alone. Nothing is padded, and even a quantized model's results owe nothing to a batch."""
        session, encode, source = self._session, self.tokenizer.cutting_encoder(), self._source
        kinds = {each.name: np.int32 if "int32" in each.type else np.int64 for each in session.get_inputs()}
        if unknown := [name for name in kinds if name not in _KNOWN_INPUTS]:
            raise source.beyond_onnx(f"has a graph that takes {unknown[0]}")
        first_position = 2 if self._files.declared.network.get("model_type", str) in _PADDED_POSITIONS else 0

        def one(text: str | Pair) -> NDArray[np.float64]:
            ids, type_ids = encode(text)
            positions = range(first_position, first_position + len(ids))
            known = dict(zip(_KNOWN_INPUTS, (ids, [1] * len(ids), type_ids, positions), strict=True))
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
