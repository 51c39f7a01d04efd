"""Sketches each page as a reader sees it, whatever its format and whichever source is searched."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ragsnap.base.errors import InputError
from ragsnap.base.text import normalize
from ragsnap.engine.documents.reading import read_document
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document
from ragsnap.suite.recording.lock import Lock
from ragsnap.suite.recording.sketches import Sketch, Sketches, expected_words, section_of, sketch_json, sketch_of
from ragsnap.suite.suite import Suite

# Raise this when a text gets another sketch, so that no earlier one is taken over.
_REVISION = 1


def sketches_of(suite: Suite, cases: Sequence[Case], previous: Lock | None, proved: Sketches | None = None) -> Sketches:
    """A page whose text is the same keeps the sketch of the `previous` recording.

    Where that recording is in doubt, it keeps only one that is among the `proved`.
    """
    earlier = previous.sketches if previous else {}
    proved = earlier if proved is None else proved
    expected: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for doc in case.relevant:
            expected[doc].update(expected_words(case))
    sketches = {}
    for document in _readable(suite):
        doc, digest = document.doc_id, _digest(document)
        old = sketch_of(earlier, doc) or Sketch("", [], "", {})
        if old.digest == digest and expected[doc] == old.has.keys() and earlier[doc] == proved.get(doc):
            sketches[doc] = earlier[doc]
        else:
            sketches[doc] = sketch_json(_sketch(document, digest, expected[doc], old))
    return dict(sorted(sketches.items()))


def _readable(suite: Suite) -> Iterator[Document]:
    """A team's own pipeline may take files that ragsnap cannot read. The gate excuses nothing about those."""
    for content in corpus.contents(suite):
        try:
            yield read_document(suite, content)
        except ModuleNotFoundError:
            continue
        except InputError:
            if not (content.problem or content.kind == corpus.RECORD):
                raise


def _digest(document: Document) -> str:
    text = "\0".join((str(_REVISION), document.title, document.description, document.scope, document.text))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _sketch(document: Document, digest: str, expected: set[str], old: Sketch) -> Sketch:
    parts = list(_parts(document))
    has = {}
    if expected or old.has:
        text = normalize("\n".join([document.title, document.description, *(f"{h}\n{body}" for h, body in parts)]))
        # A word that the page lost stays on record after its draft is replaced, since that is what excuses the change.
        has = {word: False for word in old.has if normalize(word) not in text}
        has |= {word: normalize(word) in text for word in expected}
    sections = [section_of(heading, body) for heading, body in parts if body.strip()]
    return Sketch(digest, sections, document.scope, dict(sorted(has.items())))


def _parts(document: Document) -> Iterator[tuple[str, str]]:
    """Each section's heading and text."""
    from ragsnap.engine.documents.markdown import sections  # A recording in which no page changed needs no parser.

    for section in sections(document.text, document.kind):
        _, heading = section.headings[-1] if section.headings else (0, document.title)
        yield heading, section.body
