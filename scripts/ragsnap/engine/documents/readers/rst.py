"""Reads reStructuredText through docutils, including the directives and roles that only Sphinx knows."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from docutils import nodes, utils
from docutils.core import publish_doctree
from docutils.parsers.rst import Directive, directives, roles
from docutils.parsers.rst.directives.tables import CSVTable
from docutils.readers.standalone import Reader
from docutils.statemachine import StringList, string2lines
from docutils.transforms import Transform
from lxml import etree

from ragsnap.base import limits
from ragsnap.base.text import listed
from ragsnap.engine.documents.converted import Converted, UnreadableError, check_elements, check_length, legible, names
from ragsnap.engine.documents.readers.elements import Element, write_elements
from ragsnap.engine.documents.readers.html import visible_fragment

_LONGEST_LINE = 100_000
_SETTINGS = {
    # No docutils.conf, no file or address that a directive names, and no message on the terminal.
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "warning_stream": False,
    "report_level": 1,
    "halt_level": 5,
    "traceback": True,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "syntax_highlight": "none",
    "line_length_limit": _LONGEST_LINE,
}
_TAGS = {
    "bullet_list": "ul",
    "enumerated_list": "ol",
    "list_item": "li",
    "definition": "dd",
    "field_body": "dd",
    "description": "dd",
    "option": "span",
    "option_string": "span",
    "option_argument": "span",
    "literal_block": "pre",
    "doctest_block": "pre",
    "math_block": "pre",
    "table": "table",
    "row": "tr",
    "entry": "td",
    "reference": "a",
    "superscript": "sup",
}
_LIST_TYPES = {"loweralpha": "a", "upperalpha": "A", "lowerroman": "i", "upperroman": "I"}
_UNSEEN = (nodes.comment, nodes.substitution_definition, nodes.pending, nodes.meta, nodes.decoration)
# A field list at the very top is for the site generator.
_PAGE_FIELDS = frozenset({"orphan", "tocdepth", "nosearch", "nocomments", "no-search"})
_UNSEEN_DIRECTIVES = names(
    "toctree contents index highlight currentmodule default-domain default-role role program sectionauthor "
    "moduleauthor codeauthor tabularcolumns testsetup testcleanup sectnum target-notes title spelling todo graphviz"
)
_CODE = names("code code-block sourcecode doctest testcode testoutput productionlist math")
# Their argument is a condition, a layout or an anchor, and says nothing to a reader.
_WRAPPERS = names("only ifconfig container rst-class cssclass hlist grid glossary tabs module")
_LABELS = {
    "versionadded": "Added in version",
    "versionchanged": "Changed in version",
    "deprecated": "Deprecated since version",
    "deprecated-removed": "Deprecated, and then removed, in versions",
    "seealso": "See also:",
    "availability": "Availability:",
    **{name: f"{name.title()}:" for name in names("attention caution danger error hint important note tip warning")},
}
_OPTION = re.compile(r":([\w-]+):(?:\s+(.*)|$)")
_SHOWN_OPTIONS = ("caption", "alt")
_OBJECT_ROLES = names("attr class const data exc func meth mod obj token")
_MOST_INCLUDES = 100


def read_rst(text: str, include: Callable[[str], str | None]) -> Converted:
    """`include` gives the text of the file at a path, or None where that may not be read."""
    if any(len(line) > _LONGEST_LINE for line in text.split("\n")):
        raise UnreadableError(f"it has a line of more than {_LONGEST_LINE:,} characters")
    includes, root = _Includes(include), etree.Element("div")
    settings = _SETTINGS | {"includes": includes}
    try:
        with _own_directives_and_roles():
            document = publish_doctree(includes.counted(text), reader=_LimitedReader(), settings_overrides=settings)
        for node in document.children:
            _append(root, node, 0)
    except UnreadableError:
        raise
    except RecursionError:
        raise UnreadableError("it is nested too deeply to be read") from None
    except Exception as error:  # docutils reports most faults in the tree, and raises what it did not foresee.
        raise UnreadableError(f"docutils cannot parse it ({type(error).__name__}: {str(error)[:100]})") from None
    descriptions = (meta["content"] for meta in document.findall(nodes.meta) if meta.get("name") == "description")
    refused = listed(list(dict.fromkeys(includes.refused)))
    warnings = (f"includes that are not documents of the corpus were not read: {refused}",) if includes.refused else ()
    return Converted(write_elements(root), description=next(descriptions, ""), warnings=warnings)


def _append(parent: Element, node: Any, depth: int) -> None:
    if isinstance(node, _UNSEEN) or (isinstance(node, nodes.field) and node[0].astext() in _PAGE_FIELDS):
        return
    if isinstance(node, nodes.Text):
        _append_text(parent, "span", node.astext())
    elif isinstance(node, nodes.system_message):
        # What docutils could not parse, such as a crooked table, is kept as it was typed.
        for source in node.findall(nodes.literal_block):
            if not re.match(r"(?i).*(?:title (?:under|over)line too short)", node[0].astext()):
                _append_text(parent, "pre", source.astext())
    elif isinstance(node, nodes.problematic):
        _append_text(parent, "span", re.sub(r"^[`|]|[`|]?_*$", "", node.astext()))
    elif isinstance(node, nodes.raw):
        fragment = visible_fragment(node.astext())
        if isinstance(node.parent, nodes.TextElement):
            etree.strip_tags(fragment, "body", "p")
        parent.append(fragment)
    elif isinstance(node, nodes.image):
        _append_text(parent, "span", f" {node['alt']} " if node.get("alt") else "")
    elif isinstance(node, nodes.footnote_reference | nodes.citation_reference | nodes.label):
        _append_text(parent, "span", f"[{node.astext()}]")
    else:
        element = etree.SubElement(parent, _tag(node, depth), _attributes(node))
        element.text = _separator(node)
        for child in node.children:
            _append(element, child, depth + isinstance(node, nodes.section))


def _separator(node: nodes.Element) -> str:
    """What the parser took from before a node."""
    if isinstance(node, nodes.option):
        return "" if node is node.parent[0] else ", "
    return " : " if isinstance(node, nodes.classifier) else node.get("delimiter", "")


def _append_text(parent: Element, tag: str, text: str) -> None:
    etree.SubElement(parent, tag).text = legible(text)


def _tag(node: nodes.Element, depth: int) -> str:
    if isinstance(node, nodes.title) and isinstance(node.parent, nodes.section):
        return f"h{min(depth, 6)}"
    if isinstance(node, nodes.title) and isinstance(node.parent, nodes.table):
        return "caption"
    if isinstance(node, nodes.entry) and isinstance(node.parent.parent, nodes.thead):
        return "th"
    return _TAGS.get(node.tagname or "", "span" if isinstance(node, nodes.Inline) else "div")


def _attributes(node: nodes.Element) -> dict[str, str]:
    if isinstance(node, nodes.entry):
        return {"rowspan": str(node.get("morerows", 0) + 1), "colspan": str(node.get("morecols", 0) + 1)}
    if isinstance(node, nodes.enumerated_list):
        return {"start": str(node.get("start", 1)), "type": _LIST_TYPES.get(node.get("enumtype", ""), "1")}
    return {"href": legible(node["refuri"])} if "refuri" in node else {}


class _Includes:
    def __init__(self, read: Callable[[str], str | None]) -> None:
        self._read, self._followed = read, 0
        self._lines = self._length = 0
        self.refused: list[str] = []

    def text(self, path: str) -> str:
        """The count ends a file that includes itself."""
        self._followed += 1
        text = self._read(path) if self._followed <= _MOST_INCLUDES else ""
        # <isonum.txt> and its like are docutils' own lists of characters.
        if text is None and not path.startswith("<"):
            self.refused.append(path)
        return self.counted(text or "")

    def counted(self, text: str) -> str:
        self._lines, self._length = self._lines + text.count("\n"), self._length + len(text)
        check_length(self._length)
        if self._lines > limits.RST_LINES:
            raise UnreadableError(f"it has more than {limits.RST_LINES:,} lines, with what it includes. Split it")
        return text


class _StandIn(Directive):
    """Takes any arguments and options, and shows what a reader of the built page would see."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        name = self.name.lower().rpartition(":")[2]
        argument, options, body = self._parts()
        if name in _UNSEEN_DIRECTIVES:
            return []
        if name == "date":  # A chunk must not change from one day to the next.
            return [nodes.inline()]
        if name == "raw" and (source := options.get("file") or options.get("url")):
            self.state.document.settings.includes.refused.append(source)
        if name in ("include", "literalinclude"):
            return self._included(argument, options, is_code=name == "literalinclude")
        if name == "raw":
            return [nodes.raw("", "\n".join(body))] if "html" in argument.split() else []
        shown = [options[key] for key in _SHOWN_OPTIONS if options.get(key)]
        if name in _CODE:
            code = "\n".join([argument, *body] if name in ("math", "productionlist") else body)
            return [*map(self._paragraph, shown), nodes.literal_block("", code)]
        if name not in _WRAPPERS and name not in ("image", "figure"):
            if "version" in _LABELS.get(name, ""):
                argument = argument.replace("\n", ": ", 1)
            shown.insert(0, f"{_LABELS.get(name, '')} {argument}".strip())
        if name in _LABELS or not shown:
            return [*map(self._paragraph, shown), self._parsed(body)]
        # A signature stays with its description.
        return [*map(self._signature, shown), nodes.definition("", self._parsed(body))]

    def _parts(self) -> tuple[str, dict[str, str], StringList]:
        """The block is cut at its first blank line: above are arguments and options, below is the content."""
        source = self.block_text.split("\n")
        has_head = not source[0].rstrip().endswith("::") or (len(source) > 1 and source[1].strip())
        lines = list(self.content)
        head_length = next((at for at, line in enumerate(lines) if not line.strip()), len(lines)) if has_head else 0
        arguments: list[str] = []
        options: dict[str, str] = {}
        for line in lines[:head_length]:
            if option := _OPTION.match(line.strip()):
                options[option[1]] = option[2] or ""
            elif options:
                options[next(reversed(options))] += f" {line.strip()}"
            else:
                arguments.append(line.strip())
        if self.name.lower() in _CODE - {"math", "productionlist"} and not options:
            # Code that follows the directive with no blank line is code all the same.
            head_length = min(head_length, 0 if source[0].rstrip().endswith("::") else 1)
        return "\n".join(arguments), options, self.content[head_length:]

    def _paragraph(self, text: str) -> nodes.Element:
        return nodes.paragraph("", "", *self.state.inline_text(text, self.lineno)[0])

    def _signature(self, text: str) -> nodes.Element:
        return self._paragraph(text) if "`" in text else nodes.paragraph("", text.replace("\\\n", " "))

    def _parsed(self, lines: StringList) -> nodes.Element:
        container = nodes.container()
        self.state.nested_parse(lines, self.content_offset, container)
        return container

    def _included(self, path: str, options: dict[str, str], is_code: bool) -> list[nodes.Node]:
        within = str(self.state_machine.get_source_and_line(self.lineno)[0])
        path = posixpath.join(posixpath.dirname(within), path)
        text = self.state.document.settings.includes.text(path)
        if after := options.get("start-after"):
            text = text.partition(after)[2]
        if before := options.get("end-before"):
            text = text.partition(before)[0]
        if is_code or "literal" in options or "code" in options:
            return [nodes.literal_block("", text)]
        self.state_machine.insert_input([*string2lines(text, convert_whitespace=True), ""], path)
        return []


