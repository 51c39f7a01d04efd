"""The search alone, on made-up worlds in which the true causes are known."""

import math
import random

import pytest

from ragsnap.base.errors import InputError
from ragsnap.gate.accepting import as_baseline
from ragsnap.gate.judge import judge
from ragsnap.gate.reference import resolve
from ragsnap.gate.run import result_of, run_of, scorer_for
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.settings.declarations import Settings
from ragsnap.tools.blame.changes import EDITED, SETTING, InputChange
from ragsnap.tools.blame.losses import Loss, Need
from ragsnap.tools.blame.search import Search, Trials

CASE = Case("q", "query", {"answer": 1}, window=1)


def finding(*docs):
    """What the judge says of one try, where the answer used to come first."""
    results = [
        result_of(CASE, Blocks(each, ["text"] * len(each)), scorer_for(Settings())) for each in (["answer"], docs)
    ]
    before, now = (run_of(Settings(), [result], None) for result in results)
    return [judge(resolve(as_baseline(before), now), now).changes["q"]]


GOOD, BAD = finding("answer"), finding()


def changes(settings, documents):
    return [InputChange(SETTING, (f"s{at}",)) for at in range(settings)] + [
        InputChange(EDITED, (f"d{at}",)) for at in range(documents)
    ]


def explain(all_changes, is_restored, most_trials=1000, now=BAD):
    trials = Trials(lambda undone, cases: {"q": GOOD if is_restored(undone) else now}, [CASE], {"q": now})
    search = Search(trials, all_changes, most_trials)
    search.undo_everything()
    [loss] = search.explain([Loss(now[0], ())])
    return loss, trials


@pytest.mark.parametrize("culprits", [1, 2, 3])
def test_exactly_the_harmful_changes_are_named_in_few_trials(culprits):
    for seed in range(200):
        chance = random.Random(seed)
        settings, documents = chance.randrange(4), chance.randrange(3, 300)
        world = changes(settings, documents)
        harmful = set(chance.sample(world[: settings + 3] if seed % 2 else world, culprits))
        loss, trials = explain(world, harmful.issubset)
        assert set(loss.causes) == harmful, seed
        assert loss.need is (Need.ANY if culprits == 1 else Need.ALL)
        assert len(trials) <= 7 + 2 * settings + 3 * culprits * math.log2(documents), seed


def test_whatever_is_named_was_seen_to_restore_the_case_however_changes_interact():
    for seed in range(300):
        world = changes(2, 6)

        def is_restored(undone, seed=seed, world=world):
            return len(undone) == len(world) or (
                bool(undone) and random.Random(f"{seed}{sorted(undone)}").random() < 0.2
            )

        loss, _ = explain(world, is_restored)
        sets = [{cause} for cause in loss.causes] if loss.need is Need.ANY else [set(loss.causes)]
        assert loss.causes, seed
        assert all(map(is_restored, sets)), seed


def test_a_document_that_overtook_the_answer_is_tried_first():
    world = changes(0, 1000)
    loss, trials = explain(world, {world[700]}.issubset, now=finding("d700", "answer"))
    assert (loss.causes, len(trials)) == ([world[700]], 3)


def test_out_of_trials_it_names_a_wider_set_and_says_so():
    world = changes(0, 64)
    loss, trials = explain(world, {world[5]}.issubset, most_trials=4)
    assert (loss.need, loss.causes, len(trials)) == (Need.AT_MOST, world[:16], 4)


def test_a_setting_that_no_longer_runs_does_not_hide_the_other_causes():
    world = changes(3, 0)

    def is_restored(undone):
        if world[0] in undone:
            raise InputError("gone")
        return undone >= set(world[1:])

    loss, trials = explain(world, is_restored)
    assert loss.causes == world[1:]
    assert trials.failures[frozenset(world[:1])] == "gone"
