"""One run of draft: reads the corpus, drafts from it in the way that the settings choose, and saves the drafts."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.files import shown
from ragsnap.base.text import counted
from ragsnap.engine.documents.chunked_corpus import chunker_for
from ragsnap.engine.documents.chunking import whole_chunk
from ragsnap.engine.documents.omissions import Omissions
from ragsnap.engine.documents.reading import read_corpus
from ragsnap.engine.models.embedding import open_embedder
from ragsnap.engine.progress import progress
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED, load_cases
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.draft.drafts import Drafting
from ragsnap.tools.draft.extraction import Extractor
from ragsnap.tools.draft.generation import ChatModel, Generator, real_queries
from ragsnap.tools.draft.ledger import read_stored, save_drafts
from ragsnap.tools.draft.page import Chunker
from ragsnap.tools.draft.planning import Taken, fill, most_cases
from ragsnap.tools.draft.renewal import drafts_to_renew
from ragsnap.tools.draft.survey import Survey
from ragsnap.tools.draft.wording import sending_text


def draft_cases(suite: Suite, count: int | None, announce: Callable[[str], None]) -> Drafting:
    """Renews drafts and adds new ones to the golden set. `announce` is called before any text leaves this machine."""
    renewals = drafts_to_renew(suite)
    stored = read_stored(suite, renewals)
    with ExitStack() as opened:
        survey = opened.enter_context(closing(_survey(suite)))
        chunker = _chunker(suite, opened)
        # A dropped draft keeps its page from being drafted again only while the page still has its keyword.
        dropped = [draft for draft in stored.dropped if survey.has(draft.doc_id, draft.keyword)]
        taken = Taken(stored.cases, dropped, EXTRACTED)
        extractor = Extractor(survey, chunker, taken)
        new = list(filter(None, extractor.next_drafts([doc for doc in stored.to_replace if doc in survey.listed])))
        if suite.settings.draft.model:
            taken = Taken(stored.cases, [*dropped, *new], GENERATED)
            model = opened.enter_context(_chat_model(suite))
            examples = real_queries(stored.cases)
            if most := most_cases(survey.listed, taken, count):
                announce(sending_text(model.address, suite.settings.draft.model, most, len(examples)))
            generator = Generator(survey, chunker, taken, model, examples, suite.settings.remote.concurrency)
            drafting = fill(generator.next_drafts, survey, taken, count)
            drafting = drafting._replace(flaws=generator.flaws, reused=model.reused, gave_up=generator.has_given_up)
        else:
            drafting = fill(extractor.next_drafts, survey, taken, count)
    new += drafting.drafts
    if suite.settings.retrieval.kb_scope:  # Without a scope of its own, a case would be searched in that one.
        new = [draft._replace(scope=survey.listed[draft.doc_id].scope) for draft in new]
    return drafting._replace(
        drafts=save_drafts(suite, new, renewals) if new or renewals else [],
        outdated=[case_id for case_id, case in renewals.items() if not case],
        moved=[case_id for case_id, case in renewals.items() if case],
    )


def refresh_drafts(suite: Suite) -> Drafting:
    """Keeps a suite's extracted drafts up with its pages, and asks no model. A suite that has none is left alone."""
    if not any(case.origin == EXTRACTED for case in load_cases(suite.golden)):
        return Drafting()
    return draft_cases(suite.with_values({"draft.model": ""}), None, lambda text: None)


@contextmanager
def _chat_model(suite: Suite) -> Iterator[ChatModel]:
    prepare_reports(suite)
    saved = suite.reports / "draft-replies.jsonl"
    with closing(ChatModel(suite.settings, saved)) as model:
        try:
            yield model
        except (BlockedError, InputError) as error:
            if not (replies := model.saved + model.reused):
                raise
            kind = BlockedError if isinstance(error, BlockedError) else InputError
            raise kind(
                f"{error}\n{shown(saved)} has the {counted(replies, 'reply', 'replies')} so far. "
                "Run the same command again to go on from there."
            ) from None


def _survey(suite: Suite) -> Survey:
    listing = corpus.listing(suite)
    omissions = Omissions(listing)

    def readable() -> Iterator[Document]:
        with progress("Reading", len(listing.chosen), "documents") as bar:
            for document in read_corpus(suite):
                bar.update()
                if document.unreadable:
                    omissions.unreadable[document.unreadable].append(document.doc_id)
                else:
                    yield document

    survey = Survey(readable())
    omissions.empty = survey.empty
    omissions.report()
    if not survey.listed:
        survey.close()
        raise InputError(f"{shown(suite.corpus)}: no document with any text to draft from. Name another folder.")
    return survey


def _chunker(suite: Suite, opened: ExitStack) -> Chunker:
    """How a team's own source cuts its documents is not known. That is one reason why a keyword is a few words."""
    if suite.settings.source != SEEDED:
        return whole_chunk
    model = opened.enter_context(open_embedder(suite)).model
    return chunker_for(suite.settings.corpus, model, suite.settings.embedding.document_prefix)
