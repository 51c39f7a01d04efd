"""A document whose content is the same under a new id is the same document."""

from collections.abc import Mapping
from typing import NamedTuple

from ragsnap.suite.baseline.reviewed import Baseline, BaselineCase
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.changes import document_changes, renamed_folders, same_content
from ragsnap.suite.corpus.digests import Digests
from ragsnap.suite.recording.lock import Lock


class Renames(NamedTuple):
    """Old name -> new name."""

    docs: Mapping[str, str]
    # Where a document's scope is its folder, a renamed folder is a renamed scope.
    scopes: Mapping[str, str]

    def of_case(self, case: Case) -> Case:
        if self.docs.keys().isdisjoint(case.grades) and case.scope not in self.scopes:
            return case
        moved = {self.docs.get(doc, doc): grade for doc, grade in case.grades.items()}
        # Where both ids have a label, that of the new one stands.
        kept = {doc: grade for doc, grade in case.grades.items() if doc not in self.docs}
        return case._replace(grades=moved | kept, scope=self.scopes.get(case.scope, case.scope))

    def of_baseline(self, baseline: Baseline) -> Baseline:
        if not self.docs:
            return baseline
        return baseline._replace(entries={case_id: self.of_entry(entry) for case_id, entry in baseline.entries.items()})

    def of_entry(self, entry: BaselineCase) -> BaselineCase:
        case, answer, name = self.of_case(entry.case), entry.answer, self.docs.get
        return entry._replace(
            case=case,
            written=entry.written or (entry.case if case != entry.case else None),
            docs=list(dict.fromkeys(name(doc, doc) for doc in entry.docs)),
            ranks={name(doc, doc): ranks for doc, ranks in entry.ranks.items()},
            answer=answer and answer._replace(doc=name(answer.doc, answer.doc)),
            faults={kind: [name(doc, doc) for doc in docs] for kind, docs in entry.faults.items()},
        )


NO_RENAMES = Renames({}, {})


def renames_since(lock: Lock | None, now: Digests) -> Renames:
    """Where the documents that a lock knew are in the corpus that has these digests."""
    if lock is None or not now:
        return NO_RENAMES
    docs = dict(document_changes(lock.documents, now).renamed)
    scopes = {}
    if lock.inputs.get("corpus", {}).get("scope-from-folder"):
        scopes = renamed_folders(docs, lock.documents, now)
    if still_gone := {doc: digest for doc, digest in lock.gone.items() if doc not in now}:
        docs |= same_content(still_gone, now)
    return Renames(docs, scopes)
