import sys

import ml_dtypes
import numpy as np
import pytest
from tiny_models import STATES, embed, embedder_graph, modules, safetensors, unit, write_model

from ragsnap.base.errors import InputError
from ragsnap.engine.models.embedding import open_embedder
from ragsnap.suite.suite import open_suite
from support import case

TEXT = "cat dog dog puppy"
POOLING = "1_Pooling/config.json"
BOTH = ("token_embeddings", "sentence_embedding")
DENSE = {"modules.json": modules("Pooling", "Dense"), POOLING: {}, "2_Dense/config.json": {"out_features": 4}}
pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, [1, 2, 0, 1]),
        ({"pooling_mode": "cls"}, [1, 0, 0, 0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 0, 0, 0]),
        ({"pooling_mode": "cls", "pooling_mode_mean_tokens": True}, [1, 0, 0, 0]),
        ({"pooling_mode": "lasttoken"}, [0, 0, 0, 1]),
        ({"pooling_mode_max_tokens": True}, [1, 1, 0, 1]),
        ({"pooling_mode": "weightedmean"}, [1, 5, 0, 4]),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}, [0.5, 1, 0, 0.5, 1, 0, 0, 0]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}, [4, 0, 0, 0, 1, 2, 0, 1]),
    ],
)
def test_each_declared_pooling(project, config, expected):
    write_model(project, embedder_graph(), {POOLING: config})
    assert embed(project, TEXT) == pytest.approx(unit(*expected))
    assert embed(project, TEXT, pooling="last") == pytest.approx(unit(0, 0, 0, 1))


@pytest.mark.parametrize(
    ("files", "tokens"),
    [
        ({}, 256),
        ({"tokenizer_config.json": {"model_max_length": 512}}, 256),
        ({"tokenizer_config.json": {"model_max_length": 512}, "modules.json": modules()}, 512),
        ({"tokenizer_config.json": {"model_max_length": 1e30}, "modules.json": modules()}, 256),
        ({"tokenizer_config.json": {"model_max_length": 512}, "config.json": {"max_position_embeddings": 40}}, 40),
        ({"tokenizer_config.json": {"model_max_length": 20}, "sentence_bert_config.json": {"max_seq_length": 30}}, 30),
    ],
)
def test_the_declared_length(project, files, tokens):
    write_model(project, embedder_graph(), files)
    assert embed(project, "cat " + "dog " * 600) == pytest.approx(unit(1, tokens - 1, 0, 0))


def test_each_declaration_gives_its_own_vector_past_the_cache(project):
    write_model(project, embedder_graph())
    text = "CAT dog " + "kitten " * 16
    assert embed(project, text) == pytest.approx(unit(0.1, 1.1, 16.1, 0.1))
    project.write("m/sentence_bert_config.json", {"do_lower_case": True})
    assert embed(project, text) == pytest.approx(unit(1, 1, 16, 0))
    assert embed(project, text, max_tokens=17) == pytest.approx(unit(1, 1, 15, 0))
    project.write("m/tokenizer_config.json", {"truncation_side": "left"})
    assert embed(project, text, max_tokens=17) == pytest.approx(unit(0, 1, 16, 0))
    project.write("m/config_sentence_transformers.json", {"truncate_dim": 2})
    assert embed(project, text) == pytest.approx(unit(1, 1))


def test_a_prompt_that_the_pooling_leaves_out(project):
    write_model(project, embedder_graph(), {POOLING: {"include_prompt": False}})
    assert embed(project, "cat dog") == pytest.approx(unit(1, 1, 0, 0))
    assert embed(project, "dog", query_prefix="cat ") == pytest.approx(unit(0, 1, 0, 0))


