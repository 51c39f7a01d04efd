"""The documents' text, now and earlier, as far as it can be known offline.

Markdown, plain text and JSONL are read from the corpus and from git. Of a PDF and the like, and where there is no
corpus, only the recorded passages are known.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ragsnap.base.bare_text import without_comments
from ragsnap.base.errors import InputError
from ragsnap.base.files import decode
from ragsnap.base.git import GitFile, Repository, find_repository
from ragsnap.base.text import composed, normalize
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.digests import Digests, document_digests
from ragsnap.suite.corpus.documents import Document, document_of, documents, plain_yaml
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.fixtures import files_in, parse_document, read_document
from ragsnap.suite.recording.lock import Lock, previous_lock
from ragsnap.suite.suite import Suite

# Document id -> text.
TextById = dict[str, str]
# How far back to look: the last commits that changed the baseline, and the last that changed the corpus.
_BASELINES, _EDITS = 3, 10


class Texts:
    """Nothing is read before it is asked for, and nothing twice."""

    def __init__(self, suite: Suite, baseline_lock: Lock | None) -> None:
        self._suite, self._reader = suite, BlockReader(suite.settings.lookup)
        self.digests: Digests = document_digests(suite) if suite.corpus.exists() else {}
        lock = previous_lock(suite.lock)
        self._recorded = lock.documents if lock else {}
        self._reviewed = baseline_lock.documents if baseline_lock and baseline_lock.documents else self._recorded
        self._normalized: TextById = {}
        self._in_git: dict[GitFile, TextById] = {}
        self._read_so_far: list[TextById] = []
        self._unread = self._earlier()

    def is_gone(self, doc: str) -> bool:
        return bool(self.digests) and doc not in self.digests

    def is_changed(self, doc: str) -> bool:
        """Since the baseline. Where that cannot be known, it may be."""
        return not self.digests or self._reviewed.get(doc) != self.digests.get(doc)

    def has(self, doc: str, keyword: str) -> bool:
        return normalize(keyword) in self.normalized(doc)

    def may_have(self, doc: str, keyword: str) -> bool:
        return self.has(doc, keyword) or not (self.is_gone(doc) or doc in self._readable)

    def lacks(self, doc: str, keyword: str) -> bool:
        """A keyword that no passage of an unchanged document has is still there, and was not retrieved."""
        return doc in self.now and not self.has(doc, keyword) and (doc in self._readable or self.is_changed(doc))

    def normalized(self, doc: str) -> str:
        if doc not in self._normalized:
            self._normalized[doc] = normalize(self.now.get(doc, ""))
        return self._normalized[doc]

    @cached_property
    def now(self) -> TextById:
        if self.digests and len(self._readable) == len(self.digests):
            return self._readable
        fresh = {doc: text for doc, text in self._passages.items() if not self._is_stale(doc) and not self.is_gone(doc)}
        return fresh | self._readable

    @property
    def unrecorded(self) -> list[str]:
        """The documents whose present text cannot be known before the next snapshot."""
        return [doc for doc in self.digests if doc not in self._readable and self._is_stale(doc)]

    def earlier(self) -> Iterator[TextById]:
        """Earlier states of the corpus, the baseline's first."""
        yield from self._read_so_far
        for state in self._unread:
            self._read_so_far.append(state)
            yield state

    def _is_stale(self, doc: str) -> bool:
        return bool(self._recorded) and self._recorded.get(doc) != self.digests.get(doc)

    @cached_property
    def _readable(self) -> TextById:
        return _texts_of(documents(self._suite, plain_yaml)) if self.digests else {}

    @cached_property
    def _passages(self) -> TextById:
        fixtures = []
        for name in sorted(files_in(self._suite.fixtures)):
            with suppress(InputError):
                fixtures.append(read_document(self._suite.fixtures / name)["lookupResult"])
        return self._joined(fixtures)

    def _earlier(self) -> Iterator[TextById]:
        suite = self._suite
        # Old text only adds to the proposals, so what git cannot give is done without.
        with suppress(InputError):
            folder = suite.corpus if suite.corpus.is_dir() else suite.corpus.parent
            if self.digests and (repository := find_repository(folder)):
                commits = repository.history(suite.baseline, _BASELINES)
                commits += repository.commits_touching([suite.corpus], _EDITS)
                for commit in dict.fromkeys(commits):
                    yield self._corpus_at(repository, commit.id)
        unchanged = {doc: text for doc, text in self.now.items() if not self.is_changed(doc)}
        yield unchanged | {doc: text for doc, text in self._passages.items() if self._is_stale(doc)}
        with suppress(InputError):
            if repository := find_repository(suite.root):
                for commit in repository.history(suite.baseline, _BASELINES):
                    yield self._passages_at(repository, commit.id) | unchanged

    def _corpus_at(self, repository: Repository, commit: str) -> TextById:
        root = self._suite.corpus
        files = repository.files(commit, root)
        if root.is_dir():
            files = [file for file in files if corpus.kind_of(file.name) in corpus.TEXT_KINDS]
        unread = [file for file in files if file not in self._in_git]
        for file, data in zip(unread, repository.contents(unread), strict=True):
            self._in_git[file] = {}
            with suppress(InputError):
                self._in_git[file] = _texts_of(self._documents_in(repository.top / file.name, data or b""))
        return {doc: text for file in files for doc, text in self._in_git[file].items()}

    def _documents_in(self, path: Path, data: bytes) -> Iterator[Document]:
        root = self._suite.corpus
        text = corpus.text_content("", "text", data, str(path), self._suite.settings.corpus.encoding).text
        if root.is_dir():
            name = composed(path.relative_to(root.resolve()).as_posix())
            contents = [corpus.Content(name, corpus.kind_of(name), text, name)]
        else:
            contents = [corpus.Content("", corpus.RECORD, line, root.name) for line in text.split("\n") if line.strip()]
        return (document_of(content, False, plain_yaml) for content in contents)

    def _passages_at(self, repository: Repository, commit: str) -> TextById:
        files = [file for file in repository.files(commit, self._suite.fixtures) if file.name.endswith(".json")]
        fixtures = []
        for file, data in zip(files, repository.contents(files), strict=True):
            with suppress(InputError):
                fixtures.append(parse_document(decode(data or b"", file.name), file.name)["lookupResult"])
        return self._joined(fixtures)

    def _joined(self, results: Sequence[object]) -> TextById:
        passages: dict[str, list[str]] = {}
        for result in results:
            with suppress(InputError):
                for doc, text in zip(*self._reader.read(result), strict=True):
                    passages.setdefault(doc, []).append(text)
        return {doc: "\n\n".join(dict.fromkeys(texts)) for doc, texts in passages.items()}


def text_of(document: Document) -> str:
    body = document.text if document.kind == "text" else without_comments(document.text)
    return f"{document.title}\n\n{body}" if document.title else body


def _texts_of(found: Iterable[Document]) -> TextById:
    return {document.doc_id: text_of(document) for document in found if not document.is_unread}
