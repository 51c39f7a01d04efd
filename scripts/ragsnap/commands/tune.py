"""tune: search for better settings."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.hints import command
from ragsnap.base.secrets import mask_known
from ragsnap.base.text import counted, quoted
from ragsnap.commands.refresh import live_session
from ragsnap.suite.cases.golden import EXTRACTED, Case, labelled, load_cases
from ragsnap.suite.reports import write_report
from ragsnap.suite.settings.loading import parse_assignments
from ragsnap.suite.settings.rules import HTTP, OWN
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.tune_wording import tuning_json, tuning_text, workload_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--try", dest="tried", action="append", default=[], metavar="KEY=A,B", help="values to sweep (repeatable)"
    )


def run(suite: Suite, args: Namespace) -> int:
    tried = _tried_values(args.tried)
    if suite.settings.source in OWN and not tried:
        example = f"lookup.{'request' if suite.settings.source == HTTP else 'options'}.name=1,2"
        raise InputError(
            f"A lookup of your own has no fusion that tune could sweep. Name what to try: "
            f"`{command('tune', TRY=example)}`."
        )
    cases = _fit_to_choose(load_cases(suite.golden))
    with live_session(suite, keeps_legs=True) as session:
        from ragsnap.tools.trials.tuning import Tuner

        tuner = Tuner(session, suite, cases, tried)
        if (workload := tuner.workload()) and (tried or workload.indexes):
            say(workload_text(workload))
        tuning = tuner.tune()
    write_report(suite, "tune.json", mask_known(tuning_json(tuning)))
    say(tuning_text(tuning))
    return PASSED


def _fit_to_choose(cases: list[Case]) -> list[Case]:
    with_labels = labelled(cases)
    kept = [case for case in with_labels if case.origin != EXTRACTED]
    if extracted := len(with_labels) - len(kept):
        say(f"Left out {counted(extracted, 'extracted case')}: a document's own words favour BM25.")
    if unlabelled := len(cases) - len(with_labels):
        say(f"Left out {counted(unlabelled, 'unlabelled case')}.")
    return kept


def _tried_values(assignments: Sequence[str]) -> dict[str, list[str]]:
    tried: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(
                f"{quoted(assignment)} names no values. Write key=a,b, such as corpus.chunk-tokens=128,256."
            )
        for value in _split_at_commas(values):
            [(name, text)] = parse_assignments([f"{key}={value}"]).items()
            tried.setdefault(name, []).append(text)
    return tried


def _split_at_commas(text: str) -> list[str]:
    """But not at those within quotes or brackets."""
    values, depth, quote, start = [], 0, "", 0
    for at, char in enumerate(text):
        if quote:
            quote = "" if char == quote and text[at - 1] != "\\" else quote
        elif char in "\"'" and (depth or not text[start:at].strip()):
            quote = char
        elif char == "," and not depth:
            values.append(text[start:at].strip())
            start = at + 1
        else:
            depth += (char in "[{") - (depth > 0 and char in "]}")
    return [*values, text[start:].strip()]
