"""The documents that the baseline was made from, and a corpus with any of their changes undone."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.git import find_repository
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.corpus.digests import Digests, document_digests, id_and_digest
from ragsnap.suite.recording.lock import Lock
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.settings.rules import Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame import history
from ragsnap.tools.blame.findings import ADDED, EDITED, REMOVED, RENAMED, SETTING, Change, Undone
from ragsnap.tools.blame.history import Origin
from ragsnap.tools.blame.old_settings import SELECTION
from ragsnap.tools.blame.setting_changes import CORPUS_PATH

# A folder became a JSONL file, or the other way round. That can only be undone as a whole.
_OTHER_FORM = Change(SETTING, (CORPUS_PATH,))
_EVERY_FILE = {"corpus.include": ("**",), "corpus.exclude": ()}
# Where the baseline has only the whole corpus's fingerprint, so many commits are unpacked in search of it.
_MOST_WHOLE_COMMITS = 20


class _Piece(NamedTuple):
    """A document on disk: a file with its name below the corpus folder, or a line of a JSONL file."""

    digest: str
    name: str
    path: str
    line: str


_Pieces = dict[str, _Piece]


class OldDocuments:
    """This one has no changes to undo."""

    changes: Sequence[Change] = ()
    # The changed documents whose old text was not found.
    unfound: Sequence[str] = ()
    # Whether the old documents are only assumed to be those of the baseline's commit.
    unproven = False

    def without(self, undone: Undone, suite: Suite) -> Suite:
        return suite


class _OtherForm(OldDocuments):
    changes = (_OTHER_FORM,)

    def __init__(self, path: Path, unproven: bool) -> None:
        self._path, self.unproven = path, unproven

    def without(self, undone: Undone, suite: Suite) -> Suite:
        return suite.with_values({CORPUS_PATH: str(self._path)}) if _OTHER_FORM in undone else suite


class _ChangedDocuments(OldDocuments):
    def __init__(self, present: _Pieces, digests: Digests, old: _Pieces, scratch: Path, unproven: bool) -> None:
        """`digests` are the baseline's, and `old` has those of its documents that were found."""
        self._present, self._old, self._scratch, self.unproven = present, dict(old), scratch, unproven
        found = document_changes(digests, {doc: piece.digest for doc, piece in present.items()})
        for before, now in found.renamed.items():
            if present[now].name == now and _stays_inside(before):
                self._old.setdefault(before, present[now]._replace(name=before))
        # A file that keeps its docId may still take its scope or its title from where it lies.
        moved = [doc for doc, piece in old.items() if doc in present and piece.name != present[doc].name]
        changes = [
            *(Change(ADDED, (doc,)) for doc in found.added),
            *(Change(EDITED, (doc,)) for doc in {*found.edited, *moved} if doc in self._old),
            *(Change(REMOVED, (doc,)) for doc in found.removed if doc in self._old),
            *_renamings({before: now for before, now in found.renamed.items() if before in self._old}),
        ]
        self.changes = sorted(changes, key=lambda each: each.names)
        self.unfound = sorted({*found.edited, *found.removed, *found.renamed} - self._old.keys())
        self._laid_out: tuple[Undone, Path] | None = None
        self._count = 0

    def without(self, undone: Undone, suite: Suite) -> Suite:
        documents = frozenset(change for change in undone if change.kind != SETTING)
        if not documents:
            return suite
        if self._laid_out is None or self._laid_out[0] != documents:
            if self._laid_out:
                shutil.rmtree(self._laid_out[1].parent)
            self._laid_out = documents, self._lay_out(documents, suite)
        is_jsonl = suite.corpus.is_file()
        values = {CORPUS_PATH: str(self._laid_out[1])} | ({"corpus.encoding": ""} if is_jsonl else {})
        # What is learned of this corpus is of no use once it is gone.
        return suite.with_values(values)._replace(known=dict(suite.known))

    def _lay_out(self, undone: Undone, suite: Suite) -> Path:
        """Each has a path of its own, since a corpus is known by that."""
        self._count += 1
        folder = self._scratch / str(self._count)
        folder.mkdir(parents=True)
        taken_out = {doc for change in undone for doc in change.new_ids}
        put_back = {doc: self._old[doc] for change in undone for doc in change.old_ids}
        if suite.corpus.is_file():
            kept = {doc: piece for doc, piece in self._present.items() if doc not in taken_out or doc in put_back}
            lines = "".join(
                piece.line.rstrip("\n") + "\n" for piece in (kept | dict(sorted(put_back.items()))).values()
            )
            (folder / "corpus.jsonl").write_bytes(lines.encode())
            return folder / "corpus.jsonl"
        # The trial's own settings choose among these.
        files = corpus.listing(suite.with_values(_EVERY_FILE)).chosen
        for doc in taken_out:
            files.pop(self._present[doc].name, None)
        (folder / "corpus").mkdir()
        for name, path in (files | {piece.name: piece.path for piece in put_back.values()}).items():
            _link(path, folder / "corpus" / name)
        return folder / "corpus"


