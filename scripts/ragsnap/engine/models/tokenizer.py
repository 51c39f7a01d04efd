"""A model's tokenizer, under either API of the tokenizers package: transformers still needs the one before 1.0."""

import hashlib
import json
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import tokenizers

from ragsnap.base import limits
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text, shown
from ragsnap.engine.models.declarations import Declarations
from ragsnap.engine.models.protocol import Pair

_LIBRARY: Any = tokenizers
_COMPILES = hasattr(tokenizers, "CompiledTokenizer")
# The keys of tokenizer_config.json that transformers lays over a BERT tokenizer's own normalizer.
_BERT_TOKENIZERS = ("BertTokenizer", "ElectraTokenizer", "MPNetTokenizer")
_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


class Tokenizer:
    def __init__(self, path: Path, declared: Declarations, max_tokens: int) -> None:
        self._path, self._declared, self._max_tokens = path, declared, max_tokens
        self._side = "left" if declared.tokenizer.get("truncation_side", str) == "left" else "right"
        self._normalizer = self._declared_normalizer()

    @property
    def resolved(self) -> dict[str, Any]:
        """What the model's other files change in tokenizer.json."""
        changes = {"cut-from": "left"} if self._side == "left" else {}
        if self._normalizer:
            described = json.dumps(self._normalizer, sort_keys=True).encode()
            changes["normalizer"] = f"sha256:{hashlib.sha256(described).hexdigest()}"
        return changes

    @property
    def vocabulary_size(self) -> int:
        return int(self._whole.get_vocab_size())

    def count(self, text: str) -> int:
        return len(self._whole.encode(text))

    def pieces(self, text: str) -> list[str]:
        if _COMPILES:
            return list(self._whole.tokenize(text, add_special_tokens=False))
        return list(self._whole.encode(text, add_special_tokens=False).tokens)

    def count_as_prompt(self, prompt: str) -> int:
        """The tokens at the start of a text that come from this prompt, with those that open every text."""
        ids = self._whole.encode(prompt).ids
        special = {token["id"] for token in self._parsed().get("added_tokens", ()) if token["special"]}
        return len(ids) - (bool(ids) and ids[-1] in special)

    def as_read(self, given: str | Pair) -> Any:
        """The `ids` and `type_ids` that the model reads. Chunks are sized to fit, so most runs need no cut."""
        parts = [given] if _COMPILES or isinstance(given, str) else given
        tokens = self._whole.encode(*parts)
        return tokens if len(tokens) <= self._max_tokens else self._cutting.encode(*parts)

    @cached_property
    def _whole(self) -> Any:
        return self._load(None)

    @cached_property
    def _cutting(self) -> Any:
        return self._load(self._max_tokens)

    def _load(self, most: int | None) -> Any:
        source = json.dumps(self._parsed() | {"normalizer": self._normalizer}) if self._normalizer else self._source()
        try:
            return _loaded(source, most, self._side)
        except Exception as error:
            raise self._unreadable(error) from None

    def _declared_normalizer(self) -> dict[str, Any] | None:
        """The normalizer that sentence-transformers would use, if that is not the file's own."""
        config = self._declared.tokenizer
        is_bert = (config.get("tokenizer_class", str) or "").removesuffix("Fast").endswith(_BERT_TOKENIZERS)
        must_lower = self._declared.encoder.get("do_lower_case", bool)
        if not (is_bert or must_lower):
            return None
        own = normalizer = self._parsed().get("normalizer") or {}
        if is_bert and own.get("type") == "BertNormalizer":
            normalizer = own | {name: config.values[key] for key, name in _BERT_OPTIONS.items() if key in config.values}
        steps = normalizer.get("normalizers", [normalizer] if normalizer else [])
        if must_lower and not any(step.get("type") == "Lowercase" or step.get("lowercase") for step in steps):
            normalizer = {"type": "Sequence", "normalizers": [{"type": "Lowercase"}, *steps]}
        return None if normalizer == own else normalizer

    def _source(self) -> str:
        return read_text(self._path, limits.TABLE_BYTES)

    def _parsed(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._source()))
        except (ValueError, TypeError) as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(f"{shown(self._path)}: not a tokenizer ({error}). Fetch the model again.")


@lru_cache(4)  # Trials open one model under many settings.
def _loaded(source: str, most: int | None, side: str) -> Any:
    """A tokenizer file may ask for padding or a cut of its own, so both are always overridden."""
    tokenizer = _LIBRARY.Tokenizer.from_str(source)
    if _COMPILES:
        tokenizer.padding = None
        tokenizer.truncation = _LIBRARY.Truncation(most, direction=side) if most else None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if most:
        tokenizer.enable_truncation(most, direction=side)
    return tokenizer
