import os
import time

import pytest

from ragsnap.suite.recording.model_digest import files_digest, folder_digests


@pytest.fixture
def notes(tmp_path):
    return tmp_path / "notes"


@pytest.fixture
def large(project, monkeypatch):
    """A large file, seen from a minute later."""
    later = time.time() + 60
    monkeypatch.setattr("time.time", lambda: later)
    return project.write("model.onnx", b"a" * 2_000_000)


def test_a_large_file_is_read_once(large, notes, monkeypatch):
    digest = files_digest([large], notes)
    monkeypatch.setattr("hashlib.file_digest", None)
    assert files_digest([large], notes) == digest


def test_an_edit_that_keeps_the_size_and_date_is_seen(large, notes):
    digest, before = files_digest([large], notes), large.stat()
    while large.stat().st_ctime_ns == before.st_ctime_ns:
        large.write_bytes(b"b" * 2_000_000)
    os.utime(large, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files_digest([large], notes) != digest


def test_a_damaged_note_is_ignored(large, notes):
    digest = files_digest([large], notes)
    (note,) = notes.glob("[!.]*")
    note.write_bytes(bytes(32) + note.read_bytes()[32:])
    assert files_digest([large], notes) == digest


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("onnx/Constant_7_attr__value", True),
        ("2_Dense/model.safetensors", True),
        ("tokenizer_config.json", True),
        ("README.md", False),
        (".cache/huggingface/download/config.json.metadata", False),
    ],
)
def test_which_other_files_are_part_of_a_model(project, notes, name, counts):
    project.write("onnx/model.onnx", b"graph")
    before = folder_digests(project.root, notes)
    project.write(name, b"new")
    after = folder_digests(project.root, notes)
    assert after["files"] == before["files"]
    assert (after["other-files"] != before["other-files"]) == counts
