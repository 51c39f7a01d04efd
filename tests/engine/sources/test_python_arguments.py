"""What a team's function or retriever is given, and what is refused where it has no place."""

import sys

import pytest

from ragsnap.engine.session import Session
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.suite import open_suite
from support import case

ECHO = """
import functools
def echo(*got, **named):
    return {"blocks": [{"docId": "a", "content": ""}], "got": [*got, named]}
"""
ALL = {"query": "query q", "search_mode": "hybrid", "top_k": 10, "kb_scope": None}


def got(project, case_id="q"):
    return project.json(f"fixtures/{case_id}.json")["lookupResult"]["got"]


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ("def search(question): return echo(question)", ["query q", {}]),
        ("def search(q, /, k=3): return echo(q, k)", ["query q", 3, {}]),
        ("search = lambda text, top_k: echo(text, top_k)", ["query q", 10, {}]),
        ("def search(top_k, *, query): return echo(query, top_k)", ["query q", 10, {}]),
        ("def search(*words): return echo(*words)", ["query q", {}]),
        ("def search(**named): return echo(**named)", [ALL]),
        ("def search(*words, **named): return echo(*words, **named)", [ALL]),
        ("def search(index=1, **named): return echo(index, **named)", [1, ALL]),
        ("def search(text='', **named): return echo(text)", ["query q", {}]),
        ("def search(k=3, question=None): return echo(k, question)", [3, "query q", {}]),
        ("def search(top_k, *, q): return echo(top_k, q)", [10, "query q", {}]),
        ("search = functools.partial(lambda index, q: echo(index, q), 7)", [7, "query q", {}]),
        ("class S:\n  def __call__(self, q, search_mode): return echo(search_mode)\nsearch = S()", ["hybrid", {}]),
        ("class S:\n  def retrieve(self, q, **named): return echo(q, **named)\nsearch = S()", ["query q", {}]),
    ],
)
def test_a_function_gets_the_query_and_what_it_names(coded, source, given):
    project = coded(ECHO + source)
    project.run("snapshot").expect(0)
    assert got(project) == given


@pytest.mark.parametrize(
    ("source", "phrase"),
    [
        ("def search(): pass", "takes no query"),
        ("def search(top_k): pass", "takes no query"),
        ("def search(query, index): pass", "needs `index`"),
        ("search = 3", "neither a function nor a retriever"),
    ],
)
def test_what_cannot_be_called_is_explained(coded, source, phrase):
    coded(source).run("snapshot").expect(2, phrase)


def test_a_mode_scope_or_param_with_no_place_is_refused_before_any_call(coded):
    project = coded("def search(query, user=None): raise AssertionError('called')")
    project.run("snapshot", "--search-mode=dense").expect(2, "no place for `search_mode`")
    project.run("snapshot", "--kb-scope=ops").expect(2, "no place for `kb_scope`", '"ops"')
    project.run("snapshot", "--set=lookup.options.usr=1").expect(2, "no place for `usr`", "Did you mean `user`")
    project.cases(case("p"), case("q", kbScope="ops")).run("snapshot").expect(2, "`kb_scope`", "case q")
    project.cases(case("p"), case("q", params={"history": []})).run("snapshot").expect(2, "`history`", "case q")
    assert project.stored() == {}


@pytest.mark.parametrize("name", ["query", "search_mode", "kb_scope"])
def test_a_param_cannot_overrule_what_the_fixture_states(coded, name):
    project = coded(ECHO + "search = echo", cases=[case("q", params={name: "x"})])
    project.run("snapshot").expect(2, f"`{name}` cannot be in the params of case q")


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ("def search(query): return echo()", "no place for `search_mode`"),
        ("def search(query, **rest): return echo(**rest)", ""),
        ("def search(query, search_mode): return echo(search_mode)", ""),
        ("def search(query): return echo() | {'searchMode': 'hybrid'}", ""),
    ],
)
def test_a_mode_that_is_only_assumed_is_named_until_it_is_stated(coded, source, warning):
    project = coded(ECHO + source)
    run = project.run("snapshot").expect(0, warning)
    assert run.err.count("only a label") == bool(warning)
    project.settings(project.text("ragsnap.toml") + '[retrieval]\nsearch.mode = "hybrid"\n')
    assert project.run("snapshot", "--search-mode=hybrid").expect(0).err == ""


def test_a_bare_compare_does_not_compare_one_search_with_itself(coded):
    coded(ECHO + "def search(query): return echo()").run("compare").expect(2, "with itself")


def test_options_and_params_are_keywords_and_cannot_be_changed_by_the_function(coded):
    source = "def search(query, history, rerank=False):\n  history.append(query)\n  return echo(history, rerank)"
    cases = [case("p"), case("q", params={"history": ["hi"], "rerank": False}), case("r")]
    project = coded(ECHO + source, "options = { rerank = true, history = [] }", cases=cases)
    project.run("loop").expect(0, "3 of 3")
    assert [got(project, name)[:2] for name in "pqr"] == [
        [["query p"], True],
        [["hi", "query q"], False],
        [["query r"], True],
    ]
    assert project.json("fixtures/q.json")["caseParams"]["history"] == ["hi"]


