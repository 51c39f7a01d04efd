"""Puts into a Markdown page what it takes from other files of the corpus folder, as its site generator would.

It is on the offline side, so that a page's digest follows an edit to a file that the page includes.
"""

import os
import posixpath
import re
import textwrap
from collections.abc import Callable
from functools import cached_property, lru_cache

from ragsnap.base import limits
from ragsnap.base.files import shown
from ragsnap.base.text import composed, folded
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import FRONT_MATTER
from ragsnap.suite.suite import Suite


def until(opener: str) -> str:
    """A pattern for what stands before a closing mark. It stops at the next opener, so unclosed ones cost little."""
    return rf"(?s:(?!{opener}).)*?"


FENCE = (
    r"^[ \t>]*+(?:[-*+] ++|\d++[.)] ++)?(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?s:.*?)(?:^[ \t>]*+(?P=fence)[`~]*+[ \t]*$|\Z)"
)
_SPAN = r"(?<!`)(?P<ticks>`++).*?(?<!`)(?P=ticks)(?!`)"
CODE = f"{FENCE}|{_SPAN}"
_COMMENT = rf"<!--{until('<!--')}-->"
_ARGUMENT = re.compile(r"""(?:([\w-]++)=)?(?:"([^"]*+)"|'([^']*+)'|`([^`]*+)`|([^\s"'`]++))""")
_SCISSORS = r"-++8<-++"
_LINES = r"(?:-?\d{1,9})?(?::(?:-?\d{1,9})?)?"
_SECTION_MARK = re.compile(rf"(?m)^.*?(?<![;-]){_SCISSORS}[ \t]++\[ *(start|end) *: *([\w-]+) *\].*\n?")
# These are replaced before the Markdown is parsed, and so within a code block too.
_TEMPLATE = (
    rf"^(?P<margin>[ \t>]*+)(?:{_SCISSORS}[ \t]++[\"'](?P<snippet>.+)[\"']"
    rf"|{_SCISSORS}[ \t]*+\n(?P<snippets>{until('8<')})\n[ \t>]*+{_SCISSORS})[ \t]*$"
    r"|\{%-?\s*+include(?:-markdown|_relative)?\s(?P<tag>[^{}]*?)-?%\}|\{!>?(?P<bare>[^{}!\n]++)!\}"
    r"|\{\{[<%]\s*+(?i:include|readfile|include-md|insert)\s(?P<shortcode>[^{}]*?)/?[>%]\}\}"
)
_IN_CODE = re.compile(f"(?m){_TEMPLATE}")
_INCLUDE = re.compile(
    rf"(?m)(?P<code>{FENCE})|{_SPAN}|{_COMMENT}|{_TEMPLATE}|!\[\[(?P<note>[^\[\]|\n]++)(?:\|[^\[\]\n]*+)?\]\]"
    r"""|<(?P<component>[A-Z]\w*+)(?P<props>(?:"[^"]*+"|\{[^{}]*+\}|[^<>"{/])*+)/?>"""
)
_PARTIAL = re.compile(r"""(?m)^import\s+(\w+)(?:,\s*\{[^{}]*\})?\s+from\s+["']([^"'\n]+\.mdx?)["']""")
_IMPORT = re.compile(r"""(?m)^import [A-Z][\w, {}]* from ["'].*""")
_NOTE_COMMENT = re.compile(rf"(?m)(?P<code>{CODE})|%%(?s:.*?)(?P<end>%%|\Z)")
# A vault's own folder is often left out of git. Elsewhere %% is text, as in a format string.
_SIGN_OF_A_VAULT = re.compile(
    rf"(?m){CODE}|(?P<sign>^%%[ \t]*$|\[\[\w[^\[\]\n]*+\]\]|(?<!\S)%%\w++ [^%\n]*[^\s%]%%(?!\w))"
)
_HEADING = re.compile(rf"(?m){FENCE}|^(?P<level>#{{1,6}}) (?P<name>.*)")
_ATTACHMENT = re.compile(r"(?i)\.(?!md$)[a-z][a-z0-9]{1,5}$")
# Paths are often written from the site's root, which lies above the corpus.
_ABOVE_THE_PAGES = re.compile(r"^(?:[^/.][^/]*/)*?(?:docs?|content)/")
_MOST_INCLUDES, _DEEPEST = 1000, 30


class _LimitError(Exception):
    """A page is past a limit. The message says which, and what to do."""


def arguments(written: str) -> dict[str, str]:
    """Of a tag or a shortcode, by their names in lower case. The first that has no name is under ""."""
    return {name.lower(): "".join(value) for name, *value in reversed(_ARGUMENT.findall(written))}


