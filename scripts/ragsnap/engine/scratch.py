"""Scratch copies, in which another commit, other documents or other code can be run apart from the real ones."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.git import find_repository
from ragsnap.base.text import composed
from ragsnap.engine.progress import warn
from ragsnap.engine.sources.ingest import STAMP
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.digests import id_and_digest
from ragsnap.suite.recording.watch import own_files, watched_digests
from ragsnap.suite.settings.declarations import CORPUS_PATH
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite

Value = TypeVar("Value")
# A file's resolved path -> what it holds instead, or None to leave it out.
Replacements = Mapping[Path, bytes | None]
_PACKAGE = Path(__file__).resolve().parents[1]
_LAST_LINES = 20
_CHILD = "import sys; sys.path.append(sys.argv[1]); from ragsnap.engine.scratch import serve; serve(sys.argv[2])"


class Page(NamedTuple):
    """A file with its name below the corpus folder, or a line of a JSONL file."""

    digest: str
    name: str
    text: str
    # The file to copy. With none, the text is written.
    path: str = ""


def pages_of(suite: Suite) -> dict[str, Page]:
    """By id. Where ragsnap reads a Markdown page, it has in its text what it includes from other files."""
    pages = {}
    for content in corpus.contents(suite):
        is_expanded = suite.settings.source == SEEDED and content.kind in corpus.MARKDOWN_KINDS and not content.unclear
        if known := id_and_digest(content):
            path = "" if is_expanded or content.kind == corpus.RECORD else content.path
            pages[known[0]] = Page(known[1], content.name, content.text, path)
    return pages


def replacing(suite: Suite, present: Mapping[str, Page], pages: Mapping[str, Page | None]) -> Replacements:
    """What gives the corpus these `pages`, by their ids. None takes one out."""
    real, encoding = suite.corpus.resolve(), suite.settings.corpus.encoding or "utf-8"
    if pages and real.is_file():
        lines = (page.text.rstrip("\n") + "\n" for page in {**present, **pages}.values() if page)
        return {real: "".join(lines).encode(encoding, "replace")}
    files: dict[Path, bytes | None] = {real / present[doc].name: None for doc in pages if doc in present}
    for _, name, text, path in filter(None, pages.values()):
        files[real / name] = Path(path).read_bytes() if path else text.encode(encoding, "replace")
    return files


class Scratch:
    """A temporary folder with the files of the latest variant."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._holds: object = None
        self._checkout: CheckoutCopy | None = None
        # What was learned of the corpus here, which is of no use once that is gone.
        self._known: dict[Hashable, Any] = {}

    def with_documents(self, suite: Suite, replacements: Replacements) -> Suite:
        """The suite with its corpus laid out here, as links."""
        real = suite.corpus.resolve()
        if not self._folder or self._holds != replacements:
            self._folder = self._renewed(replacements)
            self._known = dict(suite.known)
            if real.is_dir():
                (self._folder / real.name).mkdir()
            for path, source in (_corpus_files(suite, every=True) | dict(replacements)).items():
                _put(source, self._folder / real.name / path.relative_to(real), _link)
        return suite.with_values({CORPUS_PATH: str(self._folder / real.name)})._replace(known=self._known)

    def checkout(self, suite: Suite, replacements: Replacements) -> "CheckoutCopy":
        contents = replacements, suite.corpus, suite.settings.lookup.ingest
        if not self._checkout or self._holds != contents:
            self._folder = self._renewed(contents)
            self._checkout = CheckoutCopy(suite, replacements, self._folder)
        return self._checkout

    def _renewed(self, contents: object) -> Path:
        """Each has a path of its own, since a corpus is known by that."""
        self.clear()
        self._holds = contents
        return Path(tempfile.mkdtemp(prefix="ragsnap-scratch-")).resolve()

    def clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder = self._checkout = None