class _CsvTable(CSVTable):
    """docutils is told to read no file, and would answer with the directive's source."""

    def run(self) -> Sequence[nodes.table | nodes.system_message]:
        if source := self.options.get("file") or self.options.get("url"):
            self.state.document.settings.includes.refused.append(source)
            return []
        return super().run()


class _SubstitutionLimit(Transform):
    """Substitutions within substitutions multiply, so they are measured before docutils makes them."""

    default_priority = 219

    def apply(self) -> None:
        definitions = {name.lower(): each for name, each in self.document.substitution_defs.items()}
        # Name -> its elements and its characters.
        sizes: dict[str, tuple[int, int]] = {}

        def size_of(node: nodes.Element) -> tuple[int, int]:
            elements, length = len(node.children), len(node.astext())
            for reference in node.findall(nodes.substitution_reference):
                name = reference["refname"].lower()
                if name not in sizes:
                    sizes[name] = 0, 0  # docutils reports one that contains itself.
                    sizes[name] = size_of(definitions.get(name, nodes.inline()))
                elements, length = elements + sizes[name][0], length + sizes[name][1]
            return elements, length

        if definitions:
            elements, length = size_of(self.document)
            check_elements(elements)
            check_length(length)


class _LimitedReader(Reader):  # type: ignore[type-arg]
    def get_transforms(self) -> list[type[Transform]]:
        return [*super().get_transforms(), _SubstitutionLimit]


