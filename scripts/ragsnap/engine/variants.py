"""The one way to run a variant: other settings, documents or code in, scored results out. No fixture is touched."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ragsnap.base.errors import InputError
from ragsnap.engine.documents.sketching import sketches_of
from ragsnap.engine.progress import warn
from ragsnap.engine.scratch import CheckoutCopy, Replacements, Scratch
from ragsnap.engine.session import Session
from ragsnap.engine.sources.lookup import Lookup, Retriever, scope_of
from ragsnap.gate.noise import shift
from ragsnap.gate.run import Result, result_of, scorer_for, strays_among
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import BlockReader, Blocks
from ragsnap.suite.recording.lock import CODE, Lock, Parts, new_lock, previous_lock
from ragsnap.suite.recording.trace import trace_json
from ragsnap.suite.settings.declarations import CORPUS_PATH, KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.settings.rules import INDEX_STAGES, MILVUS, SEEDED
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.engine.pipeline.retrieval import Pipeline

Try = TypeVar("Try")
# So often each query is asked of a lookup that proves noisy, though lookup.repeats is not set.
_TRIES_IF_NOISY = 8
_EMPTY: dict[Any, Any] = {}


class Variant(NamedTuple):
    suite: Suite
    replacements: Replacements = _EMPTY
    # True to build an index for the purpose, and leave the real one alone even where it is out of date.
    aside: bool = False
    # In a collection that is seeded aside, the scope of documents that have none. None is that of the last seed.
    seed_scope: str | None = None
    # True to ask for no scope, though the results are still held to theirs.
    drops_scope: bool = False


class Answers(NamedTuple):
    # One for each time that the queries were asked.
    rounds: list[list[Lookup]]
    resolved: Parts
    takes_mode: bool


class Trial(NamedTuple):
    # For each case, the result of each time that it was asked, the best first.
    tries: list[list[Result]]
    answers: Answers = Answers([], _EMPTY, False)

    @property
    def best(self) -> list[Result]:
        return [tries[0] for tries in self.tries]

    @property
    def typical(self) -> list[Result]:
        return list(map(median_try, self.tries))

    @property
    def is_noisy(self) -> bool:
        return any(each.docs != tries[0].docs for tries in self.tries for each in tries[1:])


def median_try(tries: Sequence[Try]) -> Try:
    """Of tries with the best first."""
    return tries[(len(tries) - 1) // 2]


def is_within_noise(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> bool:
    """Whether noise could explain the change in a mean. Each side has the scores of each case's tries."""
    varies = any(len(set(scores)) > 1 for scores in (*before, *after))
    return varies and not shift(zip(before, after, strict=True)).is_real


def as_ingested(suite: Suite) -> Suite:
    """A team's real index is only ever built from the corpus and by the command that the settings file names."""
    if suite.settings.source == SEEDED or not (suite.settings.can_rebuild or suite.settings.runs_in_a_copy):
        return suite
    settings = suite.settings.with_values_of(suite.settings.as_in_file(), (CORPUS_PATH, "lookup.ingest"))
    return suite._replace(settings=settings)


def present_lock(suite: Suite, cases: Sequence[Case], resolved: Parts) -> Lock:
    """The lock that a recording would write, so that the judge knows what became of each page."""
    previous = previous_lock(suite.lock)
    if previous and CODE in previous.resolved:  # Which files a lookup's code has is known only to a recording.
        resolved = resolved | {CODE: previous.resolved[CODE]}
    lock = new_lock(suite, resolved, cases, previous)
    return lock._replace(sketches=sketches_of(suite, cases, previous)) if lock.documents else lock