class Site:
    """The files that a page may include. A snippet need not be a document as well."""

    def __init__(self, suite: Suite, listing: corpus.Listing) -> None:
        self._documents, self._encoding = listing.chosen, suite.settings.corpus.encoding
        others = (name for name, why in listing.passed_over.items() if why != corpus.GOLDEN_SET)
        self._paths = {name: f"{shown(suite.corpus)}/{name}" for name in others} | listing.chosen
        folder = suite.corpus.resolve()
        self.is_vault = any(os.path.isdir(each / ".obsidian") for each in (folder, *folder.parents))
        self.read = lru_cache(100)(self._read)

    def expanded(self, page: corpus.Content) -> corpus.Content:
        try:
            expansion = _Expansion(self, page.name, page.text)
        except _LimitError as error:
            return page._replace(problem=f"{page.path}: {error}")
        # Whether %% starts a comment depends on more than the documents, too.
        if expansion.used <= self._documents.keys() and "%%" not in page.text:
            page = page._replace(own_text=page.text)
        return page._replace(text=expansion.text, missing=tuple(dict.fromkeys(expansion.missing)))

    def _read(self, name: str) -> str | None:
        content = corpus.read_file(name, self._paths[name], self._encoding)
        if content.data and content.kind not in (*corpus.PACKED_KINDS, "binary") and not content.problem:
            content = corpus.text_content(name, "text", content.data, content.path, self._encoding)
        # Only for a document is the guess at an encoding checked.
        if content.problem or content.data or (content.unclear and name not in self._documents):
            return None
        return content.text.encode(errors="replace").decode()

    def find(self, path: str, folders: tuple[str, ...]) -> str | None:
        """Below one of the folders, or else anywhere: the site's settings, which say where to look, are not read."""
        path = composed(path.removeprefix("@site/"))
        below_root = path.lstrip("/")
        exact = [*(posixpath.join(folder, path) for folder in folders), below_root]
        exact.append(_ABOVE_THE_PAGES.sub("", below_root))
        for name in (posixpath.normpath(each) + suffix for each in exact for suffix in ("", ".md")):
            if name in self._paths:
                return name
        ending = posixpath.normpath(below_root).lower()
        return self._by_ending.get(ending) or self._by_ending.get(f"{ending}.md")

    @cached_property
    def _by_ending(self) -> dict[str, str]:
        """Of several files with the same ending, the one with the shortest path."""
        found: dict[str, str] = {}
        for name in sorted(self._paths, key=lambda name: (name.count("/"), name)):
            parts = name.lower().split("/")
            for start in range(len(parts)):
                found.setdefault("/".join(parts[start:]), name)
        return found