def _role(name: str, source: str, text: str, *_: Any, **__: Any) -> tuple[list[nodes.Node], list[nodes.Node]]:
    """:ref:`the title <target>` reads "the title", and :func:`~os.path.join` reads "join"."""
    name, text = name.rpartition(":")[2], utils.unescape(text)
    if name.startswith("raw-html"):
        return [nodes.raw(source, text)], []
    title, bracket, target = text.rpartition("<")
    if not (bracket and title.strip() and target.endswith(">")):
        title, target = text.lstrip("!"), text
        if name in _OBJECT_ROLES:
            title = title.rpartition(":")[2] if name == "token" else title.lstrip(".")
        if title.startswith("~") and name not in ("file", "samp", "command"):
            title = title[1:].rpartition(".")[2]
    title = f"{name.upper()} {title}" if name in ("pep", "rfc") and title.isdigit() else title.strip()
    if name == "doc":
        return [nodes.reference(source, title, refuri=f"{target.rstrip('>')}.rst")], []
    return [nodes.inline(source, title)], []


@contextmanager
def _own_directives_and_roles() -> Iterator[None]:
    """docutils keeps both in globals, so its look-ups are replaced for one parse, as Sphinx does it."""
    find_directive, find_role = directives.directive, roles.role
    replaced = {"include", "raw", "figure", "class", "date", *_UNSEEN_DIRECTIVES, *_CODE, *_WRAPPERS, *_LABELS}

    def directive(name: str, language: Any, document: nodes.document) -> tuple[Any, list[Any]]:
        if name.lower() == "csv-table":
            return _CsvTable, []
        known = None if name.lower() in replaced else find_directive(name, language, document)[0]
        return known or _StandIn, []

    directives.directive, roles.role = directive, lambda *_: (_role, [])  # type: ignore[assignment]
    try:
        yield
    finally:
        directives.directive, roles.role = find_directive, find_role
