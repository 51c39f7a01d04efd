"""The part of a sentence or title that someone might type. The patterns are English; other text must be short."""

import re

import regex

from ragsnap.tools.draft import prose
from ragsnap.tools.draft.page import Page
from ragsnap.tools.draft.prose import as_typed, is_content, spelled_out, terms, words

FEWEST_WORDS, MOST_WORDS = 3, 12
# Such words lean on what the reader has just read.
_LEANING = re.compile(
    r"(?i)\b(?:this|these|those|it|its|they|them|their|he|she|we|our|us|here|above|below|following|former|latter|such|"
    r"same|also|too(?! \w)|then|either|other|another|given|certain|instead|both|else|otherwise|"
    r"necessary|corresponding|example|figure|todo|"
    r"dies\w*|ce|cette|ces|est[aeo]s?)\b|^(?:that|there|some|all|and|but|or|so)\b|这|该|此|它|其|上述|以下|如下|下面|下列"
)
_NOT_TYPED = re.compile(r"""[][{}<>|=$%@#*"“”\\():;~^&（）：；]|\w/\w+/|\s/|--|\.\.|\bX{2,}\b""")
_LEAD_IN = re.compile(
    r"(?i)^(?:(?:this|the|an?) (?:\w+ ){0,2}?(?:(?:is |are |will be |can be |gets )?"
    r"(?:fire[sd]|triggered|raised|thrown|returned|shown|occurs?|appears?|happens?) (?:when(?:ever)?|if)|"
    r"(?:means|indicates|shows)(?: that)?)|note that|please note that) "
)
_ASIDE = re.compile(r"\s\([^()]*\)")
_CLAUSE_END = regex.compile(
    r"^[^,]*\K,\s(?=and |or )|,\s(?=\w+ing\b|"
    r"(?:as|for|e\.g|i\.e|such|like|in|with|see|please|it|the|an?)\b)|;|\s[-–—]\s|[，；]|:\s|"
    r",?\s(?:because|so that|so|which|whereas|while|unless|although|but|thus|"
    r"and (?:can|cannot|is|are|will|may|has|have|does|thus|then|it|the))\s"
)
_AUXILIARY = re.compile(
    r"\b(?:is|are|has|have|cannot|can not|can't|does not|doesn't|do not|did not|won't|fails?|failed)\b"
)
_TROUBLE = re.compile(
    r"(?i)\b(?:not|no|cannot|can't|doesn't|won't|unable|fail\w*|errors?|issues|missing|lost|stuck|slow|down|full|"
    r"expire\w*|exceed\w*|reject\w*|refused|denied|crash\w*|too|unavailable|inconsistent|misconfigured|behind|"
    r"unreachable|degraded|dropp\w+|disappeared|broken|corrupt\w*|invalid|mismatch|over\w{4,}ed|(?:more|longer) than)\b"
)
# Orders to the reader, and openings that are no subject.
_NO_STATEMENT = re.compile(
    r"(?i)^(?:check|see|use|make|ensure|verify|run|try|look|note|add|set|follow|refer|find|investigate|inspect|do|"
    r"please|if|when|once|after|before|in|on|for|to|as|by|with|from|at|since|while|because|maybe|however|usually|"
    r"depending|what|which|how|where|why|whether|although|unless|without|only|now|first|finally|thus|therefore)\b"
    r"|\b(?:you|your|I|may|might|could|would|should|will|be sure)\b"
)
# The comma must end the purpose, and not be the first of a list.
_PURPOSE = re.compile(
    r"^(?:In order to|To|If you (?:want|need|wish) to) ([a-z][^,]+),"
    r"(?! (?:[\w-]+ ){0,2}[\w-]+, (?:and|or) | (?:and|or|but) )"
)
# These are what the writer or the reader is doing, and no task.
_READING = re.compile(
    r"(?:learn|read (?:more|about)|help|demonstrate|illustrate|understand|summari[sz]e|see (?:how|why|what|more)|"
    r"get started|begin|do|be|give|put|clarify|explain|recap|follow|continue|proceed|know)\b"
)
# "To find the cause, we bred mice" tells what was done, and not how to do it.
_REPORTING = re.compile(r"\b(?:we|was|were|been)\b")
_CONDITION = re.compile(r"^(?:If|When) ([^,]+),")
_ARTICLE = re.compile(r"(?i)^(?:a number of|the|an?) ")
_PHRASE_END = re.compile(r"[:;]|\s[-–—]\s|\s\(|\s(?:in|by|with|for|from|using|via|through|during|among|after|at|on)\s")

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
# "Configuring projects" is about projects, and "Using uv with Docker" about Docker.
_BEFORE_THE_SUBJECT = re.compile(r"^(?:[a-z]{2,}ing (?:\S+ )?(?:with|on|in) |[a-z]{2,}ing (?!and ))")
_BREAK = re.compile(r"\s+[-–—|]+\s+|[:：]\s+|：")
# The title of a longer document is a book's, which nobody types in front of what they look for.
_BOOK_BYTES = 150_000


