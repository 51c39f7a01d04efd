"""The documents and other files that the baseline was made from, as git has them."""

import ast
import mimetypes
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from ragsnap.base.errors import InputError
from ragsnap.base.git import STAGED, GitFile, find_repository
from ragsnap.base.value_changes import value_changes
from ragsnap.engine.scratch import Page, Replacements, pages_of, replacing
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.recording.lock import CODE, Lock
from ragsnap.suite.recording.watch import digest_of, other_changed_files, watched_digests
from ragsnap.suite.settings.declarations import CORPUS_PATH, Settings
from ragsnap.suite.settings.rules import Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.changes import ADDED, EDITED, REMOVED, RENAMED, SETTING, WATCHED, InputChange, Undone
from ragsnap.tools.blame.old_settings import SELECTION, Provenance

# Where the baseline has only the whole corpus's fingerprint, so many commits are unpacked in search of it.
_MOST_WHOLE_COMMITS = 20


class OldFiles:
    def __init__(self, suite: Suite, origin: Provenance, scratch: Path) -> None:
        """It has no changes until they are looked for."""
        self._suite, self._origin, self._scratch = suite, origin, scratch
        self._lock = origin.baseline.lock or Lock({}, {})
        self._present: dict[str, Page] = {}
        self._old: dict[str, Page] = {}
        # Name -> its old content, or None for a file that did not exist.
        self._contents: dict[str, bytes | None] = {}
        self.changes: list[InputChange] = []
        # The changed documents whose old text was not found, and the other changed files that cannot be undone.
        self.unfound: list[str] = []
        self.kept: list[InputChange] = []
        # The old corpus, where a folder became a JSONL file or the other way round. That is undone as a whole.
        self.other_form: Path | None = None

    def find_documents(self, old: Settings) -> None:
        # What only the present settings choose is owed to those settings, not to the document.
        here, lock = self._suite._replace(settings=self._suite.settings.with_values_of(old, SELECTION)), self._lock
        if has_fingerprint(here, lock):
            return
        versions = self._versions(here, [here._replace(root=self._origin.root).path_to(old.corpus.path), here.corpus])
        nearest = next(versions, None)
        if nearest and not lock.documents:
            further = islice(chain([nearest], versions), _MOST_WHOLE_COMMITS)
            nearest = next((each for each in further if has_fingerprint(each, lock)), nearest)
        if nearest and nearest.corpus.is_file() != here.corpus.is_file():
            self.changes.append(InputChange(SETTING, (CORPUS_PATH,)))
            self.other_form = nearest.corpus
            return
        self._present, pages = pages_of(here), _pages(nearest)
        digests = lock.documents or _digests(pages or self._present)
        wanted = {doc for doc, _ in digests.items() - _digests(self._present).items()}
        while True:  # No commit need have just these documents, so each is looked for by its digest.
            self._old = {doc: page for doc, page in pages.items() if digests.get(doc) == page.digest} | self._old
            if wanted <= self._old.keys() or not (other := next(versions, None)):
                break
            pages = _pages(other)
        self._add_document_changes(digests)

    def _add_document_changes(self, digests: Mapping[str, str]) -> None:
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

    def _versions(self, suite: Suite, paths: Sequence[Path]) -> Iterator[Suite]:
        """The corpus as commits had it, the likeliest first. Where pages are sought by digest, no file comes twice."""
        reports, seen = (self._origin.root / "reports").resolve(), set[GitFile]()
        for path in dict.fromkeys(each.resolve() for each in paths):
            # It may lie in a repository of its own, or in none.
            repository = find_repository(next(folder for folder in (path, *path.parents) if folder.is_dir()))
            if repository is None:
                continue
            for commit in self._origin.nearby_commits(path, repository):
                target = Path(mkdtemp(dir=self._scratch), path.name or "corpus")
                files = [file for file in repository.files(commit, path) if file not in seen and _may_be_text(file)]
                seen.update(files if self._lock.documents else ())
                for file, data in zip(files, repository.contents(files), strict=True):
                    if data is not None and not (repository.top / file.name).is_relative_to(reports):
                        place = target / (repository.top / file.name).relative_to(path)
                        place.parent.mkdir(parents=True, exist_ok=True)
                        place.write_bytes(data)
                if target.exists():
                    yield suite.with_values({CORPUS_PATH: str(target)})._replace(known={})

    def find_code(self, own: Sequence[str], can_undo: bool) -> None:
        """`own` are the files of the lookup and the ingest. A team's pipeline may read any other tracked file too."""
        suite, (_, repository, commit, root, _) = self._suite, self._origin
        before = self._lock.inputs.get(CODE, {})
        now = watched_digests(suite, [*own, *before])
        names = {name for name in {*before, *now} if before.get(name) != now.get(name)}
        if commit and root.resolve() == suite.root.resolve():
            names |= set(other_changed_files(suite, repository, commit.id)).difference(before)
        for name in sorted(name for name in names if not (suite.root / name).is_dir()):
            old, path = self._old_content(name, before.get(name)), suite.root / name
            new = path.read_bytes() if path.exists() else None
            if old is not None and new is not None and _means_the_same(name, old, new):
                continue
            change = InputChange(WATCHED, (name,), detail=value_changes(name, old or b"", new or b""))
            if can_undo and (old is not None or name not in before):
                self._contents[name] = old
                self.changes.append(change)
            else:
                self.kept.append(change)

    def _old_content(self, name: str, digest: str | None) -> bytes | None:
        """A file that was not watched then is taken from the baseline's commit."""
        _, repository, commit, root, _ = self._origin
        if digest is None:
            return repository.read(commit.id if commit else STAGED, self._suite.root / name)
        versions = (repository.read(each, root / name) for each in self._origin.nearby_commits(root / name))
        return next((data for data in versions if data is not None and digest_of(data) == digest), None)

    def replacements(self, undone: Undone) -> Replacements:
        pages: dict[str, Page | None] = {doc: None for change in undone for doc in change.new_ids}
        pages |= {doc: self._old[doc] for change in sorted(undone) for doc in change.old_ids}
        names = (change.names[0] for change in undone if change.kind == WATCHED)
        files = {(self._suite.root / name).resolve(): self._contents[name] for name in names}
        return {**files, **replacing(self._suite, self._present, pages)}


def has_fingerprint(suite: Suite, lock: Lock | None) -> bool:
    try:
        return bool(lock and lock.inputs.get(Stage.DOCUMENTS.value, {}).get("fingerprint") == corpus.fingerprint(suite))
    except InputError:
        return False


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


def _may_be_text(file: GitFile) -> bool:
    """A page may include a file that is no document itself."""
    return not (mimetypes.guess_type(file.name)[0] or "").startswith(("image/", "audio/", "video/", "font/"))


def _pages(suite: Suite | None) -> dict[str, Page]:
    with suppress(InputError):  # A commit may hold a corpus that cannot be read.
        return pages_of(suite) if suite else {}
    return {}


def _digests(pages: Mapping[str, Page]) -> dict[str, str]:
    return {doc: page.digest for doc, page in pages.items()}


def _means_the_same(name: str, old: bytes, new: bytes) -> bool:
    """An edit to Python's comments or layout is no change."""
    with suppress(SyntaxError, ValueError, RecursionError):
        if name.endswith(".py"):
            return ast.dump(ast.parse(old)) == ast.dump(ast.parse(new))
    return digest_of(old) == digest_of(new)
