"""compare and tune on a team's own pipeline: its noise, and its ingest."""

import random

import pytest

from local_pipeline import with_ingest
from support import blocks, case


def noisy(project, serve, repeats):
    """Each call misses one time in five. So many cases as are `broken` always miss."""
    chance = random.Random(repeats)

    def answer(request):
        is_broken = int(request.body["q"].split()[1]) < request.body["broken"]
        return blocks("z" if is_broken or chance.random() < 0.2 else "a")

    request = 'request = { q = "{query}", broken = 0 }\n[remote]\nconcurrency = 1\n'
    project.settings(f'[lookup]\nsource = "http"\nurl = "{serve(answer).url}"\nrepeats = {repeats}\n{request}')
    return project.cases(*map(case, range(10)))


@pytest.mark.parametrize("repeats", [1, 8])
def test_compare_names_only_the_case_that_really_moved(project, serve, repeats):
    run = noisy(project, serve, repeats).run("compare", "--set=lookup.request.idle=1").expect(0, "noise")
    assert "Lost by" not in run.out
    assert "Won by" not in run.out
    run = project.run("compare", "--set=lookup.request.broken=1").expect(0, "Lost by trial (1)", "  0: ")
    assert "Won by" not in run.out


def test_tune_advises_a_real_gain_and_none_that_is_noise(project, serve):
    noisy(project, serve, 8).run("tune", "--try=lookup.request.idle=1,2,3").expect(0)
    assert project.json("reports/tune.json")["advised"] == {}
    project.run("tune", "--set=lookup.request.broken=9", "--try=lookup.request.broken=0").expect(0)
    assert project.json("reports/tune.json")["advised"] == {"lookup.request.broken": 0}


def test_another_ingest_is_tried_in_a_scratch_copy(project):
    with_ingest(project).write("few/ops/tls.md", "certificate expires")
    trial = '--set=lookup.ingest=["{python}", "ingest.py", "few"]'
    project.spawn("compare", trial).expect(0, "1 against 4 of 4 cases passed")
    assert len(project.json("index/texts.json")) == 5
