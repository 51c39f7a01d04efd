"""Scratch copies, in which other documents or code can be tried while the real files and index stay as they are."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.files import shown
from ragsnap.base.git import find_repository
from ragsnap.base.text import composed
from ragsnap.engine.sources.ingest import STAMP
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.recording.watch import watched_digests
from ragsnap.suite.settings.declarations import CORPUS_PATH
from ragsnap.suite.suite import Suite

Value = TypeVar("Value")
# A file's resolved path -> the file that takes its place, or None to leave it out.
Replacements = Mapping[Path, Path | None]
_PACKAGE = Path(__file__).resolve().parents[1]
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


class CheckoutCopy:
    """What a fresh clone would have if everything were committed, with some files replaced. It has no index yet."""

    def __init__(self, suite: Suite, replacements: Replacements, folder: Path) -> None:
        self._folder, self._root = folder, suite.root.resolve()
        repository = find_repository(self._root)
        self._top = repository.top if repository else self._root
        names = repository.working_files() if repository else os.listdir(self._root)
        paths = [self._top / name for name in names]
        paths += [Path(os.path.normpath(self._root / name)) for name in watched_digests(suite, ())]
        # A pipeline needs its keys and installed packages, though git ignores them.
        for parent in {self._root, self._top}:
            paths += [path for path in parent.iterdir() if path.name == ".env" or _is_installed(path)]
        left_out = [self._root / name for name in (suite.fixtures.name, suite.reports.name, ".ragsnap")]
        self._files: dict[Path, Path | None] = {}
        links: dict[Path, Path] = {}
        for path in paths:
            if any(map(path.is_relative_to, left_out)):
                continue
            if _is_installed(path):
                links[path] = path
            elif path.is_symlink() and path.resolve().is_relative_to(self._top):
                links[path] = self._place(path.resolve())
            else:
                self._files |= {Path(composed(str(file))): file for file in _files_at(path)}
        # A corpus that holds the whole suite holds its index too.
        self._files |= _corpus_files(suite, every=not self._root.is_relative_to(suite.corpus.resolve()))
        self._files |= replacements
        self._write(links)

    def moved(self, suite: Suite) -> Suite:
        # Nothing here goes stale, and a pattern may match no file once a new one is left out.
        values = {CORPUS_PATH: str(self._place(suite.corpus.resolve())), "lookup.watch": ()}
        return suite.with_values(values)._replace(root=self._place(self._root), known={})

    def _place(self, path: Path) -> Path:
        """The whole path is kept, so that one which leads out of the checkout, as to a corpus, still holds."""
        return self._folder / path.relative_to(path.anchor)

    def _write(self, links: Mapping[Path, Path]) -> None:
        self._place(self._root).mkdir(parents=True)
        for path, source in self._files.items():
            if source and source.is_file() and links.keys().isdisjoint(path.parents):
                self._place(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, self._place(path))
        for path, target in links.items():
            if path not in self._files and target.exists():
                _link(target, self._place(path))

    def has_index(self) -> bool:
        """Whether any file was written since the copy was made, apart from ragsnap's own notes of an ingest."""
        notes = [self._place(self._root / ".ragsnap" / name) for name in (".gitignore", STAMP)]
        times = {self._place(path): source.stat().st_mtime for path, source in self._files.items() if source}
        files = (path for path in _files_at(self._folder) if not path.is_symlink() and path not in notes)
        return any(path.stat().st_mtime > times.get(path, 0) for path in files)

    def call(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Calls it in a new process, since this one has the real code imported, and perhaps the real index."""
        exchange = self._folder / "exchange"
        exchange.write_bytes(pickle.dumps((function, arguments)))
        here = Path.cwd().resolve()
        cwd = self._place(here) if self._place(here).is_dir() else self._place(self._root)
        import_path = [*self._import_folders(), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(import_path), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-X", "utf8", "-c", _CHILD, str(_PACKAGE.parent), str(exchange)]
        done = subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        reply = None if done.returncode else pickle.loads(exchange.read_bytes())
        exchange.unlink()
        if reply is None:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"The run in a scratch copy ended with exit code {done.returncode}: {last_line}")
        outcome, imported = reply
        if isinstance(outcome, Exception):
            raise outcome
        for path in imported:
            if path in self._files and not path.is_relative_to(_PACKAGE):
                raise InputError(
                    f"In a scratch copy, the lookup still imports the real {shown(path)}. "
                    "Import it by a relative path, or unset lookup.local-index."
                )
        value: Value = outcome
        return value

    def _import_folders(self) -> list[str]:
        """The copy's twins of the folders that code is imported from, as after `pip install -e`."""
        folders = [Path(entry).resolve() for entry in sys.path]
        for name, path in _imported_files().items():
            if "." not in name and path in self._files:
                folders.append(path.parents[1] if path.stem == "__init__" else path.parent)
        holding_code = {parent for path in self._files if path.suffix == ".py" for parent in path.parents}
        inside = [folder for folder in folders if folder in holding_code and folder.is_relative_to(self._top)]
        return [str(self._place(folder)) for folder in dict.fromkeys(inside)]


def serve(exchange: str) -> None:
    """The new process's side of `CheckoutCopy.call`."""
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
