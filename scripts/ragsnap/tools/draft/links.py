"""The words with which documents link to one another."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from ragsnap.suite.corpus.files import kind_of
from ragsnap.tools.draft import prose
from ragsnap.tools.draft.prose import query_key

_DEFINITION = re.compile(r"(?m)^ {0,3}\[([^\[\]\n]+)\]:[ \t]*(\S+)")
_WIKI_LINK = re.compile(r"\[\[([^\[\]|\n]+)\|([^\[\]\n]+)\]\]")
_FOLDER_PAGES = ("index", "_index", "readme")


def links_in(text: str) -> Iterator[tuple[str, str]]:
    """Each link's words, and its address as written."""
    text = prose.without_code(text)
    defined = {label.lower(): address for label, address in _DEFINITION.findall(text)}
    for is_image, shown, inline, label in prose.LINK.findall(text):
        address = inline or defined.get((label or shown).lower(), "")
        if address.strip() and not is_image:
            yield shown, address.split()[0]
    for page, shown in _WIKI_LINK.findall(text):
        yield shown, page


def page_path(path: str) -> str:
    """The same for each way in which a site spells a page: a.md, a.html, a/ and a/index.md."""
    stem = posixpath.splitext(path)[0] if kind_of(path) else path.rstrip("/")
    folder, name = posixpath.split(stem)
    return folder if name.lower() in _FOLDER_PAGES else stem


def is_folder_page(path: str) -> bool:
    return posixpath.splitext(posixpath.basename(path))[0].lower() in _FOLDER_PAGES


def _page_name(path: str) -> str:
    return page_path(path).lower()


def link_words(links: Iterable[tuple[str, str, str]], doc_ids: Iterable[str]) -> dict[str, dict[str, set[str]]]:
    """The words that lead to each document and to no other, the most used first, each with who uses them.

    A link is its document, its words and its address.
    """
    pages = {_page_name(doc_id): doc_id for doc_id in doc_ids}
    by_last_part = defaultdict(list)
    for name, doc_id in pages.items():
        by_last_part[posixpath.basename(name)].append(doc_id)
    uses: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    targets = defaultdict(set)
    for source, written, address in links:
        path = unquote(re.split("[#?]", address.strip("<>"))[0])
        if not path or ":" in path or path.startswith("//"):
            continue
        target = next((pages[name] for name in _readings(source, path) if name in pages), "")
        if not target and "/" not in path and len(namesakes := by_last_part[_page_name(path)]) == 1:
            target = namesakes[0]
        if target and target != source:
            shown = prose.plain(written)
            uses[target, shown].add(source)
            targets[query_key(shown)].add(target)
    found: dict[str, dict[str, set[str]]] = {}
    for target, shown in sorted(uses, key=lambda use: (-len(uses[use]), use)):
        if len(targets[query_key(shown)]) == 1:
            found.setdefault(target, {})[shown] = uses[target, shown]
    return found


def _readings(source: str, path: str) -> Iterator[str]:
    """The pages that an address may mean, the likeliest first."""
    if path.startswith("/"):
        # The corpus may be any folder of the site.
        parts = path.strip("/").split("/")
        yield from (_page_name("/".join(parts[start:])) for start in range(len(parts)))
    else:
        for folder in (posixpath.dirname(source), _page_name(source), ""):
            yield _page_name(posixpath.normpath(posixpath.join(folder, path)))
