"""relabel's --map old=new: a label or a keyword that a person replaces, in the cases that have lost it."""

from collections.abc import Collection, Mapping, Sequence

from ragsnap.base.errors import InputError, suggestion
from ragsnap.base.text import composed, listed, normalize, quoted
from ragsnap.gate.following import with_moves
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.documents import Document, documents, plain_yaml
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.label_check import missing_keywords
from ragsnap.tools.labels.proposals import Proposer

Corpus = Mapping[str, Document]


def mapped(
    suite: Suite, written: Mapping[str, Case], maps: Sequence[str], proposer: Proposer | None
) -> dict[str, Case]:
    """Labels move first, so that a new keyword is looked for where its case now points."""
    cases = dict(written)
    labels = {doc for case in cases.values() for doc in case.grades}
    pairs = _parsed(maps, labels.union(*(map(composed, case.keywords) for case in cases.values())))
    corpus = {page.doc_id: page for page in documents(suite, plain_yaml)} if maps else {}
    for old in (old for old in pairs if old in labels):
        cases |= _moved([case for case in cases.values() if old in case.grades], old, pairs[old], corpus, proposer)
    for old in (old for old in pairs if old not in labels):
        cases |= _reworded([c for c in cases.values() if old in map(composed, c.keywords)], old, pairs[old], corpus)
    return cases


def _parsed(maps: Sequence[str], known: Collection[str]) -> dict[str, list[str]]:
    parsed: dict[str, list[str]] = {}
    for text in map(composed, maps):
        # An id or a keyword may have an equals sign of its own.
        splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        if not splits:
            raise InputError(f"--map {quoted(text)} is not a pair. Write old=new, with two document ids or keywords.")
        old, new = next((pair for pair in reversed(splits) if pair[0] in known), splits[0])
        if old not in known:
            raise _refused(f"no case has the label or keyword {quoted(old)}", suggestion(old, known))
        parsed.setdefault(old, []).append(new)
    return parsed


def _moved(
    users: list[Case], old: str, targets: list[str], corpus: Corpus, proposer: Proposer | None
) -> dict[str, Case]:
    """Each case takes the targets that have its text. If that is known of none of them, each takes all."""
    for target in (target for target in targets if target not in corpus):
        raise _refused(f"the corpus has no document {quoted(target)}", suggestion(target, corpus))
    chosen = {}
    for case in users:
        if proposer and (page := proposer.successor(case, old)) in targets:
            chosen[case.case_id] = [page]
        elif not _may_have([old], case.keywords, corpus):
            chosen[case.case_id] = [doc for doc in targets if _may_have([doc], case.keywords, corpus)]
    if not any(chosen.values()):
        chosen = {case.case_id: targets for case in users}
    moved = {}
    for case in (case for case in users if chosen.get(case.case_id)):
        parts = (with_moves(case, {old: page}).grades for page in chosen[case.case_id])
        moved[case.case_id] = case._replace(grades={doc: grade for part in parts for doc, grade in part.items()})
    return moved


def _reworded(users: list[Case], old: str, targets: list[str], corpus: Corpus) -> dict[str, Case]:
    """A case whose document still has the keyword keeps it, unless they all have."""
    changed = {}
    for case in [case for case in users if not _may_have(case.relevant, [old], corpus)] or users:
        if fitting := [new for new in targets if normalize(new) and _may_have(case.relevant or corpus, [new], corpus)]:
            keywords = (fitting[0] if composed(keyword) == old else keyword for keyword in case.keywords)
            changed[case.case_id] = case._replace(keywords=tuple(keywords))
    if not changed:
        docs = listed(sorted({doc for case in users for doc in case.relevant}))
        raise _refused(f"{quoted(targets[0])} is not in {docs or 'any document'}", " Copy the words from there.")
    return changed


def _may_have(docs: Collection[str], keywords: Sequence[str], corpus: Corpus) -> bool:
    return not missing_keywords(keywords, [corpus[doc] for doc in docs if doc in corpus])


def _refused(problem: str, advice: str) -> InputError:
    return InputError(f"--map: {problem}, so nothing was written.{advice}")
