"""Both local providers, held against sentence-transformers itself."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from exports import export
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    LayerNorm,
    Normalize,
    Pooling,
    Router,
    StaticEmbedding,
    Transformer,
)
from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification, BertModel

from ragsnap.base.errors import InputError
from ragsnap.engine.models.embedding import open_embedder
from ragsnap.engine.models.model_files import ModelSource, torch_files
from ragsnap.engine.models.reranking import open_reranker
from ragsnap.suite.suite import open_suite
from support import HANDBOOK, HANDBOOK_CASES, ROOT, case, process

E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PROVIDERS = ("onnx", "sentence-transformers")
TEXTS = [
    "The disk is FULL",
    "  Größe, café,\tnaïve\n\nﬁle ERR_7741 ",
    "磁盘空间不足时，请扩容并删除旧日志。",
    "a [SEP] b </s> 🙂",
    "x",
    "Writes fail because the volume has no free space. " * 70 + "The end.",
]
PAIRS = [("why do writes fail?", text) for text in TEXTS] + [(TEXTS[-1], "short"), (TEXTS[-1], TEXTS[-1][9:])]
pytestmark = pytest.mark.usefixtures("empty_cache")


def suite_with(section, model, **typed):
    typed = {f"{section}.{key.replace('_', '-')}": str(value) for key, value in (typed | {"model": model}).items()}
    return open_suite(Path("/nonexistent"), typed | {"remote.timeout": "150"}, must_exist=False)


def fetched(name):
    return torch_files(ModelSource(suite_with("embedding", name), "embedding"))[0]


def assert_same_vectors(folder, providers=PROVIDERS):
    library = SentenceTransformer(str(folder), device="cpu")
    # In one batch, every text would be padded to the longest, which takes several times as long.
    queries = library.encode_query(TEXTS, batch_size=1, normalize_embeddings=True)
    documents = library.encode_document(TEXTS, batch_size=1, normalize_embeddings=True)
    for provider in providers:
        with open_embedder(suite_with("embedding", folder, provider=provider)) as embedder:
            assert embedder.model.max_tokens == library.max_seq_length
            assert [embedder.model.tokenizer.count(text) for text in TEXTS] == [
                len(library.tokenizer.encode(text)) for text in TEXTS
            ]
            np.testing.assert_allclose(embedder.embed_queries(TEXTS), queries, atol=1e-5, err_msg=provider)
            np.testing.assert_allclose(embedder.embed_documents(TEXTS), documents, atol=1e-5, err_msg=provider)


def assert_same_scores(folder, providers=PROVIDERS):
    expected = CrossEncoder(str(folder), device="cpu").predict(PAIRS, batch_size=1)
    for provider in providers:
        with open_reranker(suite_with("rerank", folder, provider=provider)) as reranker:
            np.testing.assert_allclose(reranker.score(PAIRS), expected, atol=1e-4, err_msg=provider)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes), "utf-8")


def small_bert(kind, folder):
    """Random weights, large enough that any slip shows, with a real tokenizer."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    kind(BertConfig(**sizes, initializer_range=0.3, num_labels=1)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(fetched(E5), model_max_length=300).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return small_bert(BertModel, tmp_path_factory.mktemp("encoder"))


def model_of(encoder, *modules, **options):
    return SentenceTransformer(modules=[Transformer(encoder), *modules], device="cpu", **options)


@pytest.fixture(scope="module")
def encoder_graph(encoder, tmp_path_factory):
    return export(model_of(encoder, Pooling(16)), tmp_path_factory.mktemp("graph")) / "model.onnx"


@pytest.fixture
def saved(encoder, encoder_graph, tmp_path):
    """Saves the encoder with these modules. Its graph ends before them, so one export serves all."""

    def save(*modules, **options):
        model_of(encoder, *modules, **options).save(str(tmp_path), create_model_card=False)
        shutil.copy(encoder_graph, tmp_path)
        return tmp_path

    return save


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("mode", [*Pooling.POOLING_MODES, ("mean_sqrt_len_tokens", "cls", "max")], ids=str)
def test_each_pooling_with_prompts(saved, mode, include_prompt):
    prompts = {"query": "Represent this question: ", "document": "passage: "}
    assert_same_vectors(saved(Pooling(16, mode, include_prompt), prompts=prompts))


@pytest.mark.parametrize("activation", [None, torch.nn.Tanh(), torch.nn.ReLU(), torch.nn.GELU(), torch.nn.Sigmoid()])
def test_dense_modules_outside_the_graph(saved, activation):
    first = Dense(16, 16, activation_function=activation, use_residual=True)
    last = Dense(16, 8, bias=False, use_residual=True)
    assert_same_vectors(saved(Pooling(16, "cls"), first, Normalize(), last))


