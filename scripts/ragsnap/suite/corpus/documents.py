"""A document: the id, title, scope and text of one piece of the corpus."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import unify_line_ends
from ragsnap.base.text import composed, listed, quoted
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.files import Content
from ragsnap.suite.suite import Suite

_FRONT_MATTER = r"\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$\n?"
_LONGEST_NAME = 1024

# Takes the text of a YAML front matter and its file's name. None means that it is no mapping.
YamlReader = Callable[[str, str], dict[str, Any] | None]


class FrontMatterError(Exception):
    """It costs a warning, with this message."""


class Document(NamedTuple):
    doc_id: str
    title: str
    text: str
    kind: str
    scope: str
    origin: str
    # The file's name, for a document that has neither a title nor a top heading.
    fallback_title: str = ""
    description: str = ""
    # Where in the text each page starts.
    pages: tuple[int, ...] = ()
    # Why it has no text, such as "it needs a password".
    unreadable: str = ""
    warnings: tuple[str, ...] = ()
    # Its text also depends on other files.
    has_includes: bool = False

    @property
    def is_unread(self) -> bool:
        """Offline commands know a file that needs a reader, such as a PDF, only by its id and scope."""
        return self.kind not in (*corpus.TEXT_KINDS, "converted")


def documents(suite: Suite, read_yaml: YamlReader) -> Iterator[Document]:
    """Streams the documents. One that has no scope of its own has an empty one here."""
    return read_each(suite, lambda content: document_of(content, suite.settings.corpus.scope_from_folder, read_yaml))


def read_each(suite: Suite, read: Callable[[Content], Document]) -> Iterator[Document]:
    """Streams the sound documents, and then raises the problems of all the others together."""
    origins: dict[str, str] = {}
    problems = []
    for content in corpus.contents(suite):
        try:
            document = read(content)
            _check_names(document, origins)
        except InputError as error:
            problems.append(str(error))
        else:
            yield document
    if len(problems) > 1:
        raise InputError(f"The corpus has {len(problems):,} problems:\n{bullets(problems)}")
    if problems:
        raise InputError(problems[0])


def _check_names(document: Document, origins: dict[str, str]) -> None:
    for what, name in (("docId", document.doc_id), ("kbScope", document.scope)):
        check_name(what, name, document.origin)
    if origins.setdefault(document.doc_id, document.origin) != document.origin:
        raise InputError(
            f"{document.origin}: docId {quoted(document.doc_id)} is also that of {origins[document.doc_id]}. "
            "Give each document its own id."
        )


def document_of(content: Content, scope_from_folder: bool, read_yaml: YamlReader) -> Document:
    if content.problem:
        raise InputError(content.problem)
    if content.kind == corpus.RECORD:
        return _record_document(content)
    name, origin = content.name, content.origin
    fields, body, warnings = _split_front_matter(content, read_yaml)
    own = dict.fromkeys(("docId", "title", "kbScope"), "")
    for key in own:
        try:
            own[key] = _scalar(fields, key, origin)
        except InputError as error:
            warnings.append(f"{error} Until then it is ignored.")
    folder = name.partition("/")[0] if "/" in name and scope_from_folder else ""
    description = fields.get("description") or fields.get("summary")
    return Document(
        composed(own["docId"]) or name,
        own["title"],
        body,
        content.kind,
        own["kbScope"] or folder,
        origin,
        fallback_title=PurePosixPath(name).stem,
        description=description if isinstance(description, str) else "",
        warnings=tuple(warnings),
    )


def check_name(what: str, name: str, origin: str) -> None:
    if re.search("[\x00-\x1f\ud800-\udfff]", name) or len(name.encode()) > _LONGEST_NAME:
        raise InputError(
            f"{origin}: {what} {quoted(name)} has a control character or more than {_LONGEST_NAME} bytes. Rename it."
        )


def _split_front_matter(content: Content, read_yaml: YamlReader) -> tuple[dict[str, Any], str, list[str]]:
    """The fields, the text below them, and any warning."""
    text, origin = content.text, content.origin
    found = re.match(_FRONT_MATTER, text, re.DOTALL | re.MULTILINE)
    # In a file of another suffix, such as .yaml, the dashes are part of the text.
    if not found or not corpus.kind_of(content.name):
        return {}, text, []
    is_yaml, body = found[1] == "---", text[found.end() :]
    try:
        fields = read_yaml(found[2], origin) if is_yaml else _read_toml(found[2], origin)
    except FrontMatterError as error:
        # An id or a scope must not be lost over a slip in another field.
        lines = found[2] if is_yaml else re.sub(r"(?m)^([\w-]+)[ \t]*=", r"\1:", found[2])
        return plain_yaml(lines, origin) or {}, body, [str(error)]
    # Prose between two rules is content, not front matter.
    return ({}, text, []) if fields is None else (fields, body, [])


def _read_toml(text: str, origin: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise FrontMatterError(
            f"{origin}: the front matter is not valid TOML ({error}), so only its one-line fields were read. Mend it."
        ) from None


def plain_yaml(text: str, origin: str) -> dict[str, Any] | None:
    """The one-line fields of a front matter, for offline commands, which have no YAML parser."""
    lines = re.findall(r"""(?m)^["']?([\w-]+)["']?[ \t]*:[ \t]*(?:"(.*)"|'(.*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$""", text)
    if not lines and text.strip():
        return None
    return {key: double or single.replace("''", "'") or bare for key, double, single, bare in lines}


def _record_document(content: Content) -> Document:
    origin = content.origin
    row = jsonio.parse(content.text, content.path, first_line=content.line)
    if type(row) is not dict:
        raise InputError(f"{origin}: not an object. Each line needs `_id` and `text`, and may have `title`.")
    doc_id = next(filter(None, (_scalar(row, key, origin) for key in ("_id", "docId", "id"))), "")
    if not doc_id or "text" not in row:
        raise InputError(f"{origin}: needs `_id` and `text`, and has the keys {listed(list(row), 20)}. Add them.")
    title, text, scope = (_scalar(row, key, origin) for key in ("title", "text", "kbScope"))
    # Half a surrogate pair, left by a careless cut, can be neither embedded nor stored.
    title, text = (part.encode(errors="replace").decode() for part in (title, text))
    return Document(composed(doc_id), title, unify_line_ends(text), "text", scope, origin)


def _scalar(fields: dict[str, Any], key: str, origin: str) -> str:
    value = fields.get(key)
    if value is None:
        return ""
    if type(value) not in (str, int):
        raise InputError(f"{origin}: `{key}` must be text, not {quoted(repr(value), 60)}. Put it in quotes.")
    return str(value)
