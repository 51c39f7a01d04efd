"""judge's check of the labels: those that the corpus has moved away from, and parts of the corpus that have none."""

import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence

from ragsnap.base.bare_text import bare, without_comments
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.phrase_search import PhraseSearch
from ragsnap.base.text import listed, normalize, quoted
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.gate.renames import Renames, renames_since
from ragsnap.render.markdown import findings_markdown
from ragsnap.render.terminal import findings_text
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.golden import Case, query_key
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.corpus.documents import Document, documents, plain_yaml
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite

_UNCOVERED = "Parts of the corpus that no case covers"


def check_labels(suite: Suite, cases: Sequence[Case], hits: Mapping[str, list[str]], baseline: Baseline | None) -> str:
    """Writes labels.md, and returns its summary. A renamed file tends to turn up among its case's `hits`."""
    corpus, lines = dict[str, Document](), []
    if suite.corpus.exists():
        corpus = {page.doc_id: page for page in documents(suite, plain_yaml)}
    else:
        lines.append(f"There is no corpus at {shown(suite.corpus)}, so the labels were not checked against one.")
    ids = [doc for doc, page in corpus.items() if page.is_unread or page.text.strip()]
    gone = list(_gone_documents(suite, cases, ids, hits, baseline)) if suite.corpus.exists() else []
    findings = {
        "Labelled documents that are no longer in the corpus": gone,
        "Keywords that are no longer in their document": list(_gone_keywords(cases, corpus)),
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
    renamed, nearest = proven_renames(suite, [baseline]).docs, Nearest(ids)
    for doc, names in users.items():
        # The same content under a new id beats any guess from the name.
        likely = renamed.get(doc) or nearest.find(doc, hits.get(names[0], [])[:5])
        yield f"{doc} (in {listed(names, 3)})" + (f": likely now {likely}" if likely else "")


def proven_renames(suite: Suite, baselines: Sequence[Baseline | None]) -> Renames:
    """They need no recording. Where a baseline and the lock disagree, the baseline counts."""
    locks = [previous_lock(suite.lock), *(each.lock for each in baselines if each)]
    found = [renames_since(lock, document_digests(suite)) for lock in locks]
    return Renames(
        {old: new for each in found for old, new in each.docs.items()},
        {old: new for each in found for old, new in each.scopes.items()},
    )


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


def _gone_keywords(cases: Sequence[Case], corpus: Mapping[str, Document]) -> Iterator[str]:
    groups: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        groups.setdefault(tuple(case.relevant), []).append(case)
    for docs, group in groups.items():
        present = [doc for doc in docs if doc in corpus]
        if pages := [corpus[doc] for doc in (present if docs else corpus)]:
            missing = missing_keywords({keyword for case in group for keyword in case.keywords}, pages)
            where = listed(present, 3) or "any document"
            for case in group:
                yield from (f"{case.case_id}: {quoted(k)} is not in {where}" for k in case.keywords if k in missing)


def missing_keywords(keywords: Collection[str], pages: Sequence[Document]) -> Collection[str]:
    """A keyword is there if only markup stands in its way, and may be if a page has no text offline."""
    if any(page.is_unread for page in pages):
        return ()
    for form in (normalize, bare):
        search = PhraseSearch(map(form, keywords))
        for page in pages:
            if search.missing:
                body = page.text if page.kind == "text" else without_comments(page.text)
                search.take_from(form(f"{page.title or page.fallback_title}\n\n{body}"))
        keywords = {keyword for keyword in keywords if form(keyword) in search.missing or not form(keyword)}
    return keywords
