"""The documents and watched files that the baseline was made from, as git has them."""

import ast
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.git import GitFile, find_repository
from ragsnap.engine.scratch import Replacements
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.corpus.digests import Digests, document_digests, id_and_digest
from ragsnap.suite.recording.lock import CODE, Lock
from ragsnap.suite.recording.watch import digest_of, watched_digests
from ragsnap.suite.settings.declarations import CORPUS_PATH, Settings
from ragsnap.suite.settings.rules import Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.changes import ADDED, EDITED, REMOVED, RENAMED, SETTING, WATCHED, InputChange, Undone
from ragsnap.tools.blame.old_settings import SELECTION, Provenance

# Where the baseline has only the whole corpus's fingerprint, so many commits are unpacked in search of it.
_MOST_WHOLE_COMMITS = 20


class _Stored(NamedTuple):
    """A document on disk: a file with its name below the corpus folder, or a line of a JSONL file."""

    digest: str
    name: str
    path: str
    line: str


class OldFiles:
    def __init__(self, suite: Suite, origin: Provenance, scratch: Path) -> None:
        """It has no changes until they are looked for."""
        self._suite, self._origin, self._scratch = suite, origin, scratch
        self._present: dict[str, _Stored] = {}
        self._old: dict[str, _Stored] = {}
        # Name -> the file with its old content, or None for one that did not exist.
        self._watched: dict[str, Path | None] = {}
        self._jsonl: tuple[Undone, Path] | None = None
        self._numbers = count()
        self.changes: list[InputChange] = []
        # The changed documents whose old text was not found, and the changed watched files that cannot be undone.
        self.unfound: list[str] = []
        self.kept_watched: list[str] = []
        # Whether the old documents are only assumed to be those of the baseline's commit.
        self.unproven = False
        # The old corpus, where a folder became a JSONL file or the other way round. That is undone as a whole.
        self.other_form: Path | None = None

    def find_documents(self, old: Settings) -> None:
        lock = self._origin.baseline.lock
        # What only the present settings choose is owed to those settings, not to the document.
        here = self._suite._replace(settings=self._suite.settings.with_values_of(old, SELECTION))
        if _has_fingerprint(here, lock):
            return
        digests = lock.documents if lock else {}
        old_path = here._replace(root=self._origin.root).path_to(old.corpus.path)
        versions = self._versions(here, [old_path, here.corpus], whole=not digests)
        nearest = next(versions, None)
        further = islice(versions, _MOST_WHOLE_COMMITS - 1 if lock and not digests else 0)
        exact = next((each for each in chain([nearest], further) if each and _has_fingerprint(each, lock)), None)
        nearest = exact or nearest
        if nearest and nearest.corpus.is_file() != here.corpus.is_file():
            self.changes.append(InputChange(SETTING, (CORPUS_PATH,)))
            self.other_form, self.unproven = nearest.corpus, not exact
            return
        self._present, self._old = _stored(here), _stored(nearest) if nearest else {}
        if exact or not digests:
            digests, self.unproven = _digests(self._old or self._present), not exact
        else:
            # No commit has just these documents, so each is looked for by its digest.
            wanted = dict(digests.items() - _digests(self._present).items())
            self._old = _matching(self._old, wanted)
            while len(self._old) < len(wanted) and (other := next(versions, None)):
                self._old = _matching(_stored(other), wanted) | self._old
        self._add_document_changes(digests)

    def _add_document_changes(self, digests: Digests) -> None:
        present, old = self._present, self._old
        found = document_changes(digests, _digests(present))
        # A file that keeps its docId may still take its scope or its title from where it lies.
        moved = [doc for doc in old if doc in present and old[doc].name != present[doc].name]
        for before, now in found.renamed.items():
            if present[now].name == now and _stays_inside(before):
                old.setdefault(before, present[now]._replace(name=before))
        changes = [
            *(InputChange(ADDED, (doc,)) for doc in found.added),
            *(InputChange(EDITED, (doc,)) for doc in {*found.edited, *moved} if doc in old),
            *(InputChange(REMOVED, (doc,)) for doc in found.removed if doc in old),
            *_renamings({before: now for before, now in found.renamed.items() if before in old}),
        ]
        self.changes += sorted(changes, key=lambda each: each.names)
        self.unfound = sorted({*found.edited, *found.removed, *found.renamed} - old.keys())

    def _versions(self, suite: Suite, paths: Sequence[Path], whole: bool) -> Iterator[Suite]:
        """The corpus as commits had it, the likeliest first. Unless each is to be `whole`, no file comes twice."""
        reports, seen = (self._origin.root / "reports").resolve(), set[GitFile]()
        include = suite.settings.corpus.include
        for path in dict.fromkeys(each.resolve() for each in paths):
            # It may lie in a repository of its own, or in none.
            repository = find_repository(next(folder for folder in (path, *path.parents) if folder.is_dir()))
            if repository is None:
                continue
            for commit in self._origin.nearby_commits(path, repository):
                target = self._new_path() / (path.name or "corpus")
                places = {}
                for file in repository.files(commit, path):
                    place = repository.top / file.name
                    is_document = place == path or corpus.is_readable(place.relative_to(path).as_posix(), include)
                    if is_document and (whole or file not in seen) and not place.is_relative_to(reports):
                        places[file] = target / place.relative_to(path)
                seen.update(places)
                for place, data in zip(places.values(), repository.contents(list(places)), strict=True):
                    if data is not None:
                        _write(place, data)
                if target.exists():
                    yield suite.with_values({CORPUS_PATH: str(target)})._replace(known={})

    def find_watched(self, own: Sequence[str], can_undo: bool) -> None:
        """`own` are the files of the lookup and the ingest. An edit to Python's comments or layout is no change."""
        lock = self._origin.baseline.lock
        before = lock.inputs.get(CODE, {}) if lock else {}
        now = watched_digests(self._suite, [*own, *before])
        for name in sorted(name for name in {*before, *now} if before.get(name) != now.get(name)):
            path = self._suite.root / name
            old = self._old_content(name, before.get(name))
            if old is not None and name in now and _means_the_same(name, old, path.read_bytes()):
                continue
            if can_undo and (old is not None or name not in before):
                self._watched[name] = None if old is None else _write(self._new_path() / path.name, old)
                self.changes.append(InputChange(WATCHED, (name,)))
            else:
                self.kept_watched.append(name)

    def _old_content(self, name: str, digest: str | None) -> bytes | None:
        """A file that was not watched then is taken from the baseline's commit."""
        path = (self._origin.root if digest else self._suite.root) / name
        for commit in self._origin.nearby_commits(path):
            data = self._origin.repository.read(commit, path)
            if digest is None or (data is not None and digest_of(data) == digest):
                return data
        return None

    def replacements(self, undone: Undone) -> Replacements:
        real, documents = self._suite.corpus.resolve(), frozenset(change for change in undone if change.documents)
        watched = (change.names[0] for change in undone if change.kind == WATCHED)
        files = {Path(os.path.realpath(self._suite.root / name)): self._watched[name] for name in watched}
        taken_out = {doc for change in documents for doc in change.new_ids}
        put_back = {doc: self._old[doc] for change in sorted(documents) for doc in change.old_ids}
        if not (documents and real.is_file()):
            files |= {real / self._present[doc].name: None for doc in taken_out}
            return files | {real / each.name: Path(each.path).absolute() for each in put_back.values()}
        if self._jsonl is None or self._jsonl[0] != documents:
            if self._jsonl:
                self._jsonl[1].unlink()
            kept = {doc: each for doc, each in self._present.items() if doc not in taken_out or doc in put_back}
            text = "".join(each.line.rstrip("\n") + "\n" for each in (kept | put_back).values())
            data = text.encode(self._suite.settings.corpus.encoding or "utf-8", "replace")
            self._jsonl = documents, _write(self._new_path() / real.name, data)
        return files | {real: self._jsonl[1]}

    def _new_path(self) -> Path:
        return self._scratch / str(next(self._numbers))


