"""Models of five words, whose vectors and scores can be worked out by hand."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save

from ragsnap.engine.models.embedding import open_embedder
from ragsnap.suite.suite import open_suite

WORDS = ["[UNK]", "cat", "dog", "kitten", "puppy"]
# Each known word is one axis.
STATES = np.vstack([np.full(4, 0.1), np.eye(4)]).astype(np.float32)
TOKENIZER = {
    "version": "1.0",
    "truncation": None,
    "padding": None,
    "added_tokens": [],
    "normalizer": None,
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {
        "type": "TemplateProcessing",
        "single": [{"Sequence": {"id": "A", "type_id": 0}}],
        "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {},
    },
    "decoder": None,
    "model": {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
}


def _graph(nodes, inputs, outputs, **tensors):
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"]) for name in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in outputs.items()],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in tensors.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def embedder_graph(outputs=("last_hidden_state",), inputs=("input_ids",), states=STATES):
    """Its tokens' states are a constant. A pooled output is their mean, with the axes reversed as by a Dense."""
    nodes = [
        helper.make_node("Constant", [], ["table"], value=numpy_helper.from_array(states)),
        helper.make_node("Gather", ["table", "input_ids"], ["states"]),
        helper.make_node("ReduceMean", ["states"], ["mean"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["mean", "reverse"], ["pooled"]),
    ]
    shapes = {}
    for name in outputs:
        is_pooled = name in ("sentence_embedding", "pooler_output", "embeddings")
        nodes.append(helper.make_node("Identity", ["pooled" if is_pooled else "states"], [name]))
        shapes[name] = ["texts", 4] if is_pooled else ["texts", "tokens", 4]
    return _graph(nodes, inputs, shapes, reverse=np.eye(4, dtype=np.float32)[::-1].copy())


def scorer_graph(worth=(0, 1, -1, 2, -2)):
    """Its logit adds up the worth of the second text's words. A row of `worth` for each word gives several."""
    worth = np.array(worth, np.float32).reshape(len(WORDS), -1)
    nodes = [
        helper.make_node("Mul", ["input_ids", "token_type_ids"], ["second"]),
        helper.make_node("Gather", ["worth", "second"], ["each"]),
        helper.make_node("ReduceSum", ["each", "axes"], ["logits"], keepdims=0),
    ]
    outputs = {"logits": ["texts", worth.shape[1]]}
    return _graph(nodes, ["input_ids", "token_type_ids"], outputs, worth=worth, axes=np.array([1]))


def write_model(project, graph, files=(), folder="m", external=""):
    project.write(f"{folder}/tokenizer.json", TOKENIZER)
    for name, content in dict(files).items():
        project.write(f"{folder}/{name}", content)
    options = {"save_as_external_data": True, "location": external, "size_threshold": 0, "convert_attribute": True}
    if external:
        (project.root / folder / external).unlink(missing_ok=True)
    onnx.save(graph, project.root / folder / "model.onnx", **(options if external else {}))
    return project.root / folder


def modules(*kinds):
    return [
        {"idx": n, "path": f"{n}_{kind}" if n else "", "type": f"sentence_transformers.models.{kind}"}
        for n, kind in enumerate(["Transformer", *kinds])
    ]


def safetensors(number_type=np.float32, **tensors):
    return save({f"linear.{name}": np.asarray(tensor, number_type) for name, tensor in tensors.items()})


def embed(project, text, **typed):
    typed = {f"embedding.{key.replace('_', '-')}": str(value) for key, value in ({"model": "m"} | typed).items()}
    with open_embedder(open_suite(project.root, typed)) as embedder:
        return embedder.embed_queries([text])[0]


def unit(*numbers):
    return np.array(numbers) / np.linalg.norm(numbers)
