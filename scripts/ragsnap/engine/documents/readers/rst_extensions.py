"""Stand-ins for the directives and roles that docutils lacks, or that would read a file."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from docutils import nodes, utils
from docutils.parsers.rst import Directive, directives, roles
from docutils.parsers.rst.directives.tables import CSVTable
from docutils.readers.standalone import Reader
from docutils.statemachine import StringList, string2lines
from docutils.transforms import Transform

from ragsnap.base import limits
from ragsnap.engine.documents.converted import UnreadableError, check_elements, check_length, names

_UNSEEN = names(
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
    **{
        name: f"{name.title()}:"
        for name in ["attention", "caution", "danger", "error", "hint", "important", "note", "tip", "warning"]
    },
}
_OPTION = re.compile(r":([\w-]+):(?:\s+(.*)|$)")
_SHOWN_OPTIONS = ("caption", "alt")
_OBJECT_ROLES = names("attr class const data exc func meth mod obj token")
_MOST_INCLUDES = 100


class Includes:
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
            self.refuse(path)
        return self.counted(text or "")

    def counted(self, text: str) -> str:
        self._lines, self._length = self._lines + text.count("\n"), self._length + len(text)
        check_length(self._length)
        if self._lines > limits.RST_LINES:
            raise UnreadableError(f"it has more than {limits.RST_LINES:,} lines, with what it includes. Split it")
        return text

    def refuse(self, path: str) -> None:
        if path not in self.refused:
            self.refused.append(path)


class _StandIn(Directive):
    """Takes any arguments and options, and shows what a reader of the built page would see."""

    has_content = True
    includes: Includes

    def run(self) -> list[nodes.Node]:
        name = self.name.lower().rpartition(":")[2]
        argument, options, body = self._parts()
        if name in _UNSEEN:
            return []
        if name == "date":  # A chunk must not change from one day to the next.
            return [nodes.inline()]
        if name == "raw" and (source := options.get("file") or options.get("url")):
            self.includes.refuse(source)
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

    def _parsed(self, lines: StringList, with_sections: bool = False) -> nodes.Element:
        container = nodes.container()
        self.state.nested_parse(lines, self.content_offset, container, match_titles=with_sections)
        return container

    def _included(self, path: str, options: dict[str, str], is_code: bool) -> list[nodes.Node]:
        within = str(self.state_machine.get_source_and_line(self.lineno)[0])
        path = posixpath.join(posixpath.dirname(within), path)
        text = self.includes.text(path)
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

    includes: Includes

    def run(self) -> Sequence[nodes.table | nodes.system_message]:
        if source := self.options.get("file") or self.options.get("url"):
            self.includes.refuse(source)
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


class LimitedReader(Reader):  # type: ignore[type-arg]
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
def own_directives_and_roles(includes: Includes) -> Iterator[None]:
    """docutils keeps both in globals, so its look-ups are replaced for one parse, as Sphinx does it."""
    stand_in = type("StandIn", (_StandIn,), {"includes": includes})
    csv_table = type("CsvTable", (_CsvTable,), {"includes": includes})
    find_directive, find_role = directives.directive, roles.role
    replaced = {"include", "raw", "figure", "class", "date", *_UNSEEN, *_CODE, *_WRAPPERS, *_LABELS}

    def directive(name: str, language: Any, document: nodes.document) -> tuple[Any, list[Any]]:
        if name.lower() == "csv-table":
            return csv_table, []
        known = None if name.lower() in replaced else find_directive(name, language, document)[0]
        return known or stand_in, []

    def role(name: str, *_: Any) -> tuple[Any, list[Any]]:
        return _role, []

    directives.directive, roles.role = directive, role  # type: ignore[assignment]
    try:
        yield
    finally:
        directives.directive, roles.role = find_directive, find_role