def with_true_selection(suite: Suite, old: Settings, lock: Lock | None) -> Settings:
    """The lock does not hold the settings that choose documents. Its ids show whether today's were in force then."""
    as_today = old.with_values_of(suite.settings, SELECTION)
    if suite.corpus.is_file() and old.corpus.path.lower().endswith((".jsonl", ".ndjson")):
        return as_today  # Its lines are compared as text, however they were encoded.
    if lock is None or as_today == old:
        return old

    def disagreement(settings: Settings) -> int:
        return len(document_digests(suite._replace(settings=settings)).keys() ^ lock.documents.keys())

    as_before = suite.settings.with_values_of(old, SELECTION)
    if _has_fingerprint(suite, lock) or (lock.documents and disagreement(suite.settings) < disagreement(as_before)):
        return as_today
    return old


def _renamings(renamed: Mapping[str, str]) -> Iterator[InputChange]:
    """The documents that went from one folder to another are one change."""
    moves: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for old, new in renamed.items():
        source, target = old.split("/"), new.split("/")
        while source and target and source[-1] == target[-1]:
            del source[-1], target[-1]
        moves.setdefault(("/".join(source), "/".join(target)), []).append((old, new))
    for folders, pairs in moves.items():
        names = tuple(f"{folder or '.'}/" for folder in folders) if len(pairs) > 1 else pairs[0]
        yield InputChange(RENAMED, names, pairs=tuple(pairs))


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return not path.is_absolute() and ".." not in path.parts and ":" not in name[:2]


def _has_fingerprint(suite: Suite, lock: Lock | None) -> bool:
    try:
        return bool(lock and lock.inputs.get(Stage.DOCUMENTS.value, {}).get("fingerprint") == corpus.fingerprint(suite))
    except InputError:
        return False


def _stored(suite: Suite) -> dict[str, _Stored]:
    """A commit may hold a corpus that cannot be read to its end. The present one is refused when it is seeded."""
    documents = {}
    with suppress(InputError):
        for content in corpus.contents(suite):
            if known := id_and_digest(content):
                line = content.text if content.kind == corpus.RECORD else ""
                documents[known[0]] = _Stored(known[1], content.name, content.path, line)
    return documents


def _digests(documents: Mapping[str, _Stored]) -> dict[str, str]:
    return {doc: each.digest for doc, each in documents.items()}


def _matching(documents: Mapping[str, _Stored], wanted: Digests) -> dict[str, _Stored]:
    return {doc: each for doc, each in documents.items() if wanted.get(doc) == each.digest}


def _means_the_same(name: str, old: bytes, new: bytes) -> bool:
    with suppress(SyntaxError, ValueError, RecursionError):
        if name.endswith(".py"):
            return ast.dump(ast.parse(old)) == ast.dump(ast.parse(new))
    return digest_of(old) == digest_of(new)


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
