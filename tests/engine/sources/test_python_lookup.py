import os
import signal

import pytest

from support import case


def with_function(project, source):
    project.write("retriever.py", source)
    project.settings('[remote]\nretries = 0\n[lookup]\nsource = "python"\nfunction = "retriever:search"\n')
    return project.cases(case("q", ["ops/a.md"], expectedKeywords=["disk"], maxRank=1, query="disk space"))


@pytest.mark.parametrize("keyword", ["", "async "])
def test_plain_and_async_functions(project, keyword):
    source = f"""
import numpy, sqlite3
database = sqlite3.connect(":memory:")  # Works only on the thread that made it.
{keyword}def search(query, search_mode, top_k, kb_scope):
    [content] = database.execute("SELECT ?", [query]).fetchone()
    block = {{"docId": "ops/a.md", "content": content, "score": numpy.float32(0.5)}}
    return {{"blocks": [block], "got": [search_mode, top_k, kb_scope]}}
"""
    with_function(project, source).spawn("loop", "--kb-scope=ops").expect(0, "1 of 1")
    assert project.json("fixtures/q.json")["lookupResult"]["got"] == ["hybrid", 10, "ops"]
    assert project.blocks("q")[0]["score"] == 0.5


LANGCHAIN = """
from pathlib import Path
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore

files = sorted(Path(__file__).parent.glob("cases/corpus/*/*.md"))
documents = [Document(file.read_text(), metadata={"source": str(file)}) for file in files]
store = InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=8))

def search(query, search_mode, top_k):
    return store.as_retriever().ainvoke(query) if search_mode == "dense" else store.similarity_search_with_score(query)
"""
LLAMA_INDEX = """
from pathlib import Path
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.embeddings import MockEmbedding

class Letters(MockEmbedding):
    def _get_text_embedding(self, text):
        return [float(text.count(letter)) for letter in "diskx"]
    _get_query_embedding = _get_text_embedding

files = sorted(Path(__file__).parent.glob("cases/corpus/*/*.md"))
documents = [Document(text=file.read_text(), doc_id=f"ops/{file.name}") for file in files]
index = VectorStoreIndex(documents, embed_model=Letters(embed_dim=5))

def search(query, search_mode, top_k, kb_scope):
    return index.as_retriever(similarity_top_k=top_k).retrieve(query)
"""


@pytest.mark.parametrize(
    ("source", "mode"),
    [(LANGCHAIN, "hybrid"), (LANGCHAIN, "dense"), (LLAMA_INDEX, "hybrid")],
    ids=["langchain", "langchain-async", "llama-index"],
)
def test_framework_results(project, source, mode):
    with_function(project, source).corpus({"ops/a.md": "disk space", "ops/b.md": "xxx"})
    project.spawn("loop", f"--search-mode={mode}").expect(0, "1 of 1")
    assert project.docs("q") == ["ops/a.md", "ops/b.md"]
    assert ("score" in project.blocks("q")[0]) == (mode == "hybrid")


@pytest.mark.parametrize(
    ("source", "code", "phrases"),
    [
        ("import no_such_package", 2, ["on import", "no_such_package"]),
        ("", 2, ["has no attribute 'search'"]),
        ("def search(**k):\n  return 1 / 0", 2, ["case q", "retriever.py, line 2", "ZeroDivisionError"]),
        ("def search(**k): raise SystemExit(0)", 2, ["SystemExit"]),
        ("def search(**k): return None", 2, ["an object or a list"]),
        ("def search(**k): return [object()]", 2, ["JSON cannot hold"]),
        ("def search(**k): raise ConnectionError('index is down')", 3, ["index is down"]),
        ("import time\ndef search(**k): time.sleep(600)", 3, ["did not return within 1 s"]),
    ],
)
def test_failures(project, source, code, phrases):
    with_function(project, source).spawn("snapshot", "--set=remote.timeout=1").expect(code, *phrases)
    assert project.stored() == {}


def test_a_file_that_the_function_left_open_is_written_out(project):
    source = """
from pathlib import Path
log = open(Path(__file__).with_name("queries.log"), "w")
def search(query):
    log.write(query)
    return [{"docId": "ops/a.md", "content": "disk"}]
"""
    with_function(project, source).spawn("snapshot").expect(0)
    assert project.text("queries.log") == "disk space"


@pytest.mark.parametrize(
    ("raising", "code"),
    [
        ("import pymilvus; raise pymilvus.MilvusException(code=2, message='unavailable')", 3),
        ("import pymilvus; raise pymilvus.MilvusException(code=100, message='no such collection')", 2),
        ("import requests; reply = requests.Response(); reply.status_code = 503; reply.raise_for_status()", 3),
        ("import requests; reply = requests.Response(); reply.status_code = 401; reply.raise_for_status()", 2),
        ("import urllib.error; raise urllib.error.HTTPError('url', 502, 'Bad Gateway', {}, None)", 3),
        ("import urllib.error; raise urllib.error.HTTPError('url', 404, 'Not Found', {}, None)", 2),
        ("raise type('RateLimitError', (Exception,), {'status_code': 429})('slow down')", 3),
        ("raise type('RateLimitError', (Exception,), {'status_code': 429})('insufficient_quota')", 2),
        ("import socket; raise RuntimeError('search failed') from socket.gaierror(-3, 'no name')", 3),
    ],
)
def test_an_outage_is_told_from_a_refusal(coded, raising, code):
    coded(f"def search(query): {raising}").run("snapshot").expect(code, "case q")


@pytest.mark.parametrize("runnable", ["RunnableLambda(find)", "RunnableLambda(str.strip) | RunnableLambda(find)"])
def test_a_runnable_around_an_async_function(coded, runnable):
    source = f"""
from langchain_core.runnables import RunnableLambda
async def find(question):
    return [{{"docId": "a", "content": question}}]
search = {runnable}
"""
    project = coded(source)
    project.run("loop").expect(0)
    assert project.blocks("q") == [{"docId": "a", "content": "query q"}]


def test_ctrl_c_keeps_the_replies_so_far(project):
    source = """
import os, pathlib, signal, time
def search(query):
    with open("calls.log", "a") as log:
        log.write(query[-1])
    if query == "query 3" and os.environ.get("INTERRUPT"):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(60)
    return [{"docId": "a", "content": query}]
"""
    with_function(project, source).cases(*(case(name) for name in "1234"))
    handles_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    interrupted = project.spawn("snapshot", cwd=project.root, env=os.environ | {"INTERRUPT": "1"}, **handles_sigint)
    interrupted.expect(130, "2 replies", "--resume")
    project.spawn("snapshot", "--resume", "--set=remote.concurrency=8", cwd=project.root).expect(
        0, "remote.concurrency"
    )
    assert project.text("calls.log") == "12334"