class _Expansion:
    """Of one page."""

    def __init__(self, site: Site, name: str, text: str) -> None:
        self._site = site
        # The files that it took text from, and the paths that led to none.
        self.used: set[str] = set()
        self.missing: list[str] = []
        self._count = self._length = 0
        # The file and the part of it that each open include names, from the page inwards.
        self._open = [(name, "")]
        body = _body(text)
        self.text = text[: len(text) - len(body)] + self._expanded(body)

    def _expanded(self, text: str) -> str:
        text = self._without_comments(_SECTION_MARK.sub("", text))
        partials = dict(_PARTIAL.findall(text))
        text = _INCLUDE.sub(lambda found: self._replacement(found, partials), text)
        return re.sub(rf";(?={_SCISSORS})", "", text) if len(self._open) == 1 else text

    def _without_comments(self, text: str) -> str:
        is_vault = self._site.is_vault
        if "%%" not in text or not (is_vault or any(each["sign"] for each in _SIGN_OF_A_VAULT.finditer(text))):
            return text
        return _NOTE_COMMENT.sub(
            lambda found: "" if found["end"] or (is_vault and not found["code"]) else found[0], text
        )

    def _replacement(self, found: re.Match[str], partials: dict[str, str]) -> str:
        if found["code"]:
            # One that leads nowhere is an example of the syntax.
            known = len(self.missing)
            code = _IN_CODE.sub(lambda inner: self._template(inner) or inner[0], found[0])
            del self.missing[known:]
            return code
        if found["component"] in partials:
            props = arguments(found["props"])
            text = _IMPORT.sub("", self._included(partials[found["component"]])).strip("\n")
            return _placed(
                re.sub(r"\{props\.(\w+)\}", lambda prop: props.get(prop[1].lower(), "").strip("{}"), text), found
            )
        if found["note"]:
            path, _, part = found["note"].rstrip("\\").partition("#")
            if _ATTACHMENT.search(path) and not self._site.find(f"{path}.md", ()):
                return found[0]
            return _placed(self._included(path.strip() or self._open[-1][0], part, _note_part), found)
        if found["tag"]:  # One that leads nowhere may stand in indented code. Elsewhere it goes with the other tags.
            return self._template(found) or found[0]
        return self._template(found) if any(found[group] for group in _IN_CODE.groupindex) else found[0]

    def _template(self, found: re.Match[str]) -> str:
        if paths := found["snippet"] or found["snippets"]:
            lines = (line.strip(" \t>") for line in paths.split("\n"))
            named = (re.split(r":(?!/)", f"{line}:", maxsplit=1) for line in lines if line and line[0] != ";")
            texts = [self._included(path, part.removesuffix(":"), _snippet_part, ("",)) for path, part in named]
            return textwrap.indent("\n\n".join(texts), found["margin"], lambda line: True)
        written = found["tag"] or found["shortcode"] or found["bare"] or ""
        given = arguments(written)
        path = given.get("file") or given.get("path") or given.get("page") or given.get("", "")
        text = self._included(path, written, _tagged_part)
        if given.get("code") == "true":
            text = f"~~~~\n{text}\n~~~~"
        return _placed(text, found)

    def _included(
        self, path: str, part: str = "", select: Callable[[str, str], str] | None = None, first: tuple[str, ...] = ()
    ) -> str:
        name = self._site.find(path, (*first, posixpath.dirname(self._open[-1][0])))
        if (name, part) in self._open or ((name, "") in self._open and select is _tagged_part):
            return ""
        if name is None or (text := self._site.read(name)) is None:
            self.missing.append(path)
            return ""
        self.used.add(name)
        self._count, self._length = self._count + 1, self._length + len(text)
        if self._count > _MOST_INCLUDES or len(self._open) > _DEEPEST or self._length > limits.DOCUMENT_CHARACTERS:
            raise _LimitError(
                f"it includes more than {_MOST_INCLUDES:,} files, {_DEEPEST} levels or "
                f"{limits.DOCUMENT_CHARACTERS:,} characters. Split it, or name it in corpus.exclude."
            )
        is_page = name.lower().endswith((".md", ".markdown", ".mdx"))
        if select and part:
            text = select(text, part)
        self._open.append((name, part))
        text = self._expanded(_body(text)) if is_page else _SECTION_MARK.sub("", text)
        self._open.pop()
        return text.strip("\n")


def _body(text: str) -> str:
    found = FRONT_MATTER.match(text)
    return text[found.end() :] if found and re.search("[:=]", found[2]) else text


def _placed(text: str, found: re.Match[str]) -> str:
    """Further lines stay within the list item, note or quotation in which the first stands."""
    before = found.string[max(found.start() - 100, 0) : found.start()].rpartition("\n")[2]
    return text if before.strip(" \t>") else text.replace("\n", f"\n{before}")


def _snippet_part(text: str, part: str) -> str:
    """A section by its name, or lines such as 4:6 or 1:3,9:."""
    if not re.fullmatch(rf"{_LINES}(?:,{_LINES}){{0,20}}", part):
        marks = {mark[1]: mark for mark in _SECTION_MARK.finditer(text) if mark[2] == part}
        end = marks["end"].start() if "end" in marks else len(text)
        return textwrap.dedent(text[marks["start"].end() : end]) if "start" in marks else ""
    lines, chosen = text.removesuffix("\n").split("\n"), []
    for stretch in part.split(","):
        first, last, *_ = (int(number or 0) for number in f"{stretch}:".split(":"))
        chosen += lines[first - 1 if first > 0 else first : last or None]
    return "\n".join(chosen)


def _tagged_part(text: str, written: str) -> str:
    given = arguments(written)
    if start := given.get("start"):
        text = text.partition(start.replace("\\n", "\n"))[2]
    if end := given.get("end"):
        text = text.partition(end.replace("\\n", "\n"))[0]
    if re.fullmatch("[1-5]", offset := given.get("heading-offset", "")):
        text = _HEADING.sub(lambda found: "#" * int(offset) + found[0] if found["level"] else found[0], text)
    return text


def _note_part(text: str, part: str) -> str:
    """The block with this id, or a heading and all that stands under it."""
    if part.startswith("^"):
        above, mark, _ = f"{text}\n".partition(f"{part}\n")
        block = above.rstrip().rpartition("\n\n")[2] if mark else ""
        last_line = block.rpartition("\n")[2]
        is_item = above.endswith(" ") and re.match(r"\s*(?:[-*+]|\d+\.) ", last_line)
        return last_line if is_item else block
    headings = [found for found in _HEADING.finditer(text) if found["level"]]
    for own in headings:
        if folded(own["name"]) == folded(part.rpartition("#")[2]):
            ends = (each for each in headings if each.start() > own.start() and each["level"] <= own["level"])
            return text[own.start() : next((each.start() for each in ends), None)]
    return ""