class Checkout:
    """Another state of the checkout in a scratch folder, where code can be run apart from the real one."""

    def __init__(self, suite: Suite, folder: Path) -> None:
        self._suite, self._folder, self._root = suite, folder, suite.root.resolve()
        self.repository = find_repository(self._root)
        self._top = self.repository.top if self.repository else self._root

    def place(self, path: Path) -> Path:
        """The whole path is kept, so that one which leads out of the checkout, as to a corpus, still holds."""
        path = Path(os.path.abspath(path))
        return self._folder / path.relative_to(path.anchor)

    def ignored_needs(self, names: Iterable[str]) -> list[Path]:
        """A pipeline needs its keys and installed packages, though git ignores them."""
        projects = {(self._top / name).parent for name in names if name.endswith("/package.json")}
        entries = (
            path for folder in {self._root, self._top, *projects} if folder.is_dir() for path in folder.iterdir()
        )
        return [path for path in entries if path.name == ".env" or _is_installed(path)]

    def call(self, function: Callable[..., Value], *arguments: Any) -> Value:
        with self.calling(function, *arguments) as outcome:
            return outcome()

    @contextmanager
    def calling(self, function: Callable[..., Value], *arguments: Any) -> Iterator[Callable[[], Value]]:
        """Calls it in a new process, since this one has the real code imported, and perhaps the real index.

        It gives what waits for the outcome.
        """
        exchange = self._folder / "exchange"
        exchange.write_bytes(pickle.dumps((function, arguments)))
        cwd = next(filter(Path.is_dir, map(self.place, (Path.cwd().resolve(), self._root, self._top))))
        import_path = [*self._import_folders(), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(import_path), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-X", "utf8", "-c", _CHILD, str(_PACKAGE.parent), str(exchange)]
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            ) as child,
        ):
            try:
                yield lambda: self._outcome(child.wait(), exchange, log)
            finally:
                child.terminate()

    def _outcome(self, code: int, exchange: Path, log: IO[bytes]) -> Any:
        outcome, imported = InputError(f"The run in a scratch copy ended with exit code {code}. See the log."), []
        if not code:
            outcome, imported = pickle.loads(exchange.read_bytes())
        exchange.unlink()
        if isinstance(outcome, Exception):
            log.seek(0)
            if last_lines := log.read().decode(errors="replace").strip().split("\n")[-_LAST_LINES:]:
                warn("\n".join(["the run in a scratch copy failed.", *last_lines]).strip())
            raise outcome
        foreign = [
            path for path in imported if not (path.is_relative_to(_PACKAGE) or path.is_relative_to(self._folder))
        ]
        if real := own_files(self._suite, foreign):
            raise InputError(
                f"In a scratch copy, the lookup still imports the real {real[0]}. Import it by a relative path."
            )
        return outcome

    def _import_folders(self) -> list[str]:
        """The copy's twins of the folders that code is imported from, as after `pip install -e`."""
        folders = [Path(entry).resolve() for entry in sys.path]
        for name, path in _imported_files().items():
            if "." not in name:
                folders.append(path.parents[1] if path.stem == "__init__" else path.parent)
        inside = [folder for folder in folders if folder.is_relative_to(self._top) and folder != _PACKAGE.parent]
        twins = map(self.place, dict.fromkeys(inside))
        return [str(twin) for twin in twins if twin.is_dir() and twin.resolve().is_relative_to(self._folder)]


@contextmanager
def commit_copy(suite: Suite, commit: str) -> Iterator[Checkout]:
    with tempfile.TemporaryDirectory(prefix="ragsnap-scratch-", ignore_cleanup_errors=True) as folder:
        copy = Checkout(suite, Path(folder).resolve())
        assert copy.repository
        top = copy.place(copy.repository.top)
        top.parent.mkdir(parents=True, exist_ok=True)
        copy.repository.unpack(commit, top)
        for path in copy.ignored_needs(copy.repository.working_files()):
            if not os.path.lexists(copy.place(path)):
                _link(path, copy.place(path))
        yield copy


