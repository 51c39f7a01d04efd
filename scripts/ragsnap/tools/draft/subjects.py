"""What a document is about, in the words with which a query would name it."""

import re

from ragsnap.tools.draft import clauses, prose
from ragsnap.tools.draft.passages import Page
from ragsnap.tools.draft.words import as_typed, spelled_out, terms, words

_NUMBERING = re.compile(
    r"(?i)^(?:(?:chapter|section|appendix|part|step|kapitel)\s+\w{1,3}[.:]\s*|第\s*\w{1,4}\s*[章节]\s*|"
    r"(?:[A-Z]\.)?\d{1,2}(?:\.\d+)*[.)、]\s*(?!\d)|(?:[A-Z]|\d+)(?:\.\d+)+\s+|Q\d*[:.]\s*|问[:：]\s*)"
)
_STOCK = re.compile(
    r"(?i)(?:overview|introduction|summary|background|notes?|examples?|see also|references?|footnotes|conclusions?|"
    r"usage|description|details|other|misc\w*|general|prerequisites|requirements|(?:next|first) steps|follow-up|"
    r"further reading|(?:table of )?contents|index|readme|faq|related.*|acknowledge?ments|appendix|preface|"
    r"概述|简介|介绍|示例|参考|目录|序言|附录.*)$"
)
# These say what sort of text follows, and nothing of its subject.
_VAGUE = terms(
    "advanced basic simple normal general common typical overview introduction introducing note tip example first "
    "highlight next step using used working getting started way thing object detail information"
)
_GENRE = re.compile(r"(?i)\s+(?:howto|guide|reference|manual|handbook|tutorial|cookbook|runbook|faq|overview)$")
_BREAK = re.compile(r"\s+[-–—|]+\s+|[:：]\s+|：")
# The title of a longer document is a book's, which nobody types in front of what they look for.
_BOOK_BYTES = 150_000


def unnumbered(heading: str) -> str:
    return _NUMBERING.sub("", heading)


def is_stock(heading: str) -> bool:
    return bool(_STOCK.match(heading))


def specific_terms(text: str) -> set[str]:
    return terms(text) - _VAGUE


class Subject:
    def __init__(self, page: Page) -> None:
        parts = _title_parts(page)
        # The title as it would be typed, or nothing where it says nothing, as a file's name often does.
        self.title = " ".join(parts)
        self.terms = terms(self.title)
        self.is_book = page.survey.listed[page.doc_id].size > _BOOK_BYTES
        name = _GENRE.sub("", parts[0]) if parts and not self.is_book else ""
        # What "Configuring projects" is about is projects.
        name = clauses.without_article(re.sub(r"^[a-z]{2,}ing (?:with |on )?(?!and )", "", name))
        self._name = name if len(words(name)) <= 3 and "?" not in name else ""

    def named_in(self, text: str) -> str:
        """A query for a section's words: the subject in front, if they need it. Empty if none would read well."""
        own, name = specific_terms(text), terms(self._name)
        is_wanted = name and len(own) < 3
        if own and is_wanted and not terms(text) & name and len(words(f"{self._name} {text}")) <= 7:
            return f"{self._name} {text}"
        return text if len(own) >= (2 if self.is_book or own & self.terms else 3) else ""


def _title_parts(page: Page) -> list[str]:
    title = clauses.without_article(unnumbered(prose.plain(page.title))).rstrip(".。")
    is_file_name = page.title == page.document.fallback_title
    if is_stock(title.strip("_")) or (is_file_name and re.search(r"\d|\.", title)):
        return []
    # A name such as DaemonSet stays whole only where the text uses it.
    text = " ".join(passage.body for passage in page.passages).lower()

    def typed(part: str) -> str:
        return as_typed(
            " ".join(
                spelled_out(word) if word.isalpha() and word.lower() not in text else word for word in part.split()
            )
        )

    whole = title if "-" in title and title.lower() in text else spelled_out(title)
    return [typed(part) for part in _BREAK.split(whole) if part.strip()]
