"""The corpus as it lies on disk: a folder of text files, or one JSONL file."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.core import jsonio, limits
from ragsnap.core.errors import InputError
from ragsnap.core.files import decode_guessing, read_bytes, shown, stream_lines, unify_line_ends
from ragsnap.core.suite import Suite
from ragsnap.core.text import listed, quoted

_KINDS = {".md": "markdown", ".markdown": "markdown", ".mdx": "mdx", ".txt": "text"}
_ENCODING_OPTION = "the setting corpus.encoding"
_FRONT_MATTER = r"\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$\n?"
_LONGEST_NAME = 1024

# Takes the text of a YAML front matter and its file's name. None means that it is no mapping.
YamlReader = Callable[[str, str], dict[str, Any] | None]


class Document(NamedTuple):
    doc_id: str
    title: str
    text: str
    kind: str
    scope: str
    origin: str
    # The file's name, for a document that has neither a title nor a top heading.
    fallback_title: str = ""


def fingerprint(suite: Suite) -> str:
    """A digest of names and text, the same for any line ends, encoding or file system."""
    import hashlib

    digest = hashlib.sha256()
    if _is_jsonl(suite):
        parts = (line for _, line in _lines(suite))
    else:
        parts = (f"{name}\n{text}" for name, text, _ in _files(suite))
    for part in parts:
        encoded = part.encode(errors="surrogatepass")
        digest.update(b"%d\n%b" % (len(encoded), encoded))
    return f"sha256:{digest.hexdigest()}"


def documents(suite: Suite, read_yaml: YamlReader) -> Iterator[Document]:
    """Streams the documents. One that has no scope of its own has an empty one here."""
    origins: dict[str, str] = {}
    for document in _jsonl_documents(suite) if _is_jsonl(suite) else _file_documents(suite, read_yaml):
        for what, name in (("docId", document.doc_id), ("kbScope", document.scope)):
            check_name(what, name, document.origin)
        if origins.setdefault(document.doc_id, document.origin) != document.origin:
            raise InputError(
                f"{document.origin}: docId {quoted(document.doc_id)} is also that of {origins[document.doc_id]}. "
                "Give each document its own id."
            )
        yield document


def check_name(what: str, name: str, origin: str) -> None:
    if re.search("[\x00-\x1f\ud800-\udfff]", name) or len(name.encode()) > _LONGEST_NAME:
        raise InputError(
            f"{origin}: {what} {quoted(name)} has a control character or more than {_LONGEST_NAME} bytes. Rename it."
        )


def _is_jsonl(suite: Suite) -> bool:
    if not suite.corpus.exists():
        raise InputError(f"{shown(suite.corpus)}: no corpus there. Set corpus.path to a folder or a .jsonl file.")
    if suite.corpus.is_file() and suite.corpus.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{shown(suite.corpus)}: not a corpus. Set corpus.path to a folder or a .jsonl file.")
    return suite.corpus.is_file()


def _lines(suite: Suite) -> Iterator[tuple[int, str]]:
    return stream_lines(suite.corpus, limits.DOCUMENT_BYTES, suite.settings["corpus.encoding"], _ENCODING_OPTION)


def _files(suite: Suite) -> Iterator[tuple[str, str, str]]:
    """The name below the corpus folder, the text, and the path of each file, in name order."""
    # A corpus at the suite's root must not take in the reports that each run rewrites.
    found = sorted(_walk(str(suite.corpus), "", {os.path.realpath(suite.reports)}))
    for name, path in found:
        data = read_bytes(path, limits.DOCUMENT_BYTES)
        text = decode_guessing(data, path, suite.settings["corpus.encoding"], _ENCODING_OPTION)
        yield name, unify_line_ends(text), path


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
        # macOS may spell an accent in a file name as two characters.
        name = prefix + unicodedata.normalize("NFC", entry.name)
        if entry.is_dir():
            yield from _walk(entry.path, f"{name}/", barred | {real})
        elif os.path.splitext(name)[1].lower() in _KINDS:
            yield name, entry.path


def _file_documents(suite: Suite, read_yaml: YamlReader) -> Iterator[Document]:
    for name, text, path in _files(suite):
        origin = shown(path)
        kind = _KINDS[Path(name).suffix.lower()]
        fields, body = _split_front_matter(text, origin, read_yaml)
        folder = name.partition("/")[0] if "/" in name and suite.settings["corpus.scope-from-folder"] else ""
        doc_id, title, scope = (_scalar(fields, key, origin) for key in ("docId", "title", "kbScope"))
        yield Document(doc_id or name, title, body, kind, scope or folder, origin, Path(name).stem)


def _split_front_matter(text: str, origin: str, read_yaml: YamlReader) -> tuple[dict[str, Any], str]:
    found = re.match(_FRONT_MATTER, text, re.DOTALL | re.MULTILINE)
    if not found:
        return {}, text
    if found[1] == "---":
        fields = read_yaml(found[2], origin)
    else:
        import tomllib

        try:
            fields = tomllib.loads(found[2])
        except ValueError as error:
            raise InputError(f"{origin}: the front matter is not valid TOML: {error}. Mend it there.") from None
    # Prose between two rules is content, not front matter.
    return ({}, text) if fields is None else (fields, text[found.end() :])


def plain_yaml(text: str, origin: str) -> dict[str, Any] | None:
    """The one-line fields of a front matter, for offline commands, which have no YAML parser."""
    lines = re.findall(r"""(?m)^["']?([\w-]+)["']?[ \t]*:[ \t]*(?:"(.*)"|'(.*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$""", text)
    if not lines and text.strip():
        return None
    return {key: double or single.replace("''", "'") or bare for key, double, single, bare in lines}


def _jsonl_documents(suite: Suite) -> Iterator[Document]:
    name = shown(suite.corpus)
    for number, line in _lines(suite):
        origin = f"{name}, line {number}"
        row = jsonio.parse(line, suite.corpus, first_line=number)
        if type(row) is not dict:
            raise InputError(f"{origin}: not an object. Each line needs `_id` and `text`, and may have `title`.")
        doc_id = next(filter(None, (_scalar(row, key, origin) for key in ("_id", "docId", "id"))), "")
        if not doc_id or "text" not in row:
            raise InputError(f"{origin}: needs `_id` and `text`, and has the keys {listed(list(row), 20)}. Add them.")
        title, text, scope = (_scalar(row, key, origin) for key in ("title", "text", "kbScope"))
        # Half a surrogate pair, left by a careless cut, can be neither embedded nor stored.
        title, text = (part.encode(errors="replace").decode() for part in (title, text))
        yield Document(doc_id, title, unify_line_ends(text), "text", scope, origin)


def _scalar(fields: dict[str, Any], key: str, origin: str) -> str:
    value = fields.get(key)
    if value is None:
        return ""
    if type(value) not in (str, int):
        raise InputError(f"{origin}: `{key}` must be text, not {quoted(repr(value), 60)}. Put it in quotes.")
    return str(value)
