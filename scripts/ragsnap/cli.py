"""The `ragsnap` command: parses flags, runs one verb, and turns errors into exit codes."""

import argparse
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from ragsnap import __version__
from ragsnap.base.console import complain, flush_streams, inform, prepare_streams, say, warn
from ragsnap.base.errors import BLOCKED, CANNOT_TELL, INTERRUPTED, BlockedError, InputError, suggestion
from ragsnap.base.hints import flag_for, set_invocation
from ragsnap.base.secrets import remember_in
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.settings.loading import idle_warnings, parse_assignments, split_assignments
from ragsnap.suite.suite import open_suite

# Verb -> its module in ragsnap.commands, and what it does. Only the module in use is imported.
VERBS = {
    "loop": ("loop", "Seed, snapshot, eval and diff."),
    "diff": ("diff", "The CI gate: compare with the baseline."),
    "review": ("review", "Walk through what needs a decision, one key each."),
    "baseline-update": ("baseline_update", "Print that diff, then accept it as the new baseline."),
    "ci": ("ci", "All that a pull request's job does, or with --refresh the main branch's."),
    "seed": ("seed", "Import the corpus into Milvus."),
    "snapshot": ("snapshot", "Record one fixture for each case."),
    "eval": ("evaluate", "Check the cases against the fixtures."),
    "why": ("why", "Explain one case."),
    "blame": ("blame", "Find which change caused each loss."),
    "report": ("report", "Write reports/report.html and reports/junit.xml."),
    "search": ("search", "Run one query, and show its passages and ranks."),
    "draft": ("draft", "Draft cases from the documents, and create the suite if need be."),
    "import": ("import_", "Bring in cases, queries or recorded results."),
    "judge": ("judge", "Grade hits and review drafts in a spreadsheet, and check the labels."),
    "relabel": ("relabel", "Move labels to where their documents went."),
    "strength": ("strength", "Try faults, to see whether the golden set would notice them."),
    "export": ("export", "Write TREC qrels and a run."),
    "compare": ("compare", "Try dense against hybrid, or other settings against the current ones."),
    "tune": ("tune", "Search for better settings."),
    "init": ("init", "Write the example suite and a Makefile into a folder."),
}
_OFFLINE = {"eval", "diff", "baseline-update", "why", "report", "export", "judge", "relabel", "review"}
# Standard output starts with it, so their progress goes to standard error.
_WITH_A_VERDICT = {"loop", "ci"}
_CREATING = {"init", "import", "draft"}
# Their --set values are the ones on trial, not the suite's.
_TRIALS = {"compare"}


def run(argv: Sequence[str] | None = None) -> NoReturn:
    """Runs one verb, and ends the process."""
    argv = sys.argv[1:] if argv is None else argv
    prepare_streams()
    if argv and argv[0] in _OFFLINE:
        gc.disable()  # These build many small objects and no cycles, so collecting only costs time.
    else:
        import signal

        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that what a command started is stopped.
    gc.set_threshold(200_000)  # Libraries make that many objects as they load, and all of them stay.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # numpy's idle threads would spin, and take up a core.
    code = main(argv)
    flush_streams()
    gc.freeze()  # Python would otherwise walk and free them all on its way out.
    # A thread may be stuck in a call to a frozen service. It would hold up a normal exit.
    if code in (BLOCKED, INTERRUPTED):
        os._exit(code)
    sys.exit(code)


def main(argv: Sequence[str]) -> int:
    try:
        return _dispatch(list(argv))
    except InputError as error:
        complain(str(error))
    except BlockedError as error:
        complain(f"Blocked: {error}")
        return BLOCKED
    except KeyboardInterrupt:
        complain("Interrupted.")
        return INTERRUPTED
    except OSError as error:
        complain(f"{error.filename or 'A file'}: {error.strerror or error}. Check it, then run the command again.")
    except Exception as error:
        import traceback

        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):  # It struck inside a library's import.
            return INTERRUPTED
        # Python's own exit code would be 1, which here means that retrieval got worse.
        complain(f"{traceback.format_exc()}This is a fault in ragsnap {__version__}. Please report it.")
    return CANNOT_TELL