@pytest.mark.parametrize("number_type", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_dense_module_that_the_graph_lacks(project, number_type):
    write_model(project, embedder_graph(), DENSE)
    for bias in (0.5, 1):
        project.write(
            "m/2_Dense/model.safetensors", safetensors(number_type, weight=[[4, 0, 0, 0], [0, 0, 4, 0]], bias=[0, bias])
        )
        assert embed(project, TEXT) == pytest.approx(unit(*np.tanh([1, bias])))


@pytest.mark.parametrize("files", [{}, {POOLING: {}}, DENSE])
def test_a_finished_vector_that_is_not_the_first_output(project, files):
    write_model(project, embedder_graph(BOTH), files)
    assert embed(project, TEXT) == pytest.approx(unit(1, 0, 2, 1))


def test_a_damaged_dense_module_is_named(project):
    write_model(project, embedder_graph(), DENSE | {"2_Dense/model.safetensors": safetensors(weight=[[1]])[:-1]})
    with pytest.raises(InputError, match=r"2_Dense/model\.safetensors"):
        embed(project, TEXT)


def test_a_graph_is_parsed_once(project, monkeypatch):
    write_model(project, embedder_graph())
    first = embed(project, TEXT)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert embed(project, TEXT) == pytest.approx(first)


def test_a_pooler_output_is_passed_over(project):
    write_model(project, embedder_graph(("pooler_output", "last_hidden_state")))
    assert embed(project, TEXT) == pytest.approx(unit(1, 2, 0, 1))


@pytest.mark.parametrize(
    ("graph", "files", "phrase"),
    [
        ({}, DENSE, "has a Dense module in 2_Dense"),
        ({"outputs": BOTH}, DENSE | {"2_Dense/config.json": {"out_features": 9}}, "Dense module that its graph may"),
        ({}, {"modules.json": modules("Pooling", "LayerNorm"), POOLING: {}}, "LayerNorm"),
        ({}, {"modules.json": modules("WordWeights", "Pooling")}, "WordWeights"),
        ({}, {"modules.json": modules("Pooling")}, "lacks the config.json of its pooling"),
        ({}, {"modules.json": [{"type": "custom_st.Transformer", "path": ""}]}, "custom_st.Transformer"),
        ({}, {POOLING: {"pooling_mode": "attention"}}, "pools by attention"),
        ({}, {"sentence_bert_config.json": {"modality_config": {"message": {}}}}, "chat template"),
        ({}, {"sentence_bert_config.json": {"query_length": 32}}, "query_length"),
        ({"inputs": ("input_ids", "task_id")}, {}, "takes task_id"),
        ({"outputs": ("embeddings",)}, {POOLING: {"include_prompt": False}}, "leaves its prompt out"),
    ],
)
def test_what_only_the_library_can_run_is_refused(project, graph, files, phrase):
    write_model(project, embedder_graph(**graph), files)
    with pytest.raises(InputError, match=f'{phrase}.*embedding.provider = "sentence-transformers"'):
        embed(project, TEXT, query_prefix="cat ")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("model.onnx", b"", "not an ONNX model"),
        ("model.onnx", embedder_graph().SerializeToString()[:200], "cut short"),
        ("model.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.onnx", embedder_graph(("logits",)).SerializeToString(), "gives logits, and no embedding"),
        ("tokenizer.json", "{}", "not a tokenizer"),
        ("modules.json", {}, "must hold a list"),
        ("modules.json", [{"type": "x", "path": "../other"}], "within the model"),
        ("sentence_bert_config.json", {"max_seq_length": "long"}, "`max_seq_length` must be a whole number"),
        ("config_sentence_transformers.json", {"prompts": {"query": 7}}, "a prompt must be text"),
        ("config_sentence_transformers.json", {"model_type": "CrossEncoder"}, "is a CrossEncoder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(project, name, content, phrase):
    write_model(project, embedder_graph())
    project.write(f"m/{name}", content)
    with pytest.raises(InputError, match=phrase):
        embed(project, TEXT)


def test_an_external_file_of_any_name_is_part_of_the_model(project):
    folder = write_model(project, embedder_graph(), external="Constant_7_attr__value")
    graph = (folder / "model.onnx").read_bytes()
    assert embed(project, "cat") == pytest.approx(unit(1, 0, 0, 0))
    write_model(project, embedder_graph(states=STATES[:, ::-1].copy()), external="Constant_7_attr__value")
    assert (folder / "model.onnx").read_bytes() == graph
    assert embed(project, "cat") == pytest.approx(unit(0, 0, 0, 1))
    (folder / "Constant_7_attr__value").unlink()
    with pytest.raises(InputError, match="Constant_7_attr__value, which is not beside it"):
        embed(project, "cat")


def test_a_model_with_no_onnx_file_is_told_so(project):
    project.corpus({"a.txt": "cat"}).cases(case("a", ["a.txt"])).write("m/model.safetensors", b"weights")
    project.run("seed", "--set=embedding.model=m").expect(2, "has no ONNX file", "sentence-transformers", "`torch`")


def test_the_default_model_keeps_its_identity(project, model):
    with open_embedder(open_suite(project.root, {})) as embedder:
        weights = "sha256:3c809f21e10baec22efdd620f84f568c496a0e7dc24e15d5c9e7ad25180ea4a6"
        assert embedder.model.identity == repr({"weights": weights, "pooling": "mean", "max-tokens": 256})


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, ("", "")),
        ({"prompts": {"query": "q: ", "document": "", "passage": "p: ", "sts": "s: "}}, ("q: ", "p: ")),
        ({"prompts": {"query": "q: "}, "default_prompt_name": "query"}, ("q: ", "")),
        ({"prompts": {"retrieval": "r: "}, "default_prompt_name": "retrieval"}, ("r: ", "r: ")),
    ],
)
def test_declared_prompts(project, config, expected):
    write_model(project, embedder_graph(), {"config_sentence_transformers.json": config})
    with open_embedder(open_suite(project.root, {"embedding.model": "m"})) as embedder:
        assert embedder.model.prompts == expected


@pytest.fixture
def prompted(project):
    """With its prompts, the model takes the query "cat" for one about dogs."""
    prompts = {"prompts": {"query": "dog dog ", "document": "puppy "}}
    write_model(project, embedder_graph(), {"config_sentence_transformers.json": prompts})
    return project.corpus({"a.txt": "cat", "b.txt": "dog"}).cases(case("a", ["a.txt"], query="cat", maxRank=1))


def test_declared_prompts_are_used_unless_the_suite_decides_otherwise(prompted):
    settings = '[retrieval]\nsearch.mode = "dense"\n[embedding]\nmodel = "m"\n'
    prompted.settings(settings)
    prompted.run("snapshot").expect(0)
    assert prompted.docs("a")[0] == "b.txt"
    for decided in ("declared-prompts = false", 'query-prefix = "cat "\ndocument-prefix = "kitten "'):
        prompted.settings(settings + decided)
        prompted.run("snapshot").expect(0)
        assert prompted.docs("a")[0] == "a.txt"


def test_declared_prompts_stand_in_for_prefixes_that_are_not_set(prompted):
    assert embed(prompted, "cat", declared_prompts="true") == pytest.approx(unit(1, 2, 0, 0))
    assert embed(prompted, "cat", declared_prompts="true", query_prefix="kitten ") == pytest.approx(unit(1, 0, 1, 0))
    with open_embedder(open_suite(prompted.root, {"embedding.model": "m", "embedding.declared-prompts": "true"})) as e:
        assert e.embed_documents(["cat"])[0] == pytest.approx(unit(1, 0, 0, 1))
        assert (e.model.resolved["query-prompt"], e.model.resolved["document-prompt"]) == ("dog dog ", "puppy ")
