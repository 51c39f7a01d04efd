"""Binary files are converted in one worker process, within its caps."""

import os
import signal

import psutil
import pytest

from document_files import Text, docx, pdf, word_paragraph
from ragsnap.base.errors import InputError
from ragsnap.base.limits import MEBIBYTE
from ragsnap.engine.documents import reading, worker
from ragsnap.suite.suite import open_suite

SOUND = {"b.pdf": pdf([Text("Towels", 700)]), "c.docx": docx(word_paragraph("Caps"))}


def nested_pdf():
    """Ten forms in each form, nine deep."""
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        "<</Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] /Contents 4 0 R /Resources <</XObject <</X 5 0 R>>>>>>",
    ]
    for inner in range(5, 15):
        form = f"/Subtype /Form /BBox [0 0 9 9] /Resources <</XObject <</X {inner} 0 R>>>>"
        objects.append(f"<<{form} /Length 60>>\nstream\n{'/X Do ' * 10}\nendstream")
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


@pytest.fixture
def read(project, empty_cache, monkeypatch):
    own = worker.Worker()
    monkeypatch.setattr(reading, "_WORKER", own)
    project.settings('[corpus]\ninclude = ["**/*"]\n')
    yield lambda files: list(reading.read_corpus(open_suite(project.corpus(files).root, {})))
    own.stop()


@pytest.fixture
def started(monkeypatch):
    processes, start = [], worker._start
    monkeypatch.setattr(worker, "_start", lambda: processes.append(start()) or processes[-1])
    return processes


def test_a_worker_starts_only_for_a_binary_file_that_is_not_cached_and_serves_them_all(read, started):
    read({"a.md": "One", "a.html": "Two", "a.csv": "x,y", "a.rst": "Three"})
    assert not started
    read(SOUND | {"broken.pdf": b"%PDF"})
    assert len(started) == 1
    reading._WORKER.stop()
    assert not psutil.pid_exists(started[0].pid)
    read({"broken.pdf": SOUND["b.pdf"]})
    assert len(started) == 1


@pytest.mark.parametrize(
    ("name", "make"), [("a.pdf", nested_pdf), ("a.docx", lambda: docx("<w:p/>" * 4_000_000))], ids=["PDF", "Word"]
)
def test_a_file_past_the_memory_cap_is_passed_over_and_the_rest_is_read(read, monkeypatch, name, make):
    monkeypatch.setattr(worker, "MOST_MEMORY", 200 * MEBIBYTE)
    large, *others = read({name: make()} | SOUND)
    assert (large.doc_id, large.text) == (name, "")
    assert "200 MiB" in large.unreadable
    assert [each.text for each in others] == ["Towels", "Caps"]


def test_a_file_past_the_time_cap_stops_the_command_by_name(read, started, monkeypatch):
    monkeypatch.setattr(worker, "MOST_SECONDS", 0)
    with pytest.raises(InputError, match=r"slow\.pdf: .*0 seconds"):
        read({"slow.pdf": nested_pdf()})
    assert started[0].poll() is not None


def test_a_crash_costs_one_file_and_a_kill_from_outside_the_command(read, started):
    read(SOUND)
    os.kill(started[-1].pid, signal.SIGSEGV)
    *_, crashed, after = read({"d.pdf": pdf([Text("D", 700)]), "e.pdf": pdf([Text("Soap", 700)])})
    assert "crashed" in crashed.unreadable
    assert after.text == "Soap"
    os.kill(started[-1].pid, signal.SIGKILL)
    with pytest.raises(InputError, match=r"d\.pdf"):
        read({})
