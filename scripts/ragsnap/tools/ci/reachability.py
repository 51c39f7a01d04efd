"""Whether a recording failed because this job cannot reach the source at all."""

from contextlib import suppress

from ragsnap.base.errors import BlockedError, BusyError, InputError, ReachedError
from ragsnap.base.secrets import MILVUS_TOKEN, from_environment
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.settings.declarations import DECLARED
from ragsnap.suite.settings.rules import OWN
from ragsnap.suite.suite import Suite
from ragsnap.tools.ci.services import PullRequest

_PROBES = 5


def is_out_of_reach(suite: Suite, error: Exception, pull: PullRequest | None) -> bool:
    if isinstance(error, ReachedError | BusyError):
        return False
    # Where a fork's job has no secrets, a service or a team's own code can fail in any way.
    lacks_its_secret = (pull and pull.has_no_secrets) or any(name in str(error) for name in _unset_secrets(suite))
    return bool(isinstance(error, BlockedError) or lacks_its_secret) and not _answers_anything(suite)


def _unset_secrets(suite: Suite) -> list[str]:
    """A refusal that a token could mend names its variable."""
    settings = suite.settings
    variables = [each.rule.secret for key, each in DECLARED.items() if settings.reads(key) and settings.value(key)]
    if settings.milvus.is_server:
        variables.append(MILVUS_TOKEN)
    return [name for name in variables if name and not from_environment(name)]


def _answers_anything(suite: Suite) -> bool:
    """A recording stops at the first query that fails, which may be the only one."""
    from ragsnap.engine.session import Session

    if suite.settings.source not in OWN:
        return False
    cases, impatient = load_cases(suite.golden), suite.with_values({"remote.retries": 0})
    with suppress(BlockedError, InputError), Session() as session:
        retriever = session.retriever(impatient)
        for case in cases[:: -(len(cases) // _PROBES or 1)]:
            with suppress(BlockedError, InputError):
                return bool(retriever.look_up([case]))
    return False
