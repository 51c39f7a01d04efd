"""gate.drafts-follow-edits: tells a draft that an edit outdated or moved from one that retrieval lost.

An extracted draft only repeats words of its page. Once a writer removes those words, the draft is outdated, and once
they move them, it follows. Words that are still there and no longer retrieved are a loss, and so is a lost page.
"""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.gate.diff.changes import BlocksOf, Context
from ragsnap.gate.diff.pages import Pages, pages_of
from ragsnap.gate.diff.renames import Renames, renames_since
from ragsnap.gate.score.checks import Failure, check
from ragsnap.gate.score.evaluation import Evaluation, Result, summed_up
from ragsnap.gate.score.metrics import Scorer
from ragsnap.suite.baseline.reviewed import Baseline, BaselineCase
from ragsnap.suite.cases.golden import EXTRACTED, Case, load_cases
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.corpus.digests import Digests, document_digests
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.suite import Suite

_NO_BLOCKS = Blocks([], [])
# A page that is gone lives on where this share of its text does.
_MOST_OF_IT = 0.5
# A query is gone with this share of its words.
_MOST_OF_A_QUERY = 0.5


class Evidence(NamedTuple):
    """What a draft's own fixture can add to the pages' text."""

    blocks: Blocks = _NO_BLOCKS
    # The keywords that are in none of its page's chunks, though nothing but documents changed.
    absent: Sequence[str] = ()


def query_words(case: Case) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w{4,}", normalize(case.query))))


def unseen_words(case: Case, pages: Pages) -> list[str]:
    words = (*case.keywords, *query_words(case))
    return [word for word in words if not any(pages.has(doc, word) for doc in case.relevant)]


class PageEdits:
    """What the edits since a baseline did to its drafts. The baseline has the documents' present ids."""

    def __init__(self, baseline: Baseline, now: Digests, pages: Pages) -> None:
        before = baseline.lock.documents if baseline.lock else {}
        changes = document_changes(before or now, now or before)
        self._now, self._pages, self._samples = now, pages, baseline.pages
        self._added, self._edited = set(changes.added), set(changes.edited)
        self._changed = self._added | self._edited | set(changes.removed)

    def touches(self, entry: BaselineCase) -> bool:
        return not self._changed.isdisjoint(entry.case.relevant)

    def emptied(self, case: Case) -> list[str]:
        edited = (doc for doc in case.relevant if doc in self._edited and doc in self._samples)
        return [doc for doc in edited if self._pages.is_emptied(doc, self._samples[doc])]

    def followed(self, entry: BaselineCase, recorded: Evidence) -> BaselineCase | None:
        """The draft as it is to be held from now on, or None where its page is lost and its text is nowhere else."""
        case, ranking = entry.case, recorded.blocks.docs
        kept = [doc for doc in case.relevant if doc in self._now and doc not in self.emptied(case)]
        intact = [doc for doc in kept if not self._gone_keywords(entry, doc, recorded)]
        homes = kept + self._new_homes(case, bool(kept), bool(intact), recorded.blocks)
        candidates = [doc for doc in homes if not self._gone_keywords(entry, doc, recorded)] or homes
        if not candidates:
            return None
        own = [doc for doc in candidates if doc in kept]
        best = min(candidates, key=lambda doc: ranking.index(doc) if doc in ranking else len(ranking))
        docs = own if best in own or set(own) & set(ranking[: case.window]) else [best]
        gone = self._gone_keywords(entry, docs[0], recorded)
        moves = {doc: docs[0] for doc in case.relevant if doc not in docs}
        held = entry
        if moves or gone:
            held = Renames(moves, {}).of_entry(entry._replace(written=entry.written or case))
            keywords = tuple(keyword for keyword in case.keywords if keyword not in gone)
            held = held._replace(case=held.case._replace(keywords=keywords))
        if case.origin == EXTRACTED:
            lost_its_query = self._share_of_query_gone(entry, docs[0]) >= _MOST_OF_A_QUERY
            return held._replace(outdated=entry.outdated or bool(gone) or lost_its_query)
        return entry if gone else held  # A model's question outlives a rewording, so it is never outdated.

    def _new_homes(self, case: Case, has_its_page: bool, has_its_keywords: bool, blocks: Blocks) -> list[str]:
        """The other pages that took over the draft's text."""
        shares: dict[str, float] = {}
        for doc in self._changed.intersection(case.relevant, self._samples):
            # A page may be deleted some time after its text was copied, so then any page may be its heir.
            shares.update(self._pages.heirs(doc, self._samples[doc], self._changed if has_its_page else None))
        likely = set(shares)
        if not has_its_keywords:
            # A keyword may stand in many pages, so one that was only edited must also answer the query.
            likely |= self._added | self._edited.intersection(blocks.doc_ids)
        others = sorted(likely.difference(case.relevant))
        holders = [doc for doc in others if all(self._has(doc, keyword, blocks) for keyword in case.keywords)]
        if case.keywords and holders:
            return holders
        lives_on = sum(shares.values()) >= _MOST_OF_IT or (has_its_page and not case.keywords)
        return [doc for doc in others if doc in shares] if lives_on else []

    def _has(self, doc: str, keyword: str, blocks: Blocks) -> bool:
        passages = (text for other, text in zip(*blocks, strict=True) if other == doc)
        return self._pages.has(doc, keyword) or any(normalize(keyword) in normalize(text) for text in passages)

    def _gone_keywords(self, entry: BaselineCase, doc: str, recorded: Evidence) -> list[str]:
        missing = [word for word in entry.case.keywords if not self._has(doc, word, recorded.blocks)]
        if doc not in entry.case.relevant:
            return missing
        # Of a word that could never be seen offline, only the recording can say that it is gone.
        seen_before = self._samples.keys() & entry.case.relevant
        provable = [word for word in missing if (seen_before and word not in entry.unseen) or word in recorded.absent]
        return provable if doc in self._edited else []

    def _share_of_query_gone(self, entry: BaselineCase, doc: str) -> float:
        """Of the words that its page had in the baseline."""
        seen = [word for word in query_words(entry.case) if word not in entry.unseen]
        if not (seen and self._samples and self._pages.is_known(doc) and doc in self._changed):
            return 0.0
        return sum(not self._pages.has(doc, word) for word in seen) / len(seen)

    def took_words(self, entry: BaselineCase, held: BaselineCase) -> bool:
        """Whether any word that the draft still had in the baseline is gone."""
        lost_keywords = held.case.keywords != entry.case.keywords
        return lost_keywords or any(self._share_of_query_gone(entry, doc) for doc in held.case.relevant)


