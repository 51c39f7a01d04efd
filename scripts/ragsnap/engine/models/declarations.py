"""What a model's own files say about how to run it, read as sentence-transformers reads them."""

import json
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from ragsnap.base import jsonio, limits
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text, shown
from ragsnap.engine.models.protocol import Prompts

Value = TypeVar("Value")
# Before version 6 each mode had a flag. Modes that are set together are joined in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ENCODER_NAMES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
# transformers writes 1e30 for a tokenizer that has no limit.
_NO_LIMIT = 10**9
_KINDS = {int: "a whole number", str: "text", bool: "true or false", dict: "an object", list: "a list"}


class Config:
    """One JSON file of a model. A file that is absent declares nothing."""

    def __init__(self, path: Path) -> None:
        self.path, self.exists = path, path.is_file()
        self.values: dict[str, Any] = _read(path, dict) if self.exists else {}

    def get(self, key: str, kind: type[Value]) -> Value | None:
        value = self.values.get(key)
        if kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is not None and type(value) is not kind:
            raise _malformed(self.path, f"`{key}` must be {_KINDS[kind]}")
        return value


class Module(NamedTuple):
    """A step of the model. The library's own kinds go by their class's name alone, such as Pooling."""

    kind: str
    folder: Path

    @property
    def config(self) -> Config:
        return Config(self.folder / "config.json")


class Declarations:
    def __init__(self, folder: Path) -> None:
        # Empty for a model that sentence-transformers did not save.
        self.modules = _modules_of(folder)
        self.encoder_folder = self.modules[0].folder if self.modules else folder
        encoder_files = [self.encoder_folder / f"sentence_{name}_config.json" for name in _ENCODER_NAMES]
        pooling_folders = (module.folder for module in self.modules if module.kind == "Pooling")
        self.overall = Config(folder / "config_sentence_transformers.json")
        self.encoder = Config(next(filter(Path.is_file, encoder_files), encoder_files[0]))
        self.tokenizer = Config(self.encoder_folder / "tokenizer_config.json")
        self.network = Config(self.encoder_folder / "config.json")
        self.pooling = Config(next(pooling_folders, folder / "1_Pooling") / "config.json")

    @property
    def max_tokens(self) -> int | None:
        if stated := self.encoder.get("max_seq_length", int):
            return stated
        bounds = (self.tokenizer.get("model_max_length", int), self.network.get("max_position_embeddings", int))
        return min((bound for bound in bounds if bound and 0 < bound < _NO_LIMIT), default=None)

    @property
    def pooling_modes(self) -> list[str]:
        if not self.pooling.exists:
            return ["lasttoken" if self.is_causal else "mean"]
        if (named := self.pooling.values.get("pooling_mode")) is not None:
            return [str(mode) for mode in named] if isinstance(named, list) and named else [str(named)]
        return [mode for flag, mode in _POOLING_FLAGS.items() if self.pooling.get(flag, bool)] or ["mean"]

    @property
    def architecture(self) -> str:
        return str((self.network.get("architectures", list) or [""])[0])

    @property
    def is_causal(self) -> bool:
        return self.architecture.endswith("ForCausalLM") and self.network.get("is_causal", bool) is not False

    @property
    def default_prompt(self) -> str:
        return self._prompt(self.overall.get("default_prompt_name", str) or "")

    @property
    def prompts(self) -> Prompts:
        named = Prompts(self._prompt("query"), self._prompt("document", "passage", "corpus"))
        return named if any(named) else Prompts(self.default_prompt, self.default_prompt)

    def _prompt(self, *names: str) -> str:
        prompts = self.overall.get("prompts", dict) or {}
        prompt = next((prompts[name] for name in names if prompts.get(name)), "")
        if not isinstance(prompt, str):
            raise _malformed(self.overall.path, "a prompt must be text")
        return prompt

    @property
    def activation(self) -> str:
        """The class that a cross-encoder's logit goes through."""
        named = (
            self.overall.get("activation_fn", str)
            or (self.network.get("sentence_transformers", dict) or {}).get("activation_fn")
            or self.network.get("sbert_ce_default_activation_function", str)
        )
        return str(named or "torch.nn.Sigmoid")


def _modules_of(folder: Path) -> list[Module]:
    path = folder / "modules.json"
    modules = []
    for entry in _read(path, list) if path.is_file() else ():
        kind, place = (entry.get("type"), entry.get("path", "")) if isinstance(entry, dict) else (None, None)
        if not isinstance(kind, str) or not isinstance(place, str) or not stays_within(place):
            raise _malformed(path, "each module needs a `type`, and a `path` within the model")
        is_standard = kind.startswith("sentence_transformers.")
        modules.append(Module(kind.rpartition(".")[2] if is_standard else kind, folder / place))
    return modules


def stays_within(relative: str) -> bool:
    """Whether a path that a model's file names is inside the folder that it starts from."""
    path = PurePosixPath(relative.replace("\\", "/"))
    return not (path.is_absolute() or ".." in path.parts or ":" in relative or "\0" in relative)


def _read(path: Path, kind: type[Value]) -> Value:
    # A tokenizer's settings list every added token, and Python writes NaN and Infinity into a config.
    value = jsonio.parse(read_text(path, limits.DOCUMENT_BYTES), path, json.JSONDecoder())
    if not isinstance(value, kind):
        raise _malformed(path, f"it must hold {_KINDS[kind]}")
    return value


def _malformed(path: Path, problem: str) -> InputError:
    return InputError(f"{shown(path)}: {problem}. Mend it there, or fetch the model again.")
