"""Jobs that share one server, which is Milvus Lite's own in a process on loopback."""

import shutil
import signal
import subprocess
import sys
import time

import pytest

from ragsnap.engine.session import Session
from ragsnap.engine.store.connection import connect
from ragsnap.engine.store.job import own_collection
from ragsnap.engine.store.own_collection import OwnCollection
from ragsnap.suite.suite import open_suite
from support import HANDBOOK, ROOT, Project, process

# It seeds, waits for a line, and records.
JOB = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from ragsnap import cli
from ragsnap.engine.store.job import own_collection
from ragsnap.suite.suite import open_suite

with own_collection(open_suite(Path(sys.argv[2]), {})) as suite:
    flags = ["--suite", sys.argv[2], f"--set=milvus.collection={suite.settings.milvus.collection}"]
    assert cli.main(["seed", *flags]) == 0
    print("waiting", flush=True)
    input()
    sys.exit(cli.main(["loop", *flags]))
"""


def collections(project):
    with connect(open_suite(project.root, {})) as milvus:
        return {name: OwnCollection(milvus, name).mark() for name in milvus.call("list_collections")}


def test_jobs_at_once_record_their_own_pages_and_leave_only_the_teams_collection(handbook, lite_server, tmp_path):
    handbook.run("loop", "--set=remote.retries=9").expect(0)
    teams, lock = collections(handbook), handbook.text("fixtures/snapshot.lock")
    same, edited, cancelled = (Project(shutil.copytree(handbook.root, tmp_path / name)) for name in "abc")
    edited.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"].replace("lapsed", "ended")})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", JOB, ROOT / "scripts"]
    jobs = [subprocess.Popen([*command, each.root], **pipes) for each in (same, edited, cancelled)]
    try:
        assert all("waiting\n" in job.stdout for job in jobs)
        assert len(collections(handbook)) == 4
        jobs[2].send_signal(signal.SIGTERM)
        for job in jobs[:2]:
            print(file=job.stdin, flush=True)
        assert [job.wait(120) for job in jobs] == [0, 0, -signal.SIGINT]
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
    assert collections(handbook) == teams
    assert (same.text("fixtures/snapshot.lock"), same.stored()) == (lock, handbook.stored())
    assert "ended" in edited.blocks("tls")[0]["content"]
    assert not any(b"__job" in data for data in edited.stored("fixtures/*", "reports/*").values())


def test_a_job_that_fails_drops_its_own_and_what_a_killed_one_left_long_ago(handbook, strict):
    suite, running = open_suite(handbook.root, {}), f"ragsnap__job_{int(time.time()) - 3600}_0123abcd"
    with connect(suite) as milvus:
        for name in (running, "ragsnap__job_1700000000_0123abcd__building_0123abc"):
            OwnCollection(milvus, name).create(2)
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(ZeroDivisionError), own_collection(suite) as own, Session() as session:
        session.seed(own)
        with connect(suite) as milvus:
            OwnCollection(milvus, f"{own.settings.milvus.collection}__previous").create(2)
        raise ZeroDivisionError
    assert list(collections(handbook)) == [running]
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_server_that_is_gone_at_the_end_hides_nothing(handbook, strict):
    with pytest.raises(ZeroDivisionError), own_collection(open_suite(handbook.root, {"remote.retries": "0"})):
        strict.refusal = lambda method, request: "service unavailable"
        raise ZeroDivisionError


UNCHANGED = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from ragsnap.engine.store.job import own_collection
from ragsnap.suite.suite import open_suite

for typed in ({}, {"milvus.uri": "http://127.0.0.1:1", "milvus.read-only": "true"}):
    suite = open_suite(Path(sys.argv[2]), typed)
    with own_collection(suite) as same:
        assert same is suite
assert "pymilvus" not in sys.modules
"""


def test_a_suite_that_seeds_no_server_stays_as_it_is(project):
    process(sys.executable, "-c", UNCHANGED, ROOT / "scripts", project.root).expect(0)
