"""The steps that sentence-transformers takes after the encoder: pooling, and the modules that follow it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.engine.models.declarations import Module
from ragsnap.engine.models.protocol import Vector

Array = NDArray[np.float64]
Layer = Callable[[Array], Array]

# Each takes the states of a text's tokens, and how many of them are a prompt that is to be left out.
POOLINGS: dict[str, Callable[[Array, int], Array]] = {
    "cls": lambda states, skip: states[skip],
    "max": lambda states, skip: states[skip:].max(axis=0),
    "mean": lambda states, skip: states[skip:].mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, skip: states[skip:].sum(axis=0) / math.sqrt(len(states) - skip),
    "weightedmean": lambda states, skip: np.average(states[skip:], 0, np.arange(skip, len(states)) + 1),
    "lasttoken": lambda states, skip: states[-1],
}
_ACTIVATIONS: dict[str, Layer] = {
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "GELU": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
}
_WEIGHTS = "model.safetensors"


def activation_named(torch_class: str) -> Layer | None:
    return _ACTIVATIONS.get(torch_class.rpartition(".")[2]) if torch_class.startswith("torch.") else None


def can_run(module: Module) -> bool:
    config = module.config
    names = (config.get("module_input_name", str), config.get("module_output_name", str))
    if any(name not in (None, "sentence_embedding") for name in names):
        return False
    if module.kind == "Dense":
        return bool(_activation_of(module)) and (module.folder / _WEIGHTS).is_file()
    return module.kind in ("Normalize", "Dropout")


def files_of(modules: Sequence[Module]) -> list[Path]:
    paths = (module.folder / name for module in modules for name in ("config.json", _WEIGHTS))
    return [path for path in paths if path.is_file()]


def load_layer(module: Module) -> Layer:
    """For a module that `can_run`."""
    if module.kind == "Dense":
        return _dense(module)
    return _normalized if module.kind == "Normalize" else _ACTIVATIONS["Identity"]


def unit_vector(vector: Array, model: str) -> Vector:
    """The last step of every local model."""
    if not np.isfinite(vector).all() or not vector.any():
        raise InputError(f"{model} gave a vector that is zero or not a number. Check it.")
    return _normalized(vector).astype(np.float32)


def _normalized(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1.0)


def _activation_of(module: Module) -> Layer | None:
    return activation_named(module.config.get("activation_function", str) or "torch.nn.Tanh")


def _dense(module: Module) -> Layer:
    path, activation = module.folder / _WEIGHTS, _activation_of(module)
    tensors, has_residual = _read_tensors(path), module.config.get("use_residual", bool)
    assert activation

    def dense(vector: Array) -> Array:
        weight = tensors.get("linear.weight")
        if weight is None or weight.shape[1:] != vector.shape:
            raise InputError(f"{shown(path)} does not fit a pooled vector of {len(vector)} numbers. Check the pooling.")
        result: Array = activation(weight @ vector + tensors.get("linear.bias", 0))
        if has_residual:
            result = result + (tensors["residual.weight"] @ vector if "residual.weight" in tensors else vector)
        return result

    return dense


def _read_tensors(path: Path) -> dict[str, Array]:
    import ml_dtypes  # noqa: F401  It teaches numpy bfloat16.
    import safetensors.numpy

    try:
        return {name: tensor.astype(np.float64) for name, tensor in safetensors.numpy.load_file(path).items()}
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise InputError(f"{shown(path)}: not a safetensors file ({error}). Fetch the model again.") from None
