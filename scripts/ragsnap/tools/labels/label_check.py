"""judge's check of the labels: those that the corpus has moved away from, and parts of the corpus that have none."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import listed, normalize, quoted
from ragsnap.gate.explain.bare_text import bare
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.gate.explain.phrase_search import PhraseSearch
from ragsnap.render.markdown import findings_markdown
from ragsnap.render.terminal import findings_text
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.golden import Case, query_key
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.corpus.documents import Document, documents, plain_yaml
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.relabelling import proven_renames
from ragsnap.tools.labels.texts import text_of

_UNCOVERED = "Parts of the corpus that no case covers"


def check_labels(suite: Suite, cases: Sequence[Case], hits: Mapping[str, list[str]], baseline: Baseline | None) -> str:
    """Writes labels.md, and returns its summary. A renamed file tends to turn up among its case's `hits`."""
    keywords, ids, gone, lines = _KeywordCheck(cases), [], [], []
    if suite.corpus.exists():
        for document in documents(suite, plain_yaml):
            if document.is_unread or document.text.strip():
                ids.append(document.doc_id)
            keywords.read(document)
        gone = list(_gone_documents(suite, cases, ids, hits, baseline))
    else:
        lines.append(f"There is no corpus at {shown(suite.corpus)}, so the labels were not checked against one.")
    findings = {
        "Labelled documents that are no longer in the corpus": gone,
        "Keywords that are no longer in their document": list(keywords.gone()) if ids else [],
        _UNCOVERED: list(_uncovered(cases, ids, 1000)),
        "Repeated queries": list(_repeated_queries(cases)),
    }
    report = write_report(suite, "labels.md", findings_markdown("ragsnap label check", findings))
    if summary := findings_text(findings | {_UNCOVERED: list(_uncovered(cases, ids, 2))}):
        advice = f" If documents were renamed or moved, `{command('relabel')}` moves their labels." if gone else ""
        lines.append(f"\n{summary}\n\nThe whole list is in {shown(report)}.{advice}")
    return "\n".join(lines) or "Every label is still in the corpus."


def _gone_documents(
    suite: Suite, cases: Sequence[Case], ids: list[str], hits: Mapping[str, list[str]], baseline: Baseline | None
) -> Iterator[str]:
    present, users = set(ids), dict[str, list[str]]()
    for case in cases:
        for doc in (doc for doc in case.grades if doc not in present):
            users.setdefault(doc, []).append(case.case_id)
    if not users:
        return
    locks = [baseline.lock if baseline else None, previous_lock(suite.lock)]
    renamed, nearest = proven_renames(locks, document_digests(suite)).docs, Nearest(ids)
    for doc, names in users.items():
        # The same content under a new id beats any guess from the name.
        likely = renamed.get(doc) or nearest.find(doc, hits.get(names[0], [])[:5])
        yield f"{doc} (in {listed(names, 3)})" + (f": likely now {likely}" if likely else "")


def _uncovered(cases: Sequence[Case], ids: list[str], most_named: int) -> Iterator[str]:
    covered, folders = {doc for case in cases for doc in case.relevant}, dict[str, list[str]]()
    for doc in ids:
        folders.setdefault(posixpath.dirname(doc), []).append(doc)
    uncovered = {folder: [doc for doc in docs if doc not in covered] for folder, docs in folders.items()}
    for folder, docs in sorted(uncovered.items(), key=lambda pair: -len(pair[1])):
        if docs:
            name = f"{folder}/" if folder else "top level"
            yield f"{name}: {len(docs):,} of {len(folders[folder]):,} ({listed(docs, most_named)})"


def _repeated_queries(cases: Sequence[Case]) -> Iterator[str]:
    groups: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        groups.setdefault((query_key(case.query), *case.request[1:]), []).append(case)
    for group in groups.values():
        if len(group) > 1:
            yield f"{listed([case.case_id for case in group])}: {quoted(group[0].query)}"


class _KeywordCheck:
    """A keyword is still there if only markup stands in its way, and may be if its document has no text offline."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = [case for case in cases if case.keywords]
        self._wanted: dict[str, set[str]] = {}
        for case in self._cases:
            for doc in case.relevant:
                self._wanted.setdefault(doc, set()).update(case.keywords)
        # Document -> those of its cases' keywords that it lacks.
        self._lacking: dict[str, set[str]] = {}
        self._anywhere = _Keywords(keyword for case in self._cases if not case.relevant for keyword in case.keywords)
        self._has_unread = False

    def read(self, document: Document) -> None:
        doc = document.doc_id
        self._has_unread |= document.is_unread
        if document.is_unread:
            self._lacking[doc] = set()
        elif doc in self._wanted or self._anywhere.is_searching:
            text = text_of(document._replace(title=document.title or document.fallback_title))
            self._anywhere.look_in(text)
            own = _Keywords(self._wanted.get(doc, ()))
            own.look_in(text)
            self._lacking[doc] = own.missing()

    def gone(self) -> Iterator[str]:
        nowhere = set() if self._has_unread else self._anywhere.missing()
        for case in self._cases:
            present = [doc for doc in case.relevant if doc in self._lacking]
            lacking = [self._lacking[doc] for doc in present] if case.relevant else [nowhere]
            for keyword in case.keywords:
                if lacking and all(keyword in each for each in lacking):
                    yield f"{case.case_id}: {quoted(keyword)} is not in {listed(present, 3) or 'any document'}"


class _Keywords:
    def __init__(self, keywords: Iterable[str]) -> None:
        self._forms = {keyword: (normalize(keyword), bare(keyword)) for keyword in keywords}
        self._as_written = PhraseSearch(written for written, _ in self._forms.values())
        self._bare = PhraseSearch(stripped for _, stripped in self._forms.values())
        self._bare_of = dict(self._forms.values())

    @property
    def is_searching(self) -> bool:
        return bool(self._as_written.missing)

    def look_in(self, text: str) -> None:
        if self.is_searching:
            self._bare.missing.difference_update(map(self._bare_of.get, self._as_written.take_from(normalize(text))))
        if self._bare.missing:
            self._bare.take_from(bare(text))

    def missing(self) -> set[str]:
        return {
            keyword
            for keyword, (written, stripped) in self._forms.items()
            if written in self._as_written.missing and (not stripped or stripped in self._bare.missing)
        }
