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
from typing import IO, Any, TypeVar

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.git import find_repository
from ragsnap.base.text import composed
from ragsnap.engine.progress import warn
from ragsnap.engine.sources.ingest import STAMP
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.recording.watch import own_files, watched_digests
from ragsnap.suite.settings.declarations import CORPUS_PATH
from ragsnap.suite.suite import Suite

Value = TypeVar("Value")
# A file's resolved path -> the file that takes its place, or None to leave it out.
Replacements = Mapping[Path, Path | None]
_PACKAGE = Path(__file__).resolve().parents[1]
_LAST_LINES = 20
_CHILD = "import sys; sys.path.append(sys.argv[1]); from ragsnap.engine.scratch import serve; serve(sys.argv[2])"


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
                if source:
                    _link(source, self._folder / real.name / path.relative_to(real))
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
        self._files: dict[Path, Path | None] = {}
        links: dict[Path, Path] = {}
        for path in paths:
            if any(map(path.is_relative_to, left_out)):
                continue
            if _is_installed(path):
                links[path] = path
            elif path.is_symlink() and path.resolve().is_relative_to(self._top):
                links[path] = self.place(path.resolve())
            else:
                self._files |= {Path(composed(str(file))): file for file in _files_at(path)}
        # A corpus that holds the whole suite holds its index too.
        self._files |= _corpus_files(suite, every=not self._root.is_relative_to(suite.corpus.resolve()))
        self._files |= replacements
        self._write(links)

    def moved(self, suite: Suite) -> Suite:
        # Nothing here goes stale, and a pattern may match no file once a new one is left out.
        values = {CORPUS_PATH: str(self.place(suite.corpus.resolve())), "lookup.watch": ()}
        return suite.with_values(values)._replace(root=self.place(self._root), known={})

    def _write(self, links: Mapping[Path, Path]) -> None:
        self.place(self._root).mkdir(parents=True)
        for path, source in self._files.items():
            if source and source.is_file() and links.keys().isdisjoint(path.parents):
                self.place(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, self.place(path))
        for path, target in links.items():
            if path not in self._files and target.exists():
                _link(target, self.place(path))

    def has_index(self) -> bool:
        """Whether any file was written since the copy was made, apart from ragsnap's own notes of an ingest."""
        notes = [self.place(self._root / ".ragsnap" / name) for name in (".gitignore", STAMP)]
        times = {self.place(path): source.stat().st_mtime for path, source in self._files.items() if source}
        files = (path for path in _files_at(self._folder) if not path.is_symlink() and path not in notes)
        return any(path.stat().st_mtime > times.get(path, 0) for path in files)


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


def _corpus_files(suite: Suite, every: bool) -> dict[Path, Path | None]:
    """The documents, or `every` file, since other settings may choose others."""
    real = suite.corpus.resolve()
    if real.is_file():
        return {real: real}
    chosen, passed_over = corpus.listing(suite)
    files: dict[Path, Path | None] = {real / name: Path(path).absolute() for name, path in chosen.items()}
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


def _link(source: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        place.symlink_to(source, source.is_dir())
    except FileExistsError:
        raise  # A copy would be written through that link, into the user's file.
    except OSError:  # Windows allows links only to some users.
        if source.is_file():
            shutil.copyfile(source, place)
