"""A short digest of each document, by which an edit or a rename is recognised."""

import re
from collections.abc import Mapping

from ragsnap.base.errors import InputError
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import document_of, plain_yaml
from ragsnap.suite.corpus.files import Content
from ragsnap.suite.suite import Suite

# Document id -> digest.
Digests = Mapping[str, str]
_ID_LINE = re.compile(r"""(?m)^["']?docId["']?[ \t]*[:=].*\n""")


def document_digests(suite: Suite) -> Digests:
    """Reads the corpus at most once in a command, and learns its fingerprint on the way."""
    pairs = map(id_and_digest, corpus.contents(suite))
    return suite.once(("digests", *corpus.selection(suite)), lambda: dict(sorted(filter(None, pairs))))


def id_and_digest(content: Content) -> tuple[str, str] | None:
    """The digest leaves the id out. A line that is no document has neither."""
    import hashlib

    doc_id, meaning = content.name, content.comparable
    if not content.data:
        try:
            document = document_of(content, False, plain_yaml)
        except InputError:
            if content.kind == corpus.RECORD:
                return None
        else:
            doc_id = document.doc_id
            if content.kind == corpus.RECORD:
                meaning = f"{document.title}\0{document.scope}\0{document.text}"
            elif doc_id != content.name:
                meaning = _ID_LINE.sub("", meaning, count=1)
    return doc_id, hashlib.sha256(meaning.encode(errors="surrogatepass")).hexdigest()[:12]