class Runner:
    def __init__(self, session: Session, settings: Settings) -> None:
        self.session, self.scorer = session, scorer_for(settings)
        self.metric_at = self.scorer.names.index(settings.gate.metric)
        self._tries, self._scratch = settings.lookup.repeats, Scratch()
        # Why no scratch copy can be used, or "" if one can. None until that has been tried.
        self._copy_problem: str | None = None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *error: object) -> None:
        self._scratch.clear()

    def run(self, variant: Variant, cases: Sequence[Case], checks_noise: bool = False) -> Trial:
        """With `checks_noise`, a team's lookup is asked twice at least, and more often from then on if it varies."""
        settings = variant.suite.settings
        times = 1 if settings.source in MILVUS else self._tries
        is_on_test = checks_noise and settings.source not in MILVUS and times == 1
        answers = self.ask(variant, cases, 2 if is_on_test else times)
        reader = BlockReader(settings.lookup)

        def scored(case: Case, lookup: Lookup) -> Result:
            blocks, scope = reader.read(lookup.result), scope_of(case, settings.retrieval)
            strays = strays_among(reader.raw_blocks(lookup.result), blocks, scope) if scope else ()
            return result_of(case, blocks, self.scorer, lookup.trace and trace_json(lookup.trace))._replace(
                strays=strays
            )

        by_case = zip(cases, zip(*answers.rounds, strict=True), strict=True)
        tries = ([scored(case, lookup) for lookup in lookups] for case, lookups in by_case)
        trial = Trial([sorted(each, key=self._best_first) for each in tries], answers)
        if not (is_on_test and trial.is_noisy):
            return trial
        self._tries = _TRIES_IF_NOISY
        warn(f"the lookup answered a query in two ways, so each is asked {self._tries} times. Set lookup.repeats.")
        return self.run(variant, cases)

    def _best_first(self, result: Result) -> tuple[bool, float]:
        return not result.passed, -result.scores[self.metric_at] if result.scores else 0.0

    def rank(self, variant: Variant, cases: Sequence[Case]) -> Trial:
        """Only the documents and their scores, which costs the built-in search much less."""
        if not is_searched_here(variant):
            return self.run(variant, cases)
        ranked, score = zip(cases, self.pipeline(variant).rank(cases), strict=True), self.scorer.score
        return Trial([[Result(case, Blocks([], []), docs, score(docs, case.grades), None)] for case, docs in ranked])

    def scores(self, trial: Trial) -> list[list[float]]:
        """For each case that has a relevant document, the gate's metric in each try."""
        by_case = ([each.scores[self.metric_at] for each in tries if each.scores] for tries in trial.tries)
        return [scores for scores in by_case if scores]

    def ask(self, variant: Variant, cases: Sequence[Case], times: int = 1) -> Answers:
        if variant.drops_scope:
            variant = variant._replace(suite=variant.suite.with_values({KB_SCOPE: ""}))
            cases = [case._replace(scope="") for case in cases]
        suite = variant.suite
        if _needs_copy(variant):
            self._check_copies(suite, cases)
            copy = self._scratch.checkout(suite, variant.replacements)
            return copy.call(_ask_in_new_session, copy.moved(suite), cases, times)
        retriever = self.pipeline(variant) if suite.settings.source in MILVUS else self.session.retriever(suite)
        return _ask(retriever, cases, times)

    def pipeline(self, variant: Variant) -> "Pipeline":
        """The built-in search. Only the settings file's own documents and settings go into the real collection."""
        suite, engine = self.laid_out(variant), self.session.engine
        if variant.aside:
            engine.prepare_trial(suite, variant.seed_scope)
        needs, real = (each.cache_key(*INDEX_STAGES) for each in (suite.settings, suite.settings.as_in_file()))
        return engine.pipeline(suite, on_trial=variant.aside or needs != real)

    def laid_out(self, variant: Variant) -> Suite:
        """The suite whose corpus is the variant's. It lasts until another variant is run."""
        if _needs_copy(variant):
            return self._scratch.checkout(variant.suite, variant.replacements).moved(variant.suite)
        return (
            self._scratch.with_documents(variant.suite, variant.replacements) if variant.replacements else variant.suite
        )

    def untold_keys(self, suite: Suite) -> Sequence[str]:
        """The settings that a team's own lookup could be told, and has no place for."""
        if suite.settings.source in MILVUS:
            return []
        return self.session.retriever(as_ingested(suite)).untold

    def _check_copies(self, suite: Suite, cases: Sequence[Case]) -> None:
        if not suite.settings.runs_in_a_copy:
            raise InputError(
                "lookup.ingest runs only on the corpus and with the command that ragsnap.toml names. If it writes "
                "only inside the checkout, set lookup.local-index, and others are tried in a scratch copy."
            )
        if self._copy_problem is None:
            real = as_ingested(suite)
            self._copy_problem = _problem_of(self._scratch.checkout(real, {}), real, cases[:1])
        if self._copy_problem:
            raise InputError(self._copy_problem)


def is_searched_here(variant: Variant) -> bool:
    """Whether `Runner.pipeline` can give its search."""
    return variant.suite.settings.source in MILVUS and not _needs_copy(variant)


def _needs_copy(variant: Variant) -> bool:
    suite = variant.suite
    is_other = variant.aside or bool(variant.replacements) or suite.settings != as_ingested(suite).settings
    return is_other and suite.settings.source != SEEDED


def _problem_of(copy: CheckoutCopy, suite: Suite, cases: Sequence[Case]) -> str:
    """The first copy has nothing replaced, so an ingest that reaches the real index after all does it no harm."""
    try:
        copy.call(_ask_in_new_session, copy.moved(suite), cases, 1)
    except InputError as error:
        return f"The pipeline does not work in a scratch copy, which has no file that git ignores. {error}"
    if suite.settings.lookup.ingest and not copy.has_index():
        return (
            "lookup.ingest wrote nothing into a scratch copy, so its index lies elsewhere. "
            "Give the index a relative path, or unset lookup.local-index."
        )
    return ""


def _ask(retriever: Retriever, cases: Sequence[Case], times: int) -> Answers:
    rounds = [retriever.look_up(cases) for _ in range(times)]
    return Answers(rounds, retriever.resolved, SEARCH_MODE not in retriever.untold)


def _ask_in_new_session(suite: Suite, cases: Sequence[Case], times: int) -> Answers:
    with Session() as session:
        return _ask(session.retriever(suite), cases, times)