def _renamings(renamed: Mapping[str, str]) -> Iterator[Change]:
    """The documents that went from one folder to another are one change."""
    moves: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for old, new in renamed.items():
        source, target = old.split("/"), new.split("/")
        while source and target and source[-1] == target[-1]:
            del source[-1], target[-1]
        moves.setdefault(("/".join(source), "/".join(target)), []).append((old, new))
    for folders, pairs in moves.items():
        names = tuple(f"{folder or '.'}/" for folder in folders) if len(pairs) > 1 else pairs[0]
        yield Change(RENAMED, names, pairs=tuple(pairs))


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return not path.is_absolute() and ".." not in path.parts and ":" not in name[:2]


def _link(source: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.symlink(os.path.abspath(source), target)
    except FileExistsError:
        raise  # A copy would be written through that link, into the user's file.
    except OSError:  # Windows allows links only to some users.
        shutil.copyfile(source, target)


def with_true_selection(suite: Suite, old: Settings, lock: Lock | None) -> Settings:
    """The lock does not hold the settings that choose documents. Its ids show whether today's were in force then."""
    present = {key: suite.settings.value(key) for key in SELECTION}
    if suite.corpus.is_file() and _is_jsonl(old):
        return old.with_values(present)  # Its lines are compared as text, however they were encoded.
    if lock is None or all(old.value(key) == present[key] for key in SELECTION):
        return old
    if _has_fingerprint(suite, lock):
        return old.with_values(present)

    def disagreement(candidate: Suite) -> int:
        return len(document_digests(candidate).keys() ^ lock.documents.keys())

    before = suite.with_values({key: old.value(key) for key in SELECTION})
    return old.with_values(present) if lock.documents and disagreement(suite) < disagreement(before) else old


def old_documents(suite: Suite, old: Settings, lock: Lock | None, origin: Origin, scratch: Path) -> OldDocuments:
    # What only the present settings choose is owed to those settings, not to the document.
    here = suite.with_values({key: old.value(key) for key in SELECTION})
    if _has_fingerprint(here, lock):
        return OldDocuments()
    old_path = suite._replace(root=origin.root).path_to(old.corpus.path)
    versions = _Versions(here, [old_path, suite.corpus], origin, scratch / "old")
    digests = lock.documents if lock else {}
    nearest = exact = None
    for version in islice(versions.each(whole=True), 1 if digests or lock is None else _MOST_WHOLE_COMMITS):
        nearest = nearest or version
        if _has_fingerprint(version, lock):
            nearest = exact = version
            break
    if nearest and nearest.corpus.is_file() != suite.corpus.is_file():
        return _OtherForm(nearest.corpus, exact is None)
    present, found = _pieces(here), _pieces(nearest) if nearest else {}
    if exact or not digests:
        digests = {doc: piece.digest for doc, piece in (found or present).items()}
        return _ChangedDocuments(present, digests, found, scratch / "trial", exact is None)
    # No commit has just these documents, so each is looked for by its digest.
    wanted = {doc: digest for doc, digest in digests.items() if doc not in present or present[doc].digest != digest}
    matched, others = _matching(found, wanted), versions.each(whole=False)
    while len(matched) < len(wanted) and (other := next(others, None)):
        matched = _matching(_pieces(other), wanted) | matched
    return _ChangedDocuments(present, digests, matched, scratch / "trial", unproven=False)


class _Versions:
    """The corpus as commits had it, the likeliest first. It may lie in a repository of its own, or in none."""

    def __init__(self, suite: Suite, paths: Sequence[Path], origin: Origin, scratch: Path) -> None:
        self._suite = suite
        self._commits: list[tuple[history.Unpacker, str]] = []
        for number, path in enumerate(dict.fromkeys(each.resolve() for each in paths)):
            repository = find_repository(next(folder for folder in (path, *path.parents) if folder.is_dir()))
            if repository:
                anchor = origin.anchor if repository.top == origin.repository.top else None
                unpacker = history.Unpacker(repository, path, scratch / str(number), origin.root / "reports")
                self._commits += [(unpacker, each) for each in history.nearby_commits(repository, [path], anchor)]

    def each(self, whole: bool) -> Iterator[Suite]:
        for unpacker, commit in self._commits:
            if path := unpacker.unpack(commit, whole):
                yield self._suite.with_values({CORPUS_PATH: str(path)})._replace(known={})


def _is_jsonl(settings: Settings) -> bool:
    return settings.corpus.path.lower().endswith((".jsonl", ".ndjson"))


def _has_fingerprint(suite: Suite, lock: Lock | None) -> bool:
    try:
        return bool(lock and lock.inputs.get(Stage.DOCUMENTS.value, {}).get("fingerprint") == corpus.fingerprint(suite))
    except InputError:
        return False


def _pieces(suite: Suite) -> _Pieces:
    """A commit may hold a corpus that cannot be read to its end. The present one is refused when it is seeded."""
    pieces = {}
    try:
        for content in corpus.contents(suite):
            if known := id_and_digest(content):
                line = content.text if content.kind == corpus.RECORD else ""
                pieces[known[0]] = _Piece(known[1], content.name, content.path, line)
    except InputError:
        pass
    return pieces


def _matching(pieces: _Pieces, wanted: Mapping[str, str]) -> _Pieces:
    return {doc: piece for doc, piece in pieces.items() if wanted.get(doc) == piece.digest}
