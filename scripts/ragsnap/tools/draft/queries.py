"""Every query that a document's own text offers, each with a guess at how much it reads like a person's."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from ragsnap.tools.draft import phrases, prose
from ragsnap.tools.draft.drafts import Kind
from ragsnap.tools.draft.keywords import noun_phrases
from ragsnap.tools.draft.page import Page, Passage
from ragsnap.tools.draft.phrases import Subject, is_stock, specific_terms, unnumbered
from ragsnap.tools.draft.prose import UNSPACED, as_typed, query_key, spelled_out, terms, words

_DESCRIBING = re.compile(
    r"(?i)^(?:(?:this|the) \w+ (?:describes|explains|shows|covers)(?: you)?|learn(?: about)?|find out|"
    r"an? (?:\w+ )?(?:guide|introduction|overview) (?:to|of|on|for)) "
)
_POINTING = re.compile(
    r"(?i)\b(?:click|here)\b|^(?:back|next|previous|more|section|chapter|see|read|learn)\b|"
    r"\b(?:link|page|section|chapter|more|docs?|documentation|guides?|reference|concepts?|overview|tutorial)$"
)
_ASKING = re.compile(
    r"(?i)(?:how|what|why|when|where|which|who|(?:can|do|should|must|am|will) I|is there)\b|.*[^\x00-\x7f]"
)
_REFERRING = re.compile(r"(?i)\b(?:this|these|that|those|it|they|them|here)\W*$|\b(?:this|these)\b|^(?:and|but|so)\b")
_CODE = re.compile(
    r"(?<![A-Za-z0-9_/.$-])(?:[A-Z]{2,8}[-_]?\d{3,6}|E\d{3,6}|0x[0-9A-Fa-f]{8}|(?:ERR|ERROR|E)(?:_[A-Z0-9]+)+|"
    r"(?:[A-Z][a-z0-9]+){2,}(?:Error|Exception))(?![A-Za-z0-9_/-]|\.\w)"
)
_STANDARD = re.compile(r"(?:RFC|ISO|SHA|AES|RSA|UTF|PEP|IEC|IEEE|CP|GB|EUR|USD|GBP)[-_]?\d")
_ABOUT_ERRORS = re.compile(r"(?i)err|exception|fail|code|reject|refus|return|raise|status|fehler|错误|失败|报错")
_OPTION_ROW = re.compile(r"(?m)^\| *`?([a-z][a-z0-9]+(?:[_.][a-z0-9]+|[A-Z][a-z0-9]+)+)`? *\|.*")
_MOST_SENTENCES = 60


class Candidate(NamedTuple):
    worth: float
    kind: Kind
    query: str
    # The text from which the keyword is taken, and its section. A query for the whole document has none.
    answer: str = ""
    passage: Passage | None = None
    # Whether it is the whole of the title.
    is_name: bool = False
    # Where the query names the very fact that is looked for.
    keyword: str = ""


def candidates(page: Page) -> Iterator[Candidate]:
    subject = Subject(page)
    yield from _of_links(page, subject)
    yield from _of_the_whole(page, subject)
    for number, passage in enumerate(page.passages):
        yield from _of_heading(page, passage, subject)
        yield from _questions(passage)
        yield from _of_sentences(passage, subject, is_opening=number == 0)
        yield from _codes(page, passage)
        yield from _options(page, passage, subject)
        yield from _telling_words(page, passage, subject)


def _of_links(page: Page, subject: Subject) -> Iterator[Candidate]:
    for shown in list(page.survey.link_words.get(page.doc_id, {}))[:20]:
        text = unnumbered(shown)
        if _is_phrase(text, 2) and not _POINTING.search(text) and not re.search(r"\w\.\w|\d\.|^\W", text):
            # The title over again, perhaps misspelt, adds nothing to the title.
            likeness = SequenceMatcher(None, query_key(text), query_key(subject.title)).ratio()
            is_new = bool(terms(text) - subject.terms) and likeness < 0.85
            # The linking page has these very words, so it wins unless this page has them in a heading.
            headed = next((each for each in page.passages if terms(text) <= subject.terms | terms(each.place)), None)
            query = as_typed(phrases.without_article(text))
            if is_new and headed:
                yield Candidate(0.8, Kind.LINK, query, headed.written, headed)
            else:
                yield Candidate(0.5 if is_new else 0.3, Kind.LINK, query)


def _of_the_whole(page: Page, subject: Subject) -> Iterator[Candidate]:
    for sentence in prose.sentences(prose.plain(page.document.description))[:2]:
        if query := phrases.whole_start(_DESCRIBING.sub("", sentence)):
            yield Candidate(0.7, Kind.DESCRIPTION, as_typed(query), page.opening)
    title = unnumbered(prose.plain(page.title))
    if _is_question(title):
        yield Candidate(1.0, Kind.QUESTION, title, page.opening, is_name=True)
    elif _is_phrase(subject.title, 2):
        yield Candidate(0.55, Kind.TITLE, subject.title, page.opening, is_name=True)
    elif subject.title and (start := phrases.shortened(title)):
        yield Candidate(0.55, Kind.TITLE, as_typed(start), page.opening)
    elif len(words(title)) <= phrases.MOST_WORDS and sum(map(page.survey.rarity, subject.terms)) > 0.1:
        yield Candidate(0.35, Kind.TITLE, subject.title, page.opening, is_name=True)


def _of_heading(page: Page, passage: Passage, subject: Subject) -> Iterator[Candidate]:
    heading = unnumbered(passage.heading)
    if terms(spelled_out(heading)) <= subject.terms or page.survey.is_common_heading(passage.heading):
        return
    if _is_question(heading):
        query = heading if len(terms(heading)) > 1 else subject.named_in(heading)
        yield Candidate(1.0, Kind.QUESTION, query, passage.written, passage)
    elif _is_phrase(heading, 1) and not is_stock(heading) and passage.heading != page.title:
        query, own = subject.named_in(as_typed(phrases.without_article(heading))), specific_terms(heading)
        # A heading whose words the section does not take up is a figure of speech, such as "Life preserver".
        is_literal = 2 * len(own & (terms(passage.body) | subject.terms)) >= len(own)
        if _is_phrase(query, 2):
            worth = 0.75 if is_literal and len(own) > 1 else 0.4
            yield Candidate(worth, Kind.HEADING, query, passage.written, passage)


def _questions(passage: Passage) -> Iterator[Candidate]:
    """Only those that stand by themselves above an answer. One in running text is put to the reader."""
    for block, answer in pairwise(prose.blocks(passage.body)):
        question = unnumbered(prose.plain(block))
        is_asked = _is_question(question) and _ASKING.match(question) and len(terms(question)) > 1
        if is_asked and not prose.plain(answer).endswith(("?", "？")):
            yield Candidate(0.95, Kind.QUESTION, question, answer, passage)


def _of_sentences(passage: Passage, subject: Subject, is_opening: bool) -> Iterator[Candidate]:
    parts = [*prose.parts(passage.written), ""]
    written = [
        (block, sentence, following if prose.is_code(following) else "")
        for block, following in pairwise(parts)
        if not prose.is_code(block)
        for sentence in prose.sentences(block)
    ]
    for index, (block, source, code) in enumerate(written[:_MOST_SENTENCES]):
        sentence = prose.plain(source)
        task = phrases.purpose(sentence)
        is_on_subject = bool(terms(task) & subject.terms)
        if len(specific_terms(task)) > (1 if is_on_subject else 2):
            answer = f"{source}\n\n{code}" if block.endswith(source) else source
            yield Candidate(0.85 if is_on_subject else 0.6, Kind.TASK, task, answer, passage)
        clause = phrases.first_clause(sentence)
        # It must name what the document is about. A document's first sentence mostly does.
        is_first, shared = is_opening and index == 0, len(terms(clause) & subject.terms)
        if len(terms(clause)) < 3 or shared < (1 if is_first else 2):
            continue
        # Someone who has a trouble types it much as it stands. Nobody types a fact that they are looking for.
        worth = (0.8 if is_first else 0.5) if phrases.tells_of_trouble(clause) else 0.3
        if phrases.is_statement(clause):
            yield Candidate(worth, Kind.STATEMENT, as_typed(clause), passage.written, passage)
        elif is_first and not UNSPACED.search(clause):
            query = as_typed(phrases.in_keywords(clause))
            yield Candidate(min(worth, 0.55), Kind.WORDS, query, passage.written, passage)


def _codes(page: Page, passage: Passage) -> Iterator[Candidate]:
    for block in prose.blocks(passage.body):
        for source in prose.sentences(block) or [block]:
            for code in _CODE.findall(prose.LINK.sub(" ", source)):
                # Any page may name a language's exception in passing.
                is_passing = code.isalpha() and page.document.text.count(code) < 3
                if not is_passing and not _STANDARD.match(code) and _ABOUT_ERRORS.search(f"{passage.heading} {source}"):
                    yield Candidate(0.85, Kind.CODE, code, source, passage, keyword=code)


def _options(page: Page, passage: Passage, subject: Subject) -> Iterator[Candidate]:
    """The names in a table of options. On a page that is written to a pattern, little else is its own."""
    for row in _OPTION_ROW.finditer(passage.body):
        if page.is_telling(row[1]):
            yield Candidate(0.5, Kind.CODE, subject.named_in(row[1]), row[0], passage, keyword=row[1])


def _telling_words(page: Page, passage: Passage, subject: Subject) -> Iterator[Candidate]:
    """The last resort: things that a section names, above all those that it repeats and few other pages have."""
    found = (fact.text for block in prose.blocks(passage.body) for fact in noun_phrases(prose.plain(block)))
    for phrase, uses in Counter(map(as_typed, found)).most_common(3):
        query = subject.named_in(phrase) if specific_terms(phrase) - subject.terms else ""
        is_topic = uses > 2 and terms(query) & subject.terms and page.is_telling(phrase)
        yield Candidate(0.45 if is_topic else 0.1, Kind.WORDS, query or phrase, passage.written, passage)


def _is_question(text: str) -> bool:
    is_one = text.endswith(("?", "？")) and text[0] not in ".…" and len(prose.sentences(text)) == 1
    return is_one and 3 <= len(words(text)) <= 20 and bool(terms(text)) and not _REFERRING.search(text)


def _is_phrase(text: str, fewest_terms: int) -> bool:
    most = phrases.MOST_WORDS + (4 if UNSPACED.search(text) else -2)
    return len(terms(text)) >= fewest_terms and len(words(text)) <= most and phrases.stands_alone(text)