def test_a_module_that_only_the_graph_or_the_library_can_run(encoder, tmp_path):
    model = model_of(encoder, Pooling(16), Dense(16, 8), LayerNorm(8))
    assert_same_vectors(export(model, tmp_path, {name: name for name in ("token_embeddings", "sentence_embedding")}))
    assert_same_vectors(export(model, tmp_path), providers=["sentence-transformers"])
    with pytest.raises(InputError, match="LayerNorm"):
        assert_same_vectors(tmp_path, providers=["onnx"])


@pytest.mark.parametrize(
    "edits",
    [
        {"tokenizer_config.json": {"do_lower_case": False}},
        {"tokenizer_config.json": {"do_lower_case": False}, "sentence_bert_config.json": {"do_lower_case": True}},
        {"tokenizer_config.json": {"strip_accents": False, "tokenize_chinese_chars": False}},
        {"tokenizer_config.json": {"truncation_side": "left"}},
        {"tokenizer_config.json": {"model_max_length": 10**30}},
        {"sentence_bert_config.json": {"max_seq_length": 20}},
        {"config_sentence_transformers.json": {"truncate_dim": 8}},
    ],
    ids=str,
)
def test_what_the_other_files_declare(saved, tmp_path, edits):
    saved(Pooling(16))
    for name, changes in edits.items():
        edit(tmp_path / name, **changes)
    assert_same_vectors(tmp_path)


def test_external_files(saved, tmp_path):
    path = saved(Pooling(16)) / "model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, all_tensors_to_one_file=False)
    assert path.stat().st_size < 100_000
    assert_same_vectors(tmp_path)


def test_a_model_with_no_tokenizer_file(encoder, tmp_path):
    model = model_of(encoder, Pooling(16))
    model.save(str(tmp_path), create_model_card=False)
    (tmp_path / "tokenizer.json").unlink()
    shutil.copy(fetched(E5) / "vocab.txt", tmp_path)
    assert_same_vectors(tmp_path, providers=["sentence-transformers"])


def test_models_that_are_no_single_encoder(encoder, tmp_path):
    torch.manual_seed(0)
    routes = [[Transformer(encoder), Pooling(16), Dense(16, 8)] for _ in ("query", "document")]
    static = StaticEmbedding(AutoTokenizer.from_pretrained(encoder), embedding_dim=8)
    for name, module in (("router", Router.for_query_document(*routes)), ("static", static)):
        library = SentenceTransformer(modules=[module], device="cpu")
        library.save(str(tmp_path / name), create_model_card=False)
        with open_embedder(suite_with("embedding", tmp_path / name, provider="sentence-transformers")) as embedder:
            assert embedder.model.tokenizer.count("disk full") == 4
            queries = library.encode_query(TEXTS, normalize_embeddings=True)
            documents = library.encode_document(TEXTS, normalize_embeddings=True)
            np.testing.assert_allclose(embedder.embed_queries(TEXTS), queries, atol=1e-5)
            np.testing.assert_allclose(embedder.embed_documents(TEXTS), documents, atol=1e-5)


def test_a_model_is_known_by_its_own_weights_alone(encoder, tmp_path):
    def identity():
        with open_embedder(suite_with("embedding", tmp_path, provider="sentence-transformers")) as embedder:
            return embedder.model.identity

    routes = [[Transformer(encoder), Pooling(16), Dense(16, 8)] for _ in ("query", "document")]
    SentenceTransformer(modules=[Router.for_query_document(*routes)]).save(str(tmp_path), create_model_card=False)
    before = identity()
    shutil.copytree(encoder, tmp_path / "checkpoint-500")
    assert identity() == before
    Dense(16, 8).save(str(tmp_path / "query_2_Dense"))
    assert identity() != before


def test_declared_prompts_can_be_switched_off(encoder, tmp_path):
    model = model_of(encoder, Pooling(16), prompts={"query": "query: "}, default_prompt_name="query")
    model.save(str(tmp_path), create_model_card=False)
    suite = suite_with("embedding", tmp_path, provider="sentence-transformers", declared_prompts="false")
    with open_embedder(suite) as embedder:
        bare = model.encode(TEXTS, prompt="", normalize_embeddings=True)
        np.testing.assert_allclose(embedder.embed_queries(TEXTS), bare, atol=1e-5)


def with_graph(name, kind, folder, outputs=None):
    """The model's files as they are published, in the older layout, and a graph exported from them."""
    exported = export(kind(str(fetched(name)), device="cpu"), folder / "saved", outputs)
    published = shutil.copytree(fetched(name), folder / "published", copy_function=os.symlink)
    (published / "model.onnx").symlink_to(exported / "model.onnx")
    return exported, published


def test_a_published_model_in_both_layouts(tmp_path):
    exported, published = with_graph(E5, SentenceTransformer, tmp_path)
    assert_same_vectors(published)
    assert_same_vectors(exported, providers=["onnx"])


