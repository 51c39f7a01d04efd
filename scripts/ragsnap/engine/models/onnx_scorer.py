"""A cross-encoder, run by ONNX Runtime. It gives the scores of sentence-transformers' CrossEncoder, or refuses."""

from collections.abc import Iterator, Sequence
from typing import Any

from ragsnap.engine.models.layers import activation_named
from ragsnap.engine.models.model_files import ModelSource, onnx_files
from ragsnap.engine.models.onnx_encoder import OnnxEncoder
from ragsnap.engine.models.protocol import DEFAULT_PAIR_TOKENS, Pair
from ragsnap.suite.recording.model_digest import files_digest
from ragsnap.suite.settings.declarations import RerankSettings


class OnnxScorer:
    def __init__(self, settings: RerankSettings, source: ModelSource) -> None:
        self._source = source
        files = onnx_files(source)
        declared, outputs = files.declared, files.graph.outputs
        self._output = "logits" if "logits" in outputs else next(iter(outputs))
        if declared.is_causal:
            raise source.beyond_onnx("is a language model")
        if outputs[self._output] > 2:
            raise source.no_cross_encoder()
        if len(declared.modules) > 1:
            raise source.beyond_onnx(f"has a {declared.modules[1].kind} module")
        activation = activation_named(declared.activation)
        if not activation:
            raise source.beyond_onnx(f"ends in {declared.activation}")
        self._activation, self._prompt = activation, declared.default_prompt
        max_tokens = settings.max_tokens or declared.max_tokens or DEFAULT_PAIR_TOKENS
        self._encoder = OnnxEncoder(source, files, max_tokens)
        self.resolved: dict[str, Any] = {
            "weights": files_digest(files.all),
            "activation": declared.activation.rpartition(".")[2],
            "max-tokens": max_tokens,
        }
        self.resolved |= self._encoder.tokenizer.resolved | ({"prompt": self._prompt} if self._prompt else {})
        self.identity = repr(self.resolved)

    def score(self, pairs: Sequence[Pair]) -> Iterator[float]:
        for logits in self._encoder.run([(self._prompt + query, text) for query, text in pairs], self._output):
            if logits.size != 1:
                raise self._source.no_cross_encoder()
            yield self._activation(logits).item()

    def close(self) -> None:
        self._encoder.close()