class CheckoutCopy(Checkout):
    """What a fresh clone would have if everything were committed, with some files replaced. It has no index yet."""

    def __init__(self, suite: Suite, replacements: Replacements, folder: Path) -> None:
        super().__init__(suite, folder)
        names = self.repository.working_files() if self.repository else os.listdir(self._root)
        paths = [self._top / name for name in names]
        paths += [Path(os.path.normpath(self._root / name)) for name in watched_digests(suite, ())]
        paths += self.ignored_needs(names)
        left_out = [self._root / name for name in (suite.fixtures.name, suite.reports.name, ".ragsnap")]
        files: dict[Path, Path | bytes | None] = {}
        links: dict[Path, Path] = {}
        for path in paths:
            if any(map(path.is_relative_to, left_out)):
                continue
            if _is_installed(path):
                links[path] = path
            elif path.is_symlink() and path.resolve().is_relative_to(self._top):
                links[path] = self.place(path.resolve())
            else:
                files |= {Path(composed(str(file))): file for file in _files_at(path)}
        # A corpus that holds the whole suite holds its index too.
        files |= _corpus_files(suite, every=not self._root.is_relative_to(suite.corpus.resolve()))
        files |= replacements
        self.place(self._root).mkdir(parents=True)
        for path, source in files.items():
            if links.keys().isdisjoint(path.parents):
                _put(source, self.place(path), shutil.copy2)
            if isinstance(source, bytes) and path.is_file() and self.place(path).exists():
                shutil.copymode(path, self.place(path))
        for path, target in links.items():
            if path not in files and target.exists():
                _link(target, self.place(path))
        self._as_made = self._times()

    def moved(self, suite: Suite) -> Suite:
        # Nothing here goes stale, and a pattern may match no file once a new one is left out.
        values = {CORPUS_PATH: str(self.place(suite.corpus.resolve())), "lookup.watch": ()}
        return suite.with_values(values)._replace(root=self.place(self._root), known={})

    def has_index(self) -> bool:
        """Whether any file was written since the copy was made, apart from ragsnap's own notes of an ingest."""
        return not self._times() <= self._as_made

    def _times(self) -> set[tuple[Path, int]]:
        notes = [self.place(self._root / ".ragsnap" / name) for name in (".gitignore", STAMP)]
        files = (path for path in _files_at(self._folder) if not path.is_symlink() and path not in notes)
        return {(path, path.stat().st_mtime_ns) for path in files}


def serve(exchange: str) -> None:
    """The new process's side of `Checkout.calling`."""
    function, arguments = pickle.loads(Path(exchange).read_bytes())
    try:
        outcome = function(*arguments)
    except InputError as error:
        outcome = InputError(str(error))
    except BlockedError as error:
        outcome = BlockedError(str(error))
    Path(exchange).write_bytes(pickle.dumps((outcome, list(_imported_files().values()))))


def _imported_files() -> dict[str, Path]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return {name: Path(file).resolve() for name, file in files.items() if isinstance(file, str)}


def _corpus_files(suite: Suite, every: bool) -> dict[Path, Path]:
    """The documents, or `every` file, since other settings may choose others."""
    real = suite.corpus.resolve()
    if real.is_file():
        return {real: real}
    chosen, passed_over = corpus.listing(suite)
    files = {real / name: Path(path).absolute() for name, path in chosen.items()}
    if every:
        files |= {real / name: real / name for name in passed_over}
    return files


def _is_installed(path: Path) -> bool:
    return path.name == "node_modules" or (path / "pyvenv.cfg").is_file()


def _files_at(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, _, names in os.walk(path):
        yield from (Path(folder, name) for name in names)


def _put(source: Path | bytes | None, place: Path, copy: Callable[[Path, Path], object]) -> None:
    if isinstance(source, bytes):
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("xb") as file:  # Never through a link, into the user's file.
            file.write(source)
    elif source and source.is_file():
        place.parent.mkdir(parents=True, exist_ok=True)
        copy(source, place)


def _link(source: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        place.symlink_to(source, source.is_dir())
    except FileExistsError:
        raise  # A copy would be written through that link, into the user's file.
    except OSError:  # Windows allows links only to some users.
        if source.is_file():
            shutil.copyfile(source, place)