def _dispatch(argv: list[str]) -> int:
    set_invocation(".")
    if not argv or argv[0] in ("-h", "--help", "help", "--version"):
        say(f"ragsnap {__version__}" if argv == ["--version"] else _usage())
        return 0
    verb, *flags = argv
    if verb not in VERBS:
        raise InputError(f"`{verb}` is not a verb.{suggestion(verb, VERBS)} `ragsnap --help` lists them.")
    command = importlib.import_module(f"ragsnap.commands.{VERBS[verb][0]}")
    if verb not in _OFFLINE:
        from ragsnap.engine import progress

        progress.listen(inform if verb in _WITH_A_VERDICT else say, warn)
    flags = _with_make_flags(flags)
    try:
        args = _parsed(_parser(verb, command), flags)
    except SystemExit as stop:
        return int(stop.code or 0)
    set_invocation(args.suite)
    remember_in([args.assignments, getattr(args, "tried", [])])
    args.typed = parse_assignments(args.assignments)
    chosen = {SEARCH_MODE: args.search_mode, KB_SCOPE: args.kb_scope}
    run_choices = {key: value for key, value in chosen.items() if value is not None}
    args.command_line = ["ragsnap", verb, *flags]
    root = Path(getattr(args, "folder", None) or args.suite).expanduser()
    typed = run_choices if verb in _TRIALS else args.typed | run_choices
    try:
        suite = open_suite(root, typed, must_exist=verb not in _CREATING)
        remember_in(suite.settings)
        if verb not in _TRIALS:
            for warning in idle_warnings(suite.settings):
                warn(warning)
        return int(command.run(suite, args))
    except BaseException as error:
        from ragsnap.commands.unfinished import withdraw_reports

        withdraw_reports(verb, root, str(error) or "The command was interrupted.", getattr(args, "json", False))
        raise


def _usage() -> str:
    verbs = "\n".join(f"  {verb:<17}{summary}" for verb, (_, summary) in VERBS.items())
    return f"usage: ragsnap VERB [flags]\n\n{verbs}\n\n`ragsnap VERB --help` lists a verb's flags."


def _parser(verb: str, command: ModuleType) -> argparse.ArgumentParser:
    # With no width, argparse imports shutil and three compression modules to ask the terminal.
    layout = partial(argparse.HelpFormatter, width=100)
    parser = argparse.ArgumentParser(
        f"ragsnap {verb}", description=VERBS[verb][1], formatter_class=layout, allow_abbrev=False
    )
    parser.add_argument("--suite", default=".", metavar="DIR", help="the suite's folder (default: the current one)")
    parser.add_argument("--search-mode", metavar="MODE", help="hybrid or dense")
    parser.add_argument("--kb-scope", metavar="SCOPE", help="search only this scope")
    parser.add_argument(
        "--set", dest="assignments", action="append", default=[], metavar="KEY=VALUE", help="any setting (repeatable)"
    )
    if hasattr(command, "add_flags"):
        command.add_flags(parser)
    return parser


def _parsed(parser: argparse.ArgumentParser, flags: list[str]) -> argparse.Namespace:
    """The manual writes Make's variables, so someone with only the command will type them too."""
    args, unknown = parser.parse_known_args(flags)
    if not unknown:
        return args
    known = re.findall(r"--[a-z-]+", parser.format_usage())
    name, is_variable, _ = unknown[0].partition("=")
    if is_variable and flag_for(name) in known:
        raise InputError(f"{name}= is for make. With `{parser.prog}`, write `{flag_for(name)}` before the value.")
    advice = suggestion(name, known) or f" `{parser.prog} --help` lists what it takes."
    raise InputError(f"`{parser.prog}` does not take `{name}`.{advice}")


def _with_make_flags(flags: list[str]) -> list[str]:
    """Make hands over WITH, TRY and ARGS as one word each, so that no shell ever reads them."""
    expanded = []
    for flag in flags:
        name, _, words = flag.partition("=")
        if name == "--make-with":
            expanded += [f"--set={assignment}" for assignment in split_assignments(words)]
        elif name == "--make-try":
            expanded += [f"--try={assignment}" for assignment in split_assignments(words)]
        elif name == "--make-args":
            import shlex

            try:
                expanded += shlex.split(words)
            except ValueError as error:
                raise InputError(f"ARGS cannot be split into words: {error}. Check its quotes.") from None
        else:
            expanded.append(flag)
    return expanded
