"""The corpus as it lies on disk: a folder of files, or one JSONL file."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ragsnap.base import globs, limits
from ragsnap.base.errors import InputError
from ragsnap.base.files import LfsPointerError, decode, is_unclear, read_bytes, shown, stream_lines, unify_line_ends
from ragsnap.base.text import composed
from ragsnap.suite.suite import Suite

# Suffix -> kind. engine/documents/reading.py has a reader for each kind that is not text.
KINDS = {".md": "markdown", ".markdown": "markdown", ".mdx": "mdx", ".txt": "text"}
KINDS |= {".html": "html", ".htm": "html", ".xhtml": "html", ".pdf": "pdf", ".docx": "docx", ".rst": "rst"}
KINDS |= {".csv": "csv", ".tsv": "csv", ".pptx": "pptx"} | dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook")
MARKDOWN_KINDS = ("markdown", "mdx")
TEXT_KINDS = (*MARKDOWN_KINDS, "text")
PACKED_KINDS = ("pdf", "docx", "pptx", "workbook")
# The kind of a line of a JSONL corpus.
RECORD = "record"
# Why a file in the corpus folder is no document.
OTHER_TYPE, NOT_INCLUDED, EXCLUDED = "other-type", "not-included", "excluded"
GOLDEN_SET = "it is a golden set or a judging sheet, and would answer its own queries"
# Most corpora have no include and no %% comment, and their commands start sooner without the patterns for those.
_MAY_EXPAND = r"8<-|\{[%!]|\{\{<|!\[\[|%%|\.mdx?[\"']"
ENCODING_OPTION = "the setting corpus.encoding"
# A corpus of up to this size is kept in memory, so that a command reads it only once.
_MOST_KEPT = 32 * limits.MEBIBYTE


class Content(NamedTuple):
    """One file of a folder, or one line of a JSONL file."""

    # The path below the corpus folder. A line has none.
    name: str
    kind: str
    # A line, or a file of one of the TEXT_KINDS, has `text`. Any other file has `data`.
    text: str
    path: str
    line: int = 0
    data: bytes = b""
    # Why a file could not be read, as a whole message. Whoever needs the documents raises these together.
    problem: str = ""
    # The bytes of a text whose encoding is unclear. Its `text` then has one character for each, and may be garbled.
    unclear: bytes = b""
    # A Markdown page's `text` has what it includes. Where that is only other documents, this is the page alone.
    own_text: str = ""
    # The paths of its includes that lead to no file.
    missing: tuple[str, ...] = ()

    @property
    def origin(self) -> str:
        """Its place, for messages."""
        return f"{self.path}, line {self.line}" if self.line else self.path

    @property
    def comparable(self) -> str:
        """Its text, or a digest of its bytes. Git may change the line ends of all but packed files."""
        if not self.data:
            return self.text
        import hashlib

        data = self.data if self.kind in PACKED_KINDS else self.data.replace(b"\r\n", b"\n")
        return hashlib.sha256(data).hexdigest()


class Listing(NamedTuple):
    """The files of a corpus folder, by their names below it."""

    # Name -> path, in name order.
    chosen: dict[str, str]
    # Name -> one of the reasons above.
    passed_over: dict[str, str]


def fingerprint(suite: Suite) -> str:
    """A digest of names and text, the same for any line ends, encoding or file system. Reads the corpus once."""
    key = selection(suite)
    if key not in suite.known:
        for _ in contents(suite):
            pass
    known: str = suite.known[key]
    return known


def contents(suite: Suite) -> Iterator[Content]:
    """Streams the corpus in name order. It ends in an error if the corpus changed since it was first read."""
    key = ("contents", *selection(suite))
    if key in suite.known:
        yield from suite.known[key]
        return
    import hashlib

    digest, kept, size = hashlib.sha256(), [], 0
    for content in _lines(suite) if suite.corpus.is_file() else _files(suite):
        name = f"{content.name}\n" if content.name else ""
        encoded = (name + (content.own_text or content.comparable)).encode(errors="surrogatepass")
        digest.update(b"%d\n%b" % (len(encoded), encoded))
        size += len(content.text) + len(content.data)
        if size <= _MOST_KEPT:
            kept.append(content)
        yield content
    value = f"sha256:{digest.hexdigest()}"
    if suite.known.setdefault(selection(suite), value) != value:
        raise InputError(f"{shown(suite.corpus)}: changed while it was being read. Run the command again.")
    if size <= _MOST_KEPT:
        suite.known[key] = kept


def selection(suite: Suite) -> tuple[object, ...]:
    """Suites with the same selection have the same corpus."""
    settings = suite.settings.corpus
    return "corpus", suite.corpus, settings.encoding, settings.include, settings.exclude


def _lines(suite: Suite) -> Iterator[Content]:
    path, encoding = suite.corpus, suite.settings.corpus.encoding
    name = shown(path)
    if path.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{name}: not a corpus. Set corpus.path to a folder or a .jsonl file.")
    for number, line in stream_lines(path, limits.DOCUMENT_BYTES, encoding, ENCODING_OPTION):
        yield Content("", RECORD, line, name, number)


def _files(suite: Suite) -> Iterator[Content]:
    if not suite.corpus.exists():
        raise InputError(f"{shown(suite.corpus)}: no corpus there. Set corpus.path to a folder or a .jsonl file.")
    found, site = listing(suite), None
    for name, path in found.chosen.items():
        content = read_file(name, path, suite.settings.corpus.encoding)
        if content.kind in MARKDOWN_KINDS and re.search(_MAY_EXPAND, content.text):
            from ragsnap.suite.corpus.includes import Site

            site = site or Site(suite, found)
            content = site.expanded(content)
        yield content


def read_file(name: str, path: str, encoding: str) -> Content:
    kind, data = kind_of(name) or "text", b""
    try:
        data = read_bytes(path, limits.PACKED_DOCUMENT_BYTES if kind in PACKED_KINDS else limits.DOCUMENT_BYTES)
        if not kind_of(name) and b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
            kind = "binary"
        if kind not in TEXT_KINDS:
            return Content(name, kind, "", path, data=data)
        return text_content(name, kind, data, path, encoding)
    except LfsPointerError:
        raise  # The file is whole elsewhere, so this checkout cannot even tell whether it changed.
    except InputError as error:
        return Content(name, kind, "", path, data=data, problem=str(error))


def text_content(name: str, kind: str, data: bytes, path: str, encoding: str) -> Content:
    if is_unclear(data, encoding):
        return Content(name, kind, unify_line_ends(data.decode("cp1252", "surrogateescape")), path, unclear=data)
    return Content(name, kind, unify_line_ends(decode(data, path, encoding, f"Check {ENCODING_OPTION}.")), path)


def kind_of(name: str) -> str:
    return KINDS.get(os.path.splitext(name)[1].lower(), "")


def listing(suite: Suite) -> Listing:
    """That of a JSONL corpus is empty."""
    found = Listing({}, {})
    if not suite.corpus.is_dir():
        return found
    from ragsnap.suite.corpus.golden_tables import is_golden_file

    include = suite.settings.corpus.include
    is_included, is_excluded = globs.matcher(include), globs.matcher(suite.settings.corpus.exclude)
    # A file of no known kind is plain text if a pattern names its suffix, as `**/*.py` does and `**/*` does not.
    endings = [globs.plain(pattern).rpartition("/")[2] for pattern in include]
    is_named = globs.matcher([ending for ending in endings if not ending.endswith("*")])
    # A corpus at the suite's root must not take in the suite's own files.
    own = (suite.reports, suite.settings_file, suite.accept_folder, *suite.golden.parent.glob("*.json"))
    barred = set(map(os.path.realpath, own))
    for name, path in sorted(_walk(shown(suite.corpus), "", barred)):
        stem, suffix = os.path.splitext(name)
        spellings = {name, stem + suffix.lower()}
        if any(map(is_excluded, spellings)):
            found.passed_over[name] = EXCLUDED
        elif not kind_of(name) and not any(is_named(each.rpartition("/")[2]) for each in spellings):
            found.passed_over[name] = OTHER_TYPE
        elif not any(map(is_included, spellings)):
            found.passed_over[name] = NOT_INCLUDED
        elif is_golden_file(path):
            found.passed_over[name] = GOLDEN_SET
        elif found.chosen.setdefault(name, path) != path:
            raise InputError(f"{path}: another file has the same name, with an accent spelled otherwise. Remove one.")
    return found


def _walk(folder: str, prefix: str, barred: set[str]) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(folder)
    if real in barred:  # Also ends a loop of links.
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"{shown(folder)}: cannot be listed ({error.strerror}). Check its permissions.") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name in ("node_modules", "__MACOSX"):
            continue
        if entry.name.startswith("~$") and kind_of(entry.name) in PACKED_KINDS:
            continue  # Office keeps one beside each open file.
        name = prefix + composed(os.fsencode(entry.name).decode(errors="surrogateescape"))
        if entry.is_dir():
            yield from _walk(entry.path, f"{name}/", barred | {real})
        elif os.path.join(real, entry.name) not in barred:
            yield name, entry.path
