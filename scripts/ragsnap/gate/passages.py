"""What can be wrong with the passages themselves. None of it needs a label."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ragsnap.gate.run import Result, Run
from ragsnap.suite.baseline.reviewed import Baseline, BaselineCase
from ragsnap.suite.cases.decisions import DELETED, EMPTIED, NOTHING_FOUND, OUT_OF_SCOPE, REPEATED, SHRUNK, Term
from ragsnap.suite.recording.sketches import sketch_of

# Passages that are under this share of their old length get a warning.
SHORTER = 2 / 3
_FEWEST_COPIES = 3


class Passages:
    def __init__(self, baseline: Baseline, run: Run) -> None:
        self._run, self._scopes = run, dict[str, str]()
        self._had = baseline.lock.documents if baseline.lock else {}
        self._deleted = deleted_pages(baseline, run)
        # Stands in for the length of a case that a baseline did not keep.
        overall = baseline.returned
        self._usual_length = round(overall.characters / overall.blocks) if overall and overall.blocks else 0

    def faults(self, result: Result) -> dict[str, Sequence[str]]:
        """Each kind of fault that a result has, with the documents that show it."""
        found: dict[str, Sequence[str]] = {}
        contents = result.blocks.contents
        if not all(map(str.strip, contents)):
            with_text = {doc for doc, text in zip(*result.blocks, strict=True) if text.strip()}
            found[EMPTIED] = [doc for doc in result.case.relevant if doc in result.docs and doc not in with_text]
        if len(contents) - len(set(map(len, contents))) >= _FEWEST_COPIES - 1:  # Lengths are quicker to compare.
            found[REPEATED] = _repeated(result)
        if self._deleted:
            found[DELETED] = [doc for doc in result.docs if doc in self._deleted]
        if scope := result.case.scope or self._run.scope:
            found[OUT_OF_SCOPE] = [
                doc for doc in result.docs if doc in result.strays or self._scope_of(doc) not in ("", scope)
            ]
        return {kind: docs for kind, docs in found.items() if docs} if found else found

    def _scope_of(self, doc: str) -> str:
        if doc not in self._scopes:
            sketch = sketch_of(self._run.sketches, doc)
            self._scopes[doc] = sketch.scope if sketch else ""
        return self._scopes[doc]

    def new_faults(self, old: BaselineCase | None, faults: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
        found = {kind: [doc for doc in docs if self._is_new(kind, doc, old)] for kind, docs in faults.items()}
        return {kind: docs for kind, docs in found.items() if docs}

    def _is_new(self, kind: str, doc: str, old: BaselineCase | None) -> bool:
        if kind == EMPTIED and not self.length_before(old):  # A lookup may give ids alone.
            return False
        if old is None:
            return kind != REPEATED
        if kind == DELETED and doc in old.docs and doc not in self._had:
            return False
        if kind == REPEATED:
            return kind not in old.faults and old.length is not None
        return doc not in old.faults.get(kind, ())

    def length_before(self, old: BaselineCase | None) -> int:
        if not (old and old.docs):
            return 0
        return self._usual_length if old.length is None else old.length

    def losses(self, old: BaselineCase | None, new: Result, faults: Mapping[str, Sequence[str]]) -> Iterator[Term]:
        """`faults` are the new ones."""
        yield from (Term(kind, len(docs) if kind in (DELETED, OUT_OF_SCOPE) else None) for kind, docs in faults.items())
        if not (old and old.case.asks_the_same_as(new.case)):
            return
        before, now = self.length_before(old), mean_length(new)
        if now is not None and now < SHORTER * before:
            yield Term(SHRUNK, 100 - 100 * now // before)
        if old.case.unlabelled and old.docs and not new.docs:
            yield Term(NOTHING_FOUND)


def deleted_pages(baseline: Baseline, run: Run) -> set[str]:
    known = {
        *baseline.deleted,
        *(baseline.lock.documents if baseline.lock else ()),
        *(run.lock.gone if run.lock else ()),
    }
    return known.difference(run.documents) if run.documents else set()


def mean_length(result: Result) -> int | None:
    contents = result.blocks.contents
    return sum(map(len, contents)) // len(contents) if contents else None


def _repeated(result: Result) -> list[str]:
    """The document of a passage whose copies are half of the result."""
    contents = result.blocks.contents
    [(text, copies)] = Counter(contents).most_common(1)
    is_filled = text.strip() and copies >= max(_FEWEST_COPIES, len(contents) / 2)
    return [result.blocks.doc_ids[contents.index(text)]] if is_filled else []