def test_the_default_model_is_its_originals_export(model):
    library = SentenceTransformer(str(fetched("sentence-transformers/all-MiniLM-L6-v2")), device="cpu")
    with open_embedder(suite_with("embedding", "Xenova/all-MiniLM-L6-v2")) as embedder:
        np.testing.assert_allclose(embedder.embed_documents(TEXTS), library.encode(TEXTS, batch_size=1), atol=1e-5)


def test_the_published_reranker_in_both_layouts(tmp_path):
    exported, published = with_graph(RERANKER, CrossEncoder, tmp_path, {"logits": "scores"})
    assert_same_scores(published)
    assert_same_scores(exported, providers=["onnx"])


def test_a_reranker_with_a_sigmoid_and_a_prompt(tmp_path):
    options = {"device": "cpu", "prompts": {"ask": "question: "}, "default_prompt_name": "ask"}
    model = CrossEncoder(small_bert(BertForSequenceClassification, tmp_path / "bare"), **options)
    assert_same_scores(export(model, tmp_path / "saved", {"logits": "scores"}))


def test_an_embedding_model_is_no_reranker(encoder):
    suite = suite_with("rerank", encoder, provider="sentence-transformers")
    with pytest.raises(InputError, match="Choose a cross-encoder"), open_reranker(suite):
        pass


def test_a_models_own_code_is_not_run(encoder, tmp_path):
    shutil.copytree(encoder, tmp_path / "m")
    edit(tmp_path / "m/config.json", model_type="novel", auto_map={"AutoConfig": "novel.Config"})
    suite = suite_with("embedding", tmp_path / "m", provider="sentence-transformers")
    with pytest.raises(InputError, match="code of its own"), open_embedder(suite) as embedder:
        embedder.embed_queries(["text"])


def test_a_repeated_snapshot_imports_no_pytorch(project):
    project.corpus(HANDBOOK).cases(*HANDBOOK_CASES)
    project.settings(
        f'[embedding]\nprovider = "sentence-transformers"\nmodel = "{E5}"\n'
        'query-prefix = "query: "\ndocument-prefix = "passage: "\n'
        f'[rerank]\nprovider = "sentence-transformers"\nmodel = "{RERANKER}"\n[remote]\ntimeout = 150\n'
    )
    project.run("loop").expect(0, "3 of 3")
    before = project.stored()
    run = process(sys.executable, "-X", "importtime", ROOT / "scripts/run.py", "snapshot", "--suite", project.root)
    imported = {line.rpartition("|")[2].strip() for line in run.expect(0).err.splitlines()}
    assert "milvus_lite" in imported
    assert "torch" not in imported
    assert project.stored() == before


# Model-labelled. Each query avoids its document's own words where it can.
CHINESE = {
    "disk": ("磁盘空间不足时写入会失败。请扩容存储卷，并删除旧日志。", "硬盘满了怎么办"),
    "refund": ("退款会在五个工作日内原路返回到客户的银行卡。", "我的钱多久能拿回来"),
    "password": ("忘记密码时，可以在登录页面通过邮件重置。", "进不去账号，口令想不起来了"),
    "delivery": ("包裹发出后，通常三天内送达，可用运单号查询物流。", "快递什么时候到"),
    "leave": ("员工每年享有十五天带薪年假，需提前一周向主管申请。", "我想休息几天去旅游，有多少假期"),
    "rollback": ("新版本上线出现故障时，用一条命令回滚到上一个版本。", "发布出错了，如何恢复旧的软件"),
    "canteen": ("公司食堂中午十一点半开始供应午餐，提供素食。", "在哪里吃饭"),
    "parking": ("地下车库有两百个车位，访客车辆需在门卫处登记。", "汽车可以停在什么地方"),
}


def test_the_advised_multilingual_model_reads_chinese(project, tmp_path, model):
    exported, published = with_graph(MULTILINGUAL, SentenceTransformer, tmp_path)
    assert_same_vectors(published)
    assert_same_vectors(exported, providers=["onnx"])
    project.corpus({f"{n}.txt": text for n, (text, _) in enumerate(CHINESE.values())})
    project.cases(*(case(name, [f"{n}.txt"], query=CHINESE[name][1], maxRank=1) for n, name in enumerate(CHINESE)))
    project.settings('[retrieval]\nsearch.mode = "dense"\n')
    assert "8 of 8" not in project.run("loop").expect(1, "cannot read", MULTILINGUAL).text
    for provider, name in (("sentence-transformers", MULTILINGUAL), ("onnx", published)):
        run = project.run("loop", f"--set=embedding.provider={provider}", f"--set=embedding.model={name}")
        assert "cannot read" not in run.expect(0, "8 of 8").text
