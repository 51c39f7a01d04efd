"""One run of draft: reads the corpus, and has it drafted from in the way that the settings choose."""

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
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.draft import generation, planning, questions
from ragsnap.tools.draft.chat import ChatModel
from ragsnap.tools.draft.drafts import Drafting, Sending
from ragsnap.tools.draft.extraction import Extractor
from ragsnap.tools.draft.ledger import read_stored
from ragsnap.tools.draft.passages import Chunker
from ragsnap.tools.draft.survey import Survey
from ragsnap.tools.draft.taken import Taken


def draft_cases(suite: Suite, count: int | None, announce: Callable[[Sending], None]) -> Drafting:
    """`announce` is called before any text leaves this machine."""
    stored, settings = read_stored(suite), suite.settings
    taken = Taken(stored.cases, list(stored.drafts.values()), GENERATED if settings.draft.model else EXTRACTED)
    with ExitStack() as opened:
        survey = opened.enter_context(closing(_survey(suite)))
        chunker = _chunker(suite, opened)
        if not settings.draft.model:
            return _fill(suite, Extractor(survey, chunker, taken), survey, taken, count)
        model = opened.enter_context(_chat_model(suite))
        examples = generation.real_queries(stored.cases)
        if most := planning.most_cases(survey.listed, taken, count):
            announce(Sending(model.address, settings.draft.model, most, len(examples)))
        generator = generation.Generator(survey, chunker, taken, model, examples, settings.remote.concurrency)
        drafting = _fill(suite, generator, survey, taken, count)
        return drafting._replace(flaws=generator.flaws, reused=model.reused, gave_up=generator.has_given_up)


def _fill(suite: Suite, drafter: planning.Drafter, survey: Survey, taken: Taken, count: int | None) -> Drafting:
    covered = sum(map(taken.has_document, survey.listed))
    with progress("Drafting", planning.most_cases(survey.listed, taken, count), "cases") as bar:
        drafts, barren, waiting = planning.fill(drafter, survey.listed, taken, count, bar.update)
    if suite.settings.retrieval.kb_scope:  # Without a scope of its own, a case would be searched in that one.
        drafts = [draft._replace(scope=survey.listed[draft.doc_id].scope) for draft in drafts]
    return Drafting(drafts, len(survey.listed), covered, barren, waiting, survey.navigation)


@contextmanager
def _chat_model(suite: Suite) -> Iterator[ChatModel]:
    prepare_reports(suite)
    saved = suite.reports / "draft-replies.jsonl"
    with closing(ChatModel(suite.settings, questions.REPLY_SCHEMA, saved)) as model:
        try:
            yield model
        except (BlockedError, InputError) as error:
            if not (replies := model.asked + model.reused):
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
