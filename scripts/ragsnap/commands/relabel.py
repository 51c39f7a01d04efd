"""relabel: move labels to where their documents went."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError, suggestion
from ragsnap.base.git import GitError, Repository
from ragsnap.base.text import composed, normalize, quoted
from ragsnap.gate.diff.renames import renames_since
from ragsnap.gate.diff.weakening import case_edits
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import Digests, document_digests
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.relabel_wording import relabel_text
from ragsnap.tools.labels.relabelling import Relabeller, proven_renames


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the moves, and write nothing")
    parser.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="move a label whose document was also edited (repeatable)",
    )


def run(suite: Suite, args: Namespace) -> int:
    now = document_digests(suite)
    baselines = [side for side in (load_sides(suite) or ())[:2] if side]
    locks = [*(baseline.lock for baseline in baselines), previous_lock(suite.lock)]
    known = next((lock.documents for lock in locks if lock and lock.documents), {})
    with editing(suite.golden) as golden:
        before = list(golden.cases.values())
        texts = {
            doc.doc_id: normalize(f"{doc.title} {doc.text}")
            for doc in documents(suite, plain_yaml)
            if not doc.is_unread
        }
        relabeller = Relabeller(now, texts, partial(_old_text, suite, before))
        after = list(before)
        for old, targets in _parsed_maps(args.map, before, now).items():
            after = relabeller.mapped(after, old, targets)
        after = list(map(proven_renames(locks, now).of_case, after))
        edited = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
        if edited and not args.dry_run:
            for _, case in edited:
                golden.put(case)
            golden.save()
    proposals = relabeller.proposals(after, (doc for doc, digest in now.items() if known.get(doc) != digest))
    weakened = _weakened(baselines[0], [case for _, case in edited], now) if baselines else []
    say(relabel_text(edited, weakened, proposals, args.dry_run))
    return PASSED


def _parsed_maps(maps: Sequence[str], cases: Sequence[Case], ids: Collection[str]) -> dict[str, list[str]]:
    labels = {doc for case in cases for doc in case.grades}
    parsed: dict[str, list[str]] = {}
    for text in map(composed, maps):
        # An id may have an equals sign of its own.
        splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        if not splits:
            raise InputError(f"--map {quoted(text)} is not a pair. Write old=new, with two document ids.")
        old, new = next((pair for pair in splits if pair[0] in labels), splits[0])
        if old not in labels:
            raise InputError(
                f"--map: no case has the label {quoted(old)}, so nothing was written.{suggestion(old, labels)}"
            )
        if new not in ids:
            raise InputError(
                f"--map: the corpus has no document {quoted(new)}, so nothing was written.{suggestion(new, ids)}"
            )
        parsed.setdefault(old, []).append(new)
    return parsed


def _old_text(suite: Suite, cases: Sequence[Case], doc: str) -> str:
    """A document as git last had it, or else the passages of it that are still recorded."""
    path = suite.corpus / doc
    with suppress(GitError):
        repository = Repository(suite.root)
        for commit in repository.history(path, 3):
            if data := repository.read(commit.id, path):
                return data.decode(errors="replace")
    tree, passages = FixtureTree(suite, cases), []
    for case in (case for case in cases if doc in case.grades):
        with suppress(InputError):
            passages += [text for other, text in zip(*tree.load(case.case_id).blocks, strict=True) if other == doc]
    return "\n".join(dict.fromkeys(passages))


def _weakened(baseline: Baseline, cases: Sequence[Case], now: Digests) -> list[str]:
    entries = renames_since(baseline.lock, now).of_baseline(baseline).entries
    return [
        case.case_id for case in cases if case.case_id in entries and any(case_edits(entries[case.case_id].case, case))
    ]
