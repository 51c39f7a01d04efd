"""A document: the id, title, scope and text of one piece of the corpus."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import unify_line_ends
from ragsnap.base.text import composed, listed, quoted
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.files import Content
from ragsnap.suite.suite import Suite

_LONGEST_NAME = 1024
FRONT_MATTER = re.compile(r"(?ms)\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$\n?")
# Hugo's third form of front matter.
_JSON_FRONT_MATTER = re.compile(r'(?ms)\s*(\{)[ \t]*\n(\s*".*?)^\}[ \t]*$\n?')

# Parses a front matter, or raises ValueError.
Parser = Callable[[str], Any]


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
    # Its text depends on more than its Content.
    has_includes: bool = False
    front_matter: Mapping[str, Any] = {}

    @property
    def is_unread(self) -> bool:
        """Offline commands know a file that needs a reader, such as a PDF, only by its id and scope."""
        return self.kind not in (*corpus.TEXT_KINDS, "converted")


def documents(suite: Suite, read_yaml: Parser) -> Iterator[Document]:
    """Streams the documents. One that has no scope of its own has an empty one here."""
    return read_each(suite, lambda content: document_of(content, suite.settings.corpus.scope_from_folder, read_yaml))


def read_each(suite: Suite, read: Callable[[Content], Document]) -> Iterator[Document]:
    """Streams the sound documents, and then raises the problems of all the others together."""
    origins: dict[str, str] = {}
    problems = []
    for content in corpus.contents(suite):
        try:
            document = read(content)
            check_name("docId", document.doc_id, document.origin)
            check_name("kbScope", document.scope, document.origin)
            if origins.setdefault(document.doc_id, document.origin) != document.origin:
                raise InputError(
                    f"{document.origin}: docId {quoted(document.doc_id)} is also that of {origins[document.doc_id]}. "
                    "Give each document its own id."
                )
        except InputError as error:
            problems.append(str(error))
        else:
            yield document
    if len(problems) > 1:
        raise InputError(f"The corpus has {len(problems):,} problems:\n{bullets(problems)}")
    if problems:
        raise InputError(problems[0])


def document_of(content: Content, scope_from_folder: bool, read_yaml: Parser) -> Document:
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
        front_matter=fields,
    )


def check_name(what: str, name: str, origin: str) -> None:
    if re.search("[\x00-\x1f\ud800-\udfff]", name) or len(name.encode()) > _LONGEST_NAME:
        raise InputError(
            f"{origin}: {what} {quoted(name)} has a control character or more than {_LONGEST_NAME} bytes. Rename it."
        )


def _split_front_matter(content: Content, read_yaml: Parser) -> tuple[dict[str, Any], str, list[str]]:
    """The fields, the text below them, and any warning."""
    text = content.text
    found = FRONT_MATTER.match(text) or (content.kind == "markdown" and _JSON_FRONT_MATTER.match(text))
    # In a file of another suffix, such as .yaml, the dashes are part of the text.
    if not found or not corpus.kind_of(content.name):
        return {}, text, []
    language, parse = {"---": ("YAML", read_yaml), "+++": ("TOML", _read_toml), "{": ("JSON", _read_json)}[found[1]]
    written, body = found[2], text[found.end() :]
    try:
        fields = parse(written) if written.strip() else {}
    except (ValueError, RecursionError) as error:
        fields = _sound_fields(written, parse)
        if not fields and not re.match(r"\s*[\w-]+(?::| ?=)", written):
            return {}, text, []
        warning = (
            f"{content.origin}: the front matter is not valid {language} ({error}), so only its sound fields were "
            "read. Put a value that has a colon or a brace in quotes."
        )
        return fields, body, [warning]
    # Prose between two rules is content, not front matter.
    return (fields, body, []) if isinstance(fields, dict) else ({}, text, [])


def _sound_fields(written: str, parse: Parser) -> dict[str, Any]:
    """A slip in one field must not lose an id or a scope, or publish a draft."""
    fields: dict[str, Any] = {}
    for entry in re.split(r"\n(?=\S)", written):
        with suppress(ValueError, RecursionError):
            if isinstance(field := parse(entry), dict):
                fields |= field
    return fields


def _read_toml(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


def _read_json(members: str) -> Any:
    return json.loads(f"{{{members}}}")


def plain_yaml(text: str) -> dict[str, Any] | None:
    """The one-line fields of a front matter. Offline commands need a page's id, and have no YAML parser."""
    lines = re.findall(r"""(?m)^["']?([\w-]+)["']?[ \t]*:[ \t]*(?:"(.*)"|'(.*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$""", text)
    return {key: double or single.replace("''", "'") or bare for key, double, single, bare in lines} or None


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
