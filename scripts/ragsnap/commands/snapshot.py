"""snapshot: record one fixture for each case, or prove that the committed ones are what it records."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ragsnap.base.console import complain, say, warn
from ragsnap.base.errors import PASSED, BlockedError, InputError, ReachedError, bullets
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.commands.flags import add_verbose_flag
from ragsnap.commands.refresh import live_session, refreshing
from ragsnap.render.findings import difference_lines, noisier_text
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.recording.fixture_writer import Written
from ragsnap.suite.recording.lock import CODE, INDEX, previous_lock, read_lock
from ragsnap.suite.recording.sketches import Sketches
from ragsnap.suite.recording.staleness import lock_differences, staleness
from ragsnap.suite.settings.rules import Stage
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.engine.recording import Recorder

_CHANGES_SHOWN = 10
_EDITED = {Stage.DOCUMENTS.value: "documents", CODE: "watched files"}


def add_flags(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--check", action="store_true", help="write nothing, and name each fixture that differs")
    either.add_argument("--rewrite", action="store_true", help="also write fixtures in which only scores moved")
    either.add_argument("--resume", action="store_true", help="go on with a recording that was cut short")
    add_verbose_flag(parser)


def run(suite: Suite, args: Namespace) -> int:
    cases = load_cases(suite.golden)
    if not args.check:
        with refreshing(suite, args):
            say("\n".join(record(suite, cases, rewrite=args.rewrite, resume=args.resume, verbose=args.verbose)))
        return PASSED
    # A check that is blocked leaves no record, which would excuse the very fixtures that it doubts.
    if problems := disproofs(suite, cases):
        raise InputError(
            "\n".join([*problems, f"Nothing was written. Run `{command('snapshot')}`, and commit the result."])
        )
    say(f"Checked {counted(len(cases), 'fixture')}: each is what a snapshot records now. Nothing was written.")
    return PASSED


def record(
    suite: Suite,
    cases: list[Case],
    seeding: bool = False,
    rewrite: bool = False,
    resume: bool = False,
    proved_sketches: Sketches | None = None,
    verbose: bool = False,
) -> Iterator[str]:
    """Gives a line that sums it up, and then, only if they are read, lines on what changed.

    With `proved_sketches`, it trusts no other sketch, and no earlier ingest.
    """
    with live_session(suite, rebuild=proved_sketches is not None) as session:
        from ragsnap.engine.recording import Purpose, Recorder

        if seeding and suite.corpus.exists():
            document_digests(suite)  # One reading then serves the seed and the lock alike.
        if seeding:
            session.seed(suite)
        purpose = Purpose.REWRITE if rewrite else Purpose.RECORD
        recorder = Recorder(
            suite, cases, session, previous_lock(suite.lock), purpose, {} if rewrite else proved_sketches
        )
        with _offering_resume(recorder):
            recorder.ask(resume)
            written = recorder.finish()
    suite.blocked_record.unlink(missing_ok=True)
    if recorder.unsteady:
        warn(_unsteady_text(recorder))
    changed = recorder.changed_parts or set()
    edited = " and ".join(name for part, name in _EDITED.items() if part in changed)
    if edited and written.unchanged and not (written.changed or INDEX in changed or suite.settings.can_rebuild):
        warn(
            f"{edited.capitalize()} changed, and no result did. Was the index rebuilt? If not, these fixtures are of "
            "the old one. Set lookup.ingest, and ragsnap rebuilds it when that is due."
        )
    return _summary(suite, recorder, written, verbose)


def disproofs(suite: Suite, cases: list[Case]) -> list[str]:
    """How the committed fixtures and lock differ from a recording made now, in a paragraph each."""
    lock = read_lock(suite.lock)
    if lock is None:
        return [f"{shown(suite.lock)} is missing, so stale fixtures would go unnoticed."]
    with live_session(suite) as session:
        from ragsnap.engine.recording import Purpose, Recorder

        recorder = Recorder(suite, cases, session, lock, Purpose.CHECK, proved_sketches={})
        recorder.ask()
        tried = recorder.finish()
    differing = [recorder.change_line(old, new) for old, new in tried.changed]
    differing += [f"{printable(case_id)}: its fixture is missing or cannot be read" for case_id in tried.added]
    differing += [f"{printable(name)}: belongs to no case" for name in tried.removed]
    problems = []
    if differing:
        problems += difference_lines([each for each in lock_differences(lock, recorder.lock) if each.part == INDEX])
        count = counted(len(differing), "committed fixture differs", "committed fixtures differ")
        problems.append(f"{count} from what is recorded now:\n{bullets(differing, len(differing))}")
    if recorder.unsteady:
        problems.append(_unsteady_text(recorder))
    if forged := [doc for doc, kept in lock.sketches.items() if _differs(kept, recorder.lock.sketches.get(doc))]:
        problems.append(f"The lock's sketch differs from what is recorded now, for {listed(forged)}.")
    if recorder.understated:
        problems.append(f"Against fixtures/snapshot.lock, {noisier_text(recorder.understated)}.")
    if stale := staleness(suite, lock, cases):
        problems.append(f"The suite no longer matches fixtures/snapshot.lock:\n{bullets(difference_lines(stale))}")
    return problems


def _differs(kept: Any, now: Any) -> bool:
    """The words that cases expect of a page may be edited with no new snapshot."""
    return bool(now and kept.get("sections") != now["sections"])


@contextmanager
def _offering_resume(recorder: "Recorder") -> Iterator[None]:
    try:
        yield
    except (BlockedError, InputError, KeyboardInterrupt) as error:
        if recorder.log and recorder.log.count:
            kept = counted(recorder.log.count, "reply is", "replies are")
            offer = f"{kept} kept. To go on from there, run `{command('snapshot', '--resume')}` with the same settings."
            if isinstance(error, KeyboardInterrupt):
                complain(offer)
            elif isinstance(error, BlockedError):
                raise ReachedError(f"{error}\n{offer}") from None
            else:
                error.args = (f"{error}\n{offer}",)
        raise


def _summary(suite: Suite, recorder: "Recorder", written: Written, verbose: bool) -> Iterator[str]:
    retrieval = suite.settings.retrieval
    total = len(written.added) + len(written.changed) + written.unchanged
    scope = f", scope {quoted(retrieval.kb_scope)}" if retrieval.kb_scope else ""
    yield (
        f"Recorded {counted(total, 'fixture')} ({retrieval.mode}{scope}): "
        f"{len(written.added):,} new, {len(written.changed):,} changed, {written.unchanged:,} unchanged."
    )
    described = len(written.changed) if verbose else _CHANGES_SHOWN
    for old, new in written.changed[:described]:
        yield "  " + recorder.change_line(old, new)
    if rest := written.changed[described:]:
        yield f"  also: {listed([new['caseId'] for _, new in rest], 10)}"
    if written.removed:
        yield f"Removed the fixtures of deleted cases: {listed(written.removed, 1000)}"
    if seconds := sorted(recorder.seconds):
        median, slow = (1000 * seconds[math.ceil(share * len(seconds)) - 1] for share in (0.5, 0.95))
        yield f"{counted(len(seconds), 'call')}: median {median:,.1f} ms, 95th percentile {slow:,.1f} ms."


def _unsteady_text(recorder: "Recorder") -> str:
    return (
        f"The source is noisy: no input changed, yet {listed(recorder.unsteady)} moved, and then answered otherwise "
        "when asked again. Set lookup.repeats = 8, so that the gate can tell noise from a loss."
    )
