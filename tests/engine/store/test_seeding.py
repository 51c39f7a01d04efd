"""A seed of only what changed must leave what a seed from nothing would, whatever happens on the way."""

import json
import math
import os
import random
import shutil
import sys
from collections import Counter
from itertools import count

import milvus_lite
import pytest

from ragsnap.engine.documents import chunked_corpus
from ragsnap.engine.documents.terms import Analyzer
from ragsnap.engine.store import lite, seeding
from ragsnap.engine.store.bm25 import Bm25
from ragsnap.engine.store.connection import Milvus, connect
from ragsnap.engine.store.own_collection import OwnCollection
from ragsnap.suite.suite import open_suite
from support import HANDBOOK, ROOT, Project, case, process

WRITES = ("create_", "insert", "delete", "flush", "alter_", "rename_", "drop_")
# The first keeps the average length of a chunk, so that rows are edited in place. The second has all weighed again.
SMALL_EDIT = {"ops/tls.md": HANDBOOK["ops/tls.md"].replace("lapsed", "ended")}
LARGE_EDIT = {"ops/tls.md": HANDBOOK["ops/tls.md"] + "The disk holds certificates, keys, money and logs. " * 5}
READERS = {("readers", "Search", "ragsnap")}


class Score(float):
    """Milvus moves a similarity by 1e-7 with the place of its row, which can turn a score's sixth digit."""

    def __eq__(self, other):
        return abs(self - other) < 1.5e-6


def recorded(project):
    """The fixtures but for their time, and what the lock says of the collection."""
    texts = {name: project.text(f"fixtures/{name}.json") for name in project.golden()}
    fixtures = {name: json.loads(text, parse_float=Score) | {"retrievedAt": ""} for name, text in texts.items()}
    return fixtures, project.json("fixtures/snapshot.lock")["resolved"]


def record(project, *flags):
    """Into an empty tree, since a fixture in which only scores moved would be kept."""
    shutil.rmtree(project.root / "fixtures", ignore_errors=True)
    project.run("snapshot", *flags).expect(0)
    return recorded(project)


def from_nothing(project, *flags):
    flags = (*flags, "--set=milvus.uri=fresh.db", "--set=milvus.database=")
    shutil.rmtree(project.root / "fresh.db", ignore_errors=True)
    project.run("seed", *flags).expect(0)
    return record(project, *flags[-2:])


@pytest.fixture
def before_calls(monkeypatch):
    """Takes a function, which then gets the method and arguments of each call to Milvus before that is made."""
    real_call = Milvus.call

    def install(hook):
        def call(milvus, method, *args, **options):
            hook(method, args)
            return real_call(milvus, method, *args, **options)

        monkeypatch.setattr(Milvus, "call", call)

    return install


def test_an_inner_product_is_the_bm25_score():
    texts = ["disk disk full", "disk is fine", "tls key renewal", "log log log"]
    bm25 = Bm25(Analyzer("standard", False))
    for text in [*texts, "a text that goes"]:
        bm25.add(text)
    bm25.remove("a text that goes")
    query = bm25.of_query("disk full goes")
    scores = [sum(query.get(dimension, 0) * each for dimension, each in bm25.of_chunk(text).items()) for text in texts]
    disk, full = math.log(1 + 2.5 / 2.5), math.log(1 + 3.5 / 1.5)
    assert scores == pytest.approx([disk * 5 / 3.5 + full, disk, 0, 0], rel=0.01)
    assert len(query) == 2


def test_only_what_changed_is_read_embedded_and_written(handbook, empty_cache, before_calls, monkeypatch):
    handbook.corpus({"ops/old.md": "# Pager\n\nCall the pager rota twice daily, then wait.\n", "ops/empty.md": ""})
    handbook.run("seed").expect(0)
    shutil.rmtree(empty_cache)
    read, written, real_read = [], [], chunked_corpus.read_document
    monkeypatch.setattr(chunked_corpus, "read_document", lambda *args: read.append(args[1].name) or real_read(*args))
    before_calls(lambda method, args: method == "insert" and written.extend(row["doc_id"] for row in args[1]))
    (handbook.root / "cases/corpus/ops/old.md").rename(handbook.root / "cases/corpus/ops/new.md")
    handbook.corpus(SMALL_EDIT).run("seed").expect(0, "2 embedded", "5 kept", "ops/empty.md")
    assert read == list(filter(None, written)) == ["ops/new.md", "ops/tls.md"]
    read.clear()
    handbook.corpus(LARGE_EDIT).run("seed").expect(0, "1 embedded", "6 kept")
    assert read == ["ops/tls.md"]
    assert record(handbook) == from_nothing(handbook)


