"""tune: search for better fusion settings."""

from argparse import Namespace

from ragsnap.commands.refresh import needing_extra
from ragsnap.core.atomic import write_text
from ragsnap.core.cases import load_cases
from ragsnap.core.console import say
from ragsnap.core.errors import PASSED, InputError
from ragsnap.core.suite import Suite
from ragsnap.render.trials import tuning_json, tuning_text


def run(suite: Suite, args: Namespace) -> int:
    if suite.settings["lookup.source"] != "milvus":
        raise InputError(
            'tune needs both legs, which only lookup.source = "milvus" gives. Use `make compare WITH=...`.'
        )
    cases = load_cases(suite.golden)
    with needing_extra(suite):
        from ragsnap.live.tuning import tune

        tuning = tune(suite, cases)
    write_text(suite.reports / "tune.json", tuning_json(tuning), durable=False)
    say(tuning_text(tuning))
    return PASSED