def test_variants_share_one_import_and_one_thread(coded):
    source = """
import sqlite3
database = sqlite3.connect(":memory:")  # Works only on the thread that made it.
async def search(query, doc="a"):
    yield {"docId": database.execute("SELECT ?", [doc]).fetchone()[0], "content": ""}
"""
    project = coded(source)
    suite = open_suite(project.root, {})
    cases, variants = load_cases(suite.golden), [suite.overridden({"lookup.options.doc": doc}) for doc in "xyz"]
    with Session() as session:
        lookups = [session.retriever(each).look_up(cases)[0] for each in variants]
        assert [lookup.result["blocks"][0]["docId"] for lookup in lookups] == ["x", "y", "z"]
        assert "retrieval.search.mode" in session.retriever(suite).untold


def test_what_the_code_prints_stays_out_of_the_output(coded):
    run = coded(ECHO + "print('loading')\ndef search(query): return print('asked') or echo()").run("snapshot")
    assert run.expect(0).out.startswith("Recorded")
    assert "| loading\n  | asked" in run.err


def test_the_lock_names_the_module_and_the_file_that_defines_the_function(coded, project):
    project.write("team_impl.py", ECHO + "def search(query): return echo()")
    coded("import functools, team_impl\nsearch = functools.lru_cache(team_impl.search)").run("snapshot").expect(0)
    del sys.modules["team_impl"]
    assert project.json("fixtures/snapshot.lock")["resolved"]["code"]["own"] == ["team_code.py", "team_impl.py"]


LANGCHAIN = """
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore

documents = [Document(text, metadata={"source": text[-1]}) for text in ("query a", "query b", "query c")]
store = InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=8))
retriever = store.as_retriever(search_kwargs={"k": 2})
chain = retriever | (lambda found: found[:1])

class Own(BaseRetriever):
    most: int = 3
    def _get_relevant_documents(self, query, *, run_manager, user="", top_k=0):
        return [each for each in documents if each.metadata["source"] != user][: min(top_k, self.most)]
own = Own()
"""


@pytest.mark.parametrize(
    ("name", "count"),
    [("retriever", 2), ("retriever.invoke", 2), ("retriever.ainvoke", 2), ("chain", 1), ("store.similarity_search", 3)],
)
def test_langchain_retrievers(coded, name, count):
    project = coded(LANGCHAIN, name=name, cases=[case("a", maxRank=1)])
    project.run("loop").expect(0, "1 of 1", "only a label")
    assert len(project.docs("a")) == count
    project.run("snapshot", "--search-mode=dense").expect(2, "no place for `search_mode`")
    project.run("snapshot", "--kb-scope=ops").expect(2, "no place for `kb_scope`")
    project.cases(case("a", params={"history": []})).run("snapshot").expect(2, "no place for `history`")


def test_options_and_params_reach_a_langchain_retriever(coded):
    project = coded(LANGCHAIN, "options = { k = 3 }", "retriever", [case("a"), case("b", params={"k": 1})])
    project.run("snapshot").expect(0)
    assert (len(project.docs("a")), project.docs("b")) == (3, ["b"])
    coded(LANGCHAIN, "options = { most = 1 }", "own", [case("b", params={"user": "a"})]).run("snapshot").expect(0)
    assert project.docs("b") == ["b"]
    assert sys.modules["team_code"].own.most == 3
    project.run("snapshot", "--set=lookup.options.k=1").expect(2, "no place for `k`")
    coded(LANGCHAIN, name="store").run("snapshot").expect(2, "as_retriever")


def test_a_function_made_into_a_chain_gets_what_it_names(coded):
    source = "from langchain_core.runnables import chain\n@chain\ndef search(q, config, k=1): return echo(q, k)"
    project = coded(ECHO + source, "options = { k = 3 }")
    project.run("snapshot").expect(0)
    assert got(project) == ["query q", 3, {}]


LLAMA_INDEX = """
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import MockEmbedding
from llama_index.core.llms import MockLLM
from llama_index.core.schema import TextNode

class Letters(MockEmbedding):
    def _get_text_embedding(self, text):
        return [1.0, *(float(text.count(letter)) for letter in "abc")]
    _get_query_embedding = _get_text_embedding
    async def _aget_query_embedding(self, text):
        return self._get_text_embedding(text)

nodes = [TextNode(text=name, id_=f"node_{name}", metadata={"doc_id": "1"}) for name in "abc"]
index = VectorStoreIndex(nodes, embed_model=Letters(embed_dim=4))
retriever, engine = index.as_retriever(), index.as_query_engine(MockLLM())
def answer(query): return engine.query(query)
"""


@pytest.mark.parametrize("name", ["retriever", "retriever.aretrieve", "engine", "answer"])
def test_llama_index_retrievers_and_their_node_ids(coded, name):
    project = coded(LLAMA_INDEX, name=name, cases=[case("b", ["node_b"], maxRank=1)])
    project.run("snapshot").expect(0, 'lookup.doc-id = "node_id"')
    assert "node_b" not in str(project.blocks("b"))
    assert "labels name nodes" not in project.run("loop", "--set=lookup.doc-id=node_id").expect(0, "1 of 1").err


def test_an_option_sets_a_llama_index_retrievers_attribute(coded):
    project = coded(LLAMA_INDEX, "options = { similarity_top_k = 3 }", "retriever")
    project.run("snapshot").expect(0)
    assert len(project.blocks("q")) == 3