def stands_alone(text: str) -> bool:
    return not _LEANING.search(text) and not _NOT_TYPED.search(text)


def tells_of_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text))


def purpose(sentence: str) -> str:
    """ "To rotate a key, open Settings" answers "how to rotate a key"."""
    found = _PURPOSE.match(sentence)
    if not found or not _is_typable(found[1]) or _READING.match(found[1]) or _REPORTING.search(sentence):
        return ""
    return f"how to {found[1]}".replace(" your ", " my ")


def first_clause(sentence: str) -> str:
    """The state of things that a sentence starts with, as in "the disk is full, so writes fail"."""
    sentence = _ASIDE.sub("", _LEAD_IN.sub("", sentence))
    if condition := _CONDITION.match(sentence):
        sentence = condition[1]
    clause = without_article(_CLAUSE_END.split(sentence)[0].rstrip(".!。！ "))
    return clause if stands_alone(clause) and "," not in clause and not _NO_STATEMENT.search(clause) else ""


def is_statement(clause: str) -> bool:
    return _is_typable(clause) and bool(_AUXILIARY.search(clause))


def in_keywords(clause: str) -> str:
    """As people type into a search box, with no grammar. Empty if that leaves too few words or too many."""
    kept = [word for word in words(clause) if is_content(word) or word in ("no", "not", "cannot")]
    return " ".join(kept) if FEWEST_WORDS <= len(kept) <= 6 else ""


def without_article(text: str) -> str:
    return _ARTICLE.sub("", text)


def whole_start(sentence: str) -> str:
    """A description's first clause, if that is short enough to type. It is never cut within a clause."""
    clause = without_article(_CLAUSE_END.split(_ASIDE.sub("", sentence))[0].rstrip(".!。！ "))
    is_cut_list = "," in clause and not re.search(r" (?:and|or) ", clause)
    return clause if _is_typable(clause) and not is_cut_list else ""


def shortened(title: str) -> str:
    """A long title, up to the last break that leaves a whole phrase. Empty if it has none."""
    title = without_article(title.rstrip(".。 "))
    if _is_typable(title, strictly=False):
        return title
    starts = (title[: found.start()].strip(", ") for found in reversed(list(_PHRASE_END.finditer(title[:300]))))
    whole = (start for start in starts if not start.endswith(("ed", "ing", "ly")))
    return next((start for start in whole if _is_typable(start, strictly=False)), "")


def _is_typable(text: str, strictly: bool = True) -> bool:
    found = words(text)
    if not FEWEST_WORDS <= len(found) <= MOST_WORDS or not is_content(found[-1]):
        return False
    return stands_alone(text) if strictly else not _NOT_TYPED.search(text)


def unnumbered(heading: str) -> str:
    return _NUMBERING.sub("", heading)


def is_stock(heading: str) -> bool:
    return bool(_STOCK.match(heading))


def specific_terms(text: str) -> set[str]:
    return terms(text) - _VAGUE


class Subject:
    """What a document is about, in the words with which a query would name it."""

    def __init__(self, page: Page) -> None:
        parts = _title_parts(page)
        # The title as it would be typed, or nothing where it says nothing, as a file's name often does.
        self.title = " ".join(parts)
        self.terms = terms(self.title)
        self._is_book = page.survey.listed[page.doc_id].size > _BOOK_BYTES
        name = _GENRE.sub("", parts[0]) if parts and not self._is_book else ""
        name = without_article(_BEFORE_THE_SUBJECT.sub("", name))
        self._name = name if len(words(name)) <= 3 and "?" not in name else ""

    def named_in(self, text: str) -> str:
        """A query for a section's words: the subject in front, if they need it. Empty if none would read well."""
        own, name = specific_terms(text), terms(self._name)
        is_wanted = name and len(own) < 3
        if own and is_wanted and not terms(text) & name and len(words(f"{self._name} {text}")) <= 7:
            return f"{self._name} {text}"
        return text if len(own) >= (2 if self._is_book or own & self.terms else 3) else ""


def _title_parts(page: Page) -> list[str]:
    title = without_article(unnumbered(prose.plain(page.title))).rstrip(".。")
    is_file_name = page.title == page.document.fallback_title
    if is_stock(title.strip("_")) or (is_file_name and re.search(r"\d|\.", title)):
        return []
    # A name such as DaemonSet stays whole only where the text uses it.
    text = " ".join(passage.body for passage in page.passages).lower()

    def typed(word: str) -> str:
        return as_typed(spelled_out(word) if word.isalpha() and word.lower() not in text else word)

    whole = title if "-" in title and title.lower() in text else spelled_out(title)
    return [" ".join(map(typed, part.split())) for part in _BREAK.split(whole) if part.strip()]