def test_an_id_that_an_unchanged_document_has_is_refused(handbook):
    before = record(handbook)
    handbook.corpus({"a.md": "---\ndocId: ops/tls.md\n---\nText."}).run("seed").expect(2, "a.md", "ops/tls.md")
    (handbook.root / "cases/corpus/a.md").unlink()
    assert record(handbook) == before


def test_a_file_is_read_again_when_one_that_it_includes_changes(project, model):
    project.settings('[corpus]\ninclude = ["*.rst"]\n')
    project.corpus({"a.rst": "Guide\n=====\n\n.. include:: b.rst\n", "b.rst": "The limit is ten.\n", "c.rst": "Other."})
    project.cases(case("q", ["a.rst"], query="the limit")).run("snapshot").expect(0)
    project.corpus({"b.rst": "The limit is twenty.\n"}).run("snapshot").expect(0, "1 kept")
    assert {block["docId"] for block in project.blocks("q") if "twenty" in block["content"]} == {"a.rst", "b.rst"}


def test_another_encoding_has_unchanged_files_read_again(project, model):
    project.settings('[retrieval]\nsearch.mode = "dense"\n')
    project.corpus({"a.html": "<p>Диск полон</p>".encode("cp1251")}).cases(case("q", ["a.html"]))
    project.run("snapshot", "--set=corpus.encoding=latin-1").expect(0)
    project.run("snapshot", "--set=corpus.encoding=cp1251").expect(0)
    assert "Диск полон" in project.blocks("q")[0]["content"]


def test_vectors_of_another_length_are_refused_before_any_row_is_touched(project, serve, empty_cache):
    def vectors_of(length):
        return lambda request: {"data": [{"embedding": [1.0] * length} for _ in request.body["input"]]}

    api = serve(vectors_of(2))
    project.settings(f'[embedding]\nprovider = "openai"\nmodel = "m"\nbase-url = "{api.url}"\n')
    project.corpus(HANDBOOK).run("seed").expect(0)
    api.answer = vectors_of(3)
    project.corpus(SMALL_EDIT).run("seed").expect(2, "embedding.revision")
    project.corpus(HANDBOOK).run("seed").expect(0, "Nothing to seed")


def test_the_same_rows_edited_until_lite_merges_their_files(handbook, before_calls, monkeypatch):
    """The rows lie in several partitions, and one that was deleted must not come back when another is merged."""
    monkeypatch.setattr(lite, "_PARTITION_ROWS", 2)
    monkeypatch.setattr(seeding, "_BATCH_ROWS", 2)
    calls = Counter()
    handbook.corpus({"z/old.md": HANDBOOK["ops/tls.md"]}).run("seed").expect(0)
    before_calls(lambda method, args: calls.update([method]))
    (handbook.root / "cases/corpus/z/old.md").rename(handbook.root / "cases/corpus/z/new.md")
    for number in range(12):
        name = ["ops/tls.md", "ops/disk.md", "ops/tls.md"][number % 3]
        handbook.corpus({name: HANDBOOK[name].replace("lapsed", f"v{number}").replace("logs", f"v{number}")})
        handbook.run("seed").expect(0)
    assert (calls["delete"], calls["create_collection"]) == (12, 0)
    assert record(handbook) == from_nothing(handbook)


