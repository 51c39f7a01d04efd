"""The layouts of BEIR and MTEB folders."""

import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from support import DATA, needs_data

SHARD = "00000-of-00001.parquet"
TABLES = {
    "corpus": [{"_id": "007", "title": "Disk", "text": "Expand it."}, {"_id": "8", "title": "", "text": "Other."}],
    "queries": [{"_id": "1", "text": "disk full"}, {"_id": "2", "text": "of another split"}],
    "qrels": [{"query-id": 1, "corpus-id": "007", "score": 2.0}],
    "other qrels": [{"query-id": 2, "corpus-id": "8", "score": 1.0}],
}


def lay_out(folder, files):
    for name, table in files.items():
        path, rows = folder / name, TABLES[table]
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
            continue
        lines = map(json.dumps, rows)
        if ".tsv" in name:
            lines = ("\t".join(map(str, row)) for row in [rows[0], *map(dict.values, rows)])
        data = "\n".join(lines).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return folder


def parts(*names):
    return dict(zip(names, TABLES, strict=False))


@pytest.mark.parametrize(
    "files",
    [
        parts("corpus.jsonl", "queries.jsonl", "qrels/test.tsv", "qrels/train.tsv"),
        parts("corpus.jsonl", "queries.jsonl", "qrels/test.jsonl", "qrels/dev.jsonl"),
        parts("corpus.jsonl", "queries.jsonl", "qrels.tsv"),
        parts("corpus.jsonl", "queries.tsv", "qrels_test.tsv", "train-qrels.tsv"),
        parts("set/corpus.jsonl", "set/queries.jsonl", "set/qrels/test.tsv"),
        parts("corpus.jsonl.gz", "queries.jsonl.gz", "../data-set-qrels/test.tsv", "../data-set-qrels/train.tsv"),
        parts("corpus.parquet", "query.parquet", "qrels.parquet"),
        parts(f"corpus/test-{SHARD}", f"queries/test-{SHARD}", f"qrels/test-{SHARD}"),
        parts(f"corpus/train-{SHARD}", f"queries/train-{SHARD}", f"qrels/train-{SHARD}"),
        parts(f"corpus/corpus-{SHARD}", f"queries/queries-{SHARD}", f"data/test-{SHARD}", f"data/dev-{SHARD}"),
        parts(f"data/corpus-{SHARD}", f"data/queries-{SHARD}", f"../data-set-qrels/data/dev-{SHARD}"),
        parts("corpus/corpus/0000.parquet", "queries/queries/0000.parquet", "default/test/0000.parquet"),
    ],
    ids=lambda files: " ".join(files)[-45:],
)
def test_layouts(project, tmp_path, files):
    folder = lay_out(tmp_path / "data-set", files)
    project.run("import", folder).expect(0, "cases/corpus.jsonl")
    assert project.golden() == {"1": {"caseId": "1", "query": "disk full", "expectedDocs": {"007": 2}}}
    assert list(map(json.loads, project.text("cases/corpus.jsonl").splitlines())) == TABLES["corpus"]
    assert not project.run("import", folder).expect(0, "1 unchanged").err


@pytest.mark.parametrize("pattern", ["{subset}-{part}/test-" + SHARD, "{subset}/{part}.jsonl"])
def test_a_subset_is_chosen_and_never_guessed(project, tmp_path, pattern):
    files = {"corpus.jsonl": "corpus"}
    for subset, qrels in (("en_US", "qrels"), ("de", "other qrels")):
        files[pattern.format(subset=subset, part="queries")] = "queries"
        files[pattern.format(subset=subset, part="qrels")] = qrels
    folder = lay_out(tmp_path / "set", files)
    project.run("import", folder).expect(2, "several subsets. Give --subset one of: de, en-us.")
    project.run("import", folder, "--subset=fr").expect(2, 'no subset "fr"')
    project.run("import", folder, "--subset=en_US").expect(0, "cases/corpus.jsonl")
    assert list(project.golden()) == ["1"]


def test_qrels_are_read_by_their_header(project, tmp_path):
    folder = lay_out(tmp_path / "set", parts("corpus.jsonl", "queries.jsonl"))
    (folder / "qrels.tsv").write_text("score\tcorpus-id\tquery-id\tremark\n2\t007\t1\tsure\n")
    project.run("import", folder).expect(0)
    assert project.golden()["1"]["expectedDocs"] == {"007": 2}


def test_qrels_that_are_kept_elsewhere(project, tmp_path):
    folder = lay_out(tmp_path / "set", parts("corpus.jsonl", "queries.jsonl", "../labels/test.tsv", "../labels/x.tsv"))
    project.run("import", folder).expect(2, "need qrels", "--qrels")
    project.run("import", folder, "--qrels", tmp_path / "absent.tsv").expect(2, "absent.tsv")
    project.run("import", folder, "--qrels", tmp_path / "labels").expect(0, "Added (1): 1", "cases/corpus.jsonl")
    project.run("import", folder, "--qrels", tmp_path / "labels/x.tsv").expect(0, "Added (1): 2")


def test_an_empty_file_of_qrels_is_named(project, tmp_path):
    folder = lay_out(tmp_path / "set", parts("corpus.jsonl", "queries.jsonl"))
    (folder / "qrels.jsonl").touch()
    project.run("import", folder).expect(2, "qrels.jsonl", "empty")


def test_hidden_files_and_folders_are_passed_over(project, tmp_path):
    folder = lay_out(tmp_path / "set", parts("corpus.jsonl", "queries.jsonl", "qrels.tsv", "__MACOSX/qrels.tsv"))
    lay_out(folder, {".cache/queries.jsonl": "queries", "._qrels.tsv": "other qrels"})
    project.run("import", folder).expect(0)
    assert list(project.golden()) == ["1"]


def test_a_clone_without_its_large_files_says_so(project, tmp_path):
    folder = lay_out(tmp_path / "set", parts("corpus.jsonl", "queries.jsonl", "qrels.tsv"))
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 7\n"
    (folder / "corpus.jsonl").write_text(pointer)
    project.run("import", folder).expect(2, "corpus.jsonl", "LFS")
    assert not project.stored("**/*")


@needs_data("scifact")
def test_scifact(project):
    project.run("import", DATA / "scifact").expect(0, "300 added")
    assert sum(len(entry["expectedDocs"]) for entry in project.golden().values()) == 339