class Followed(NamedTuple):
    baseline: Baseline
    evaluation: Evaluation
    # The ids of the drafts that the edits since the baseline outdated, whether or not they are still cases.
    newly_outdated: list[str]


def follow_edits(baseline: Baseline, evaluation: Evaluation, suite: Suite, context: Context) -> Followed:
    """Both sides, with each draft expecting what is left of it, and where that now is."""
    drafts = [entry for entry in baseline.entries.values() if entry.case.origin]
    if not drafts:
        return Followed(baseline, evaluation, [])
    edits, renames = (
        PageEdits(baseline, context.documents, pages_of(suite)),
        renames_since(baseline.lock, context.documents),
    )
    entries, results = dict(baseline.entries), {result.case.case_id: result for result in evaluation.results}
    newly_outdated = []
    for entry in drafts:
        case_id, result = entry.case.case_id, results.get(entry.case.case_id)
        if not evaluation.gate.drafts_follow_edits or (result and result.case.origin != entry.case.origin):
            entries[case_id] = _held_strictly(entry, result, renames)
            continue
        held, emptied = entry, []
        if edits.touches(entry):
            followed = edits.followed(entry, _recorded(entry, result, context))
            if followed is None:
                held, emptied = entry._replace(outdated=False), edits.emptied(entry.case)
            else:
                held = followed
        entries[case_id] = held
        if held.outdated and not entry.outdated:
            newly_outdated.append(case_id)
        if result and _is_one_of(result.case, [entry.case, entry.written, held.case], renames):
            result = _held_to(held, result, evaluation.scorer, context.blocks_of)
            if emptied:
                result = result._replace(failure=(result.failure or Failure())._replace(emptied=emptied))
            elif held.outdated and (edits.took_words(entry, held) or not context.is_loss(held, result)):
                result = result._replace(failure=None)
            results[case_id] = result
    return Followed(baseline._replace(entries=entries), summed_up(evaluation, list(results.values())), newly_outdated)


def renewals(evaluation: Evaluation, failing: Container[str]) -> dict[str, Case | None]:
    """One that is `failing` lost what it still guarded, and must stay until someone accepts that."""
    results = (result for result in evaluation.results if result.case.case_id not in failing)
    return {
        each.case.case_id: None if each.outdated else each.case for each in results if each.outdated or each.written
    }


def unrecorded_renewals(baseline: Baseline, suite: Suite) -> dict[str, Case | None]:
    now = document_digests(suite)
    renames = renames_since(baseline.lock, now)
    baseline = renames.of_baseline(baseline)
    edits, found = PageEdits(baseline, now, pages_of(suite)), dict[str, Case | None]()
    for case in load_cases(suite.golden):
        entry = baseline.entries.get(case.case_id)
        if not (entry and entry.case.origin and _is_one_of(case, [entry.case, entry.written], renames)):
            continue
        held = edits.followed(entry, Evidence()) if edits.touches(entry) else entry
        if held and held.outdated:
            found[case.case_id] = None
        elif held and held.case.grades != case.grades:
            found[case.case_id] = case._replace(grades=held.case.grades)
    return found


def _held_strictly(entry: BaselineCase, result: Result | None, renames: Renames) -> BaselineCase:
    """A draft that no longer follows edits expects again what the golden set says."""
    if entry.written and result and _is_one_of(result.case, [entry.written], renames):
        entry = entry._replace(case=renames.of_case(entry.written))
    return entry._replace(written=None, outdated=False)


def _is_one_of(case: Case, others: Sequence[Case | None], renames: Renames) -> bool:
    expectations = renames.of_case(case).expectations()
    return any(other and renames.of_case(other).expectations() == expectations for other in others)


def _recorded(entry: BaselineCase, result: Result | None, context: Context) -> Evidence:
    if result is None:  # `draft` replaced it, and took its fixture away.
        return Evidence(absent=entry.case.keywords)
    absent = [word for word, traced in result.trace.keywords.items() if traced.state == "absent"]
    return Evidence(context.blocks_of(entry.case.case_id), absent if context.lets_drafts_slip else ())


def _held_to(entry: BaselineCase, result: Result, scorer: Scorer, blocks_of: BlocksOf) -> Result:
    case = result.case._replace(grades=entry.case.grades, keywords=entry.case.keywords)
    if case != result.case:
        result = result._replace(
            case=case,
            written=result.case,
            scores=scorer.score(result.docs, case.grades),
            failure=check(case, blocks_of(case.case_id), result.docs),
        )
    return result._replace(outdated=True, scores=None) if entry.outdated else result