class Editor:
    """Random edits, of every kind that a seed tells apart."""

    WORDS = " ".join(HANDBOOK.values()).replace("#", "").split()

    def __init__(self, project, seed):
        self.folder, self.chance, self.numbers = project.root / "cases/corpus", random.Random(seed), count()
        self.gone, self.scope = {}, ""
        for _ in range(30):
            self.add()

    def words(self, length):
        return " ".join(self.chance.choices(self.WORDS, k=length))

    def any_file(self):
        return self.chance.choice(sorted(self.folder.rglob("*.md")))

    def new_file(self):
        path = (
            self.folder
            / self.chance.choice(["ops", "billing", ""])
            / f"{self.chance.choice('az#')}{next(self.numbers)}.md"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def add(self):
        sections = (
            f"## Part {self.chance.randrange(3)}\n\n{self.words(12)}\n" for _ in range(self.chance.randint(1, 3))
        )
        self.new_file().write_text("\n".join(sections))

    def reword(self):
        path = self.any_file()
        path.write_text(path.read_text() + self.words(1) + "\n")

    def lengthen(self):
        path = self.any_file()
        path.write_text(path.read_text() + self.words(90) + "\n")

    def remove(self):
        path = self.any_file()
        self.gone[path] = path.read_text()
        path.unlink()

    def restore(self):
        for path, text in self.gone.items():
            path.write_text(text)

    def rename(self):
        self.any_file().rename(self.new_file())

    def copy(self):
        self.new_file().write_text(self.any_file().read_text())

    def empty(self):
        self.any_file().write_text("")

    def swap(self):
        first, second = self.any_file(), self.any_file()
        texts = second.read_text(), first.read_text()
        first.write_text(texts[0])
        second.write_text(texts[1])

    def give_an_id(self):
        self.any_file().write_text(f"---\ndocId: 'id \"{next(self.numbers)}\\'\nkbScope: ops\n---\n{self.words(12)}\n")

    def write_in_chinese(self):
        (self.folder / "zh.md").write_text("磁盘空间不足时，请扩容存储卷并清理旧日志。" * 12, "utf-8")

    def remove_the_chinese(self):
        (self.folder / "zh.md").unlink(missing_ok=True)

    def change_the_scope(self):
        self.scope = self.chance.choice(["", "ops", "misc"])

    def edit(self):
        common = [self.add, self.reword, self.remove, self.restore, self.rename, self.copy, self.empty, self.swap]
        rare = [self.lengthen, self.write_in_chinese, self.remove_the_chinese, self.change_the_scope]
        for each in self.chance.choices([*common, self.give_an_id] * 2 + rare, k=self.chance.randint(1, 3)):
            each()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDING_RUNS", 1))))
def test_any_edits_give_the_fixtures_of_a_seed_from_nothing(project, model, before_calls, seed):
    editor, calls = Editor(project, seed), Counter()
    queries = [editor.words(4) for _ in range(6)]
    project.cases(
        *(case(f"q{number}", ["a0.md"], query=query) for number, query in enumerate(queries)),
        case("scoped", ["ops/z1.md"], query=queries[0], kbScope="ops", expectedKeywords=["volume"]),
    )
    # Weighted fusion shows any change in a score of BM25's. The dense leg's are the same only up to float noise.
    project.settings('[corpus]\nscope-from-folder = true\n[retrieval]\nfusion = "weighted"\ndense-weight = 0\n')
    before_calls(lambda method, args: calls.update([method]))
    for step in range(14):
        editor.edit()
        project.run("seed", f"--kb-scope={editor.scope}").expect(0)
        if step % 2:
            assert record(project) == from_nothing(project, f"--kb-scope={editor.scope}")
            with_both_legs = "--set=retrieval.fusion=rrf"
            assert record(project, with_both_legs) == record(project, with_both_legs, "--set=milvus.uri=fresh.db")
    assert calls["delete"] >= 3, "rows were hardly ever edited in place"


@pytest.mark.parametrize("edit", [SMALL_EDIT, LARGE_EDIT], ids=["in place", "replaced"])
def test_the_embedded_database_as_a_kill_at_any_step_leaves_it(handbook, tmp_path, before_calls, edit):
    database, images = handbook.root / ".ragsnap", []
    expected = [(HANDBOOK, record(handbook)), (edit, from_nothing(handbook.corpus(edit)))]

    def keep_image(method, args):
        if method.startswith(WRITES):
            images.append(shutil.copytree(database, tmp_path / f"image{len(images)}"))

    before_calls(keep_image)
    handbook.run("seed").expect(0)
    before_calls(lambda method, args: None)
    assert len(images) >= 6
    for image in images:
        for documents, fixtures in expected:
            shutil.rmtree(database)
            shutil.copytree(image, database)
            assert record(handbook.corpus(documents)) == fixtures


KILL_AT_THE_FLUSH = """
import os, sys
sys.path.insert(0, sys.argv[1])
from ragsnap.cli import run
import milvus_lite
milvus_lite.Collection.flush = lambda *args, **options: os.kill(os.getpid(), 9)
run(sys.argv[2:])
"""


def test_a_real_kill_is_mended_and_its_vectors_are_kept(handbook, empty_cache):
    before = record(handbook)
    handbook.corpus(SMALL_EDIT)
    assert (
        process(sys.executable, "-c", KILL_AT_THE_FLUSH, ROOT / "scripts", "seed", "--suite", handbook.root).code == -9
    )
    handbook.corpus(HANDBOOK).run("snapshot").expect(0, "incomplete", "(0 embedded")
    assert recorded(handbook) == before
    handbook.corpus(SMALL_EDIT).run("seed").expect(0, "(0 embedded")


class Killed(KeyboardInterrupt):
    pass


@pytest.fixture
def shared(handbook, strict, monkeypatch):
    """A suite on a server, without the rehearsal of privileges, which writes only to a collection of its own."""
    monkeypatch.setattr(OwnCollection, "lacking_privileges", lambda collection: set())
    return handbook


def collections(project):
    with connect(open_suite(project.root, {})) as milvus:
        return milvus.call("list_collections")


@pytest.mark.parametrize(
    ("edit", "version"),
    [(SMALL_EDIT, "v2.6.12"), (LARGE_EDIT, "v2.6.12"), (LARGE_EDIT, "v2.6.11")],
    ids=["edited", "refilled", "replaced"],
)
def test_a_seed_on_a_server_that_is_killed_at_any_step(shared, strict, before_calls, edit, version):
    strict.version, strict.grants = version, set(READERS)
    expected = [(edit, from_nothing(shared.corpus(edit))), (HANDBOOK, from_nothing(shared.corpus(HANDBOOK)))]
    shared.run("seed").expect(0)
    for last_step in count():
        steps = count()

        def die(method, args, steps=steps, last_step=last_step):
            if method.startswith(WRITES) and next(steps) >= last_step:
                raise Killed

        before_calls(die)
        finished = shared.corpus(edit).run("seed").code == 0
        before_calls(lambda method, args: None)
        for documents, fixtures in expected:
            shutil.rmtree(shared.root / "fixtures", ignore_errors=True)
            run = shared.corpus(documents).run("snapshot")
            assert recorded(shared) == fixtures if run.code == 0 else run.expect(2, "ragsnap seed")
        shared.run("seed").expect(0)
        assert strict.grants == READERS
        if finished:
            break
    assert last_step >= 8
    assert (record(shared), collections(shared)) == (expected[1][1], ["ragsnap"])


def test_two_checkouts_on_one_collection_never_record_a_mixture(shared, tmp_path, before_calls):
    """The other checkout seeds before each step of this one's loop in turn."""
    other = Project(shutil.copytree(shared.root, tmp_path / "other"))
    theirs = {"billing/refund.md": HANDBOOK["billing/refund.md"].replace("five", "nine")}
    expected, outcomes = from_nothing(shared.corpus(SMALL_EDIT)), Counter()
    for moment in count():
        other.corpus(HANDBOOK).run("seed").expect(0)
        shutil.rmtree(shared.root / "fixtures", ignore_errors=True)
        steps = count()

        def interrupt(method, args, steps=steps, moment=moment):
            if method.startswith((*WRITES, "search", "query")) and next(steps) == moment:
                before_calls(lambda method, args: None)
                other.corpus(theirs).run("seed").expect(0)

        before_calls(interrupt)
        run = shared.run("loop")
        before_calls(lambda method, args: None)
        outcomes[run.code] += 1
        if run.code == 0:
            assert recorded(shared) == expected
        else:
            run.expect(2, "ragsnap")
            assert not shared.stored("fixtures/*.json")
        if next(steps) <= moment:
            break
    assert outcomes[0] and outcomes[2] >= 15


def test_a_collection_with_a_bm25_function_from_an_earlier_release_is_rebuilt(handbook):
    expected = from_nothing(handbook.corpus({"loose.md": "The disk is fine."}), "--kb-scope=misc")
    field, kinds = milvus_lite.FieldSchema, milvus_lite.DataType
    fields = [
        field("key", kinds.VARCHAR, is_primary=True, max_length=99),
        field("terms", kinds.VARCHAR, max_length=99, enable_analyzer=True),
        field("vector", kinds.FLOAT_VECTOR, dim=2),
        field("sparse", kinds.SPARSE_FLOAT_VECTOR, is_function_output=True),
    ]
    function = milvus_lite.Function("bm25", milvus_lite.FunctionType.BM25, ["terms"], ["sparse"])
    schema = milvus_lite.CollectionSchema(fields, functions=[function])
    mark = {"fingerprint": "f", "scope": "misc", "analyzer": "english", "documents": 1, "chunks": 1, "unscoped": 1}
    properties = {"ragsnap.owner": "1", "ragsnap.complete": json.dumps(mark)}
    with connect(open_suite(handbook.root, {})) as milvus:
        milvus.call("create_collection", "ragsnap", schema=schema, properties=properties)
        milvus.call("insert", "ragsnap", [{"key": "a", "terms": "disk", "vector": [1.0, 0.0]}])
        milvus.call("create_collection", "ragsnap__building", schema=schema, properties={"ragsnap.owner": "1"})
    assert record(handbook) == expected
    assert collections(handbook) == ["ragsnap"]


def test_loop_reads_each_document_at_most_twice(handbook, monkeypatch):
    handbook.run("loop").expect(0)
    handbook.run("baseline-update").expect(0)
    # The cause of a lost keyword is looked for in the corpus, by eval and again by diff.
    handbook.corpus({"ops/tls.md": "# Certificates\n\nError ERR_7741 means it lapsed.\n"})
    opened, real_open = Counter(), os.open

    def counting_open(path, *arguments, **options):
        opened[str(path).rpartition("cases/corpus/")[2]] += 1
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", counting_open)
    handbook.run("loop").expect(1, "Seeded 5 documents", "renew the TLS")
    assert {opened[name] for name in HANDBOOK} <= {1, 2}
