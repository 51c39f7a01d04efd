"""What is put before each query and document: the suite's prefixes, or the prompts that the model declares."""

from ragsnap.base import jsonio
from ragsnap.base.console import warn
from ragsnap.engine.models.protocol import Model, Prompts
from ragsnap.suite.settings.declarations import EmbeddingSettings
from ragsnap.suite.suite import Suite

_SWITCH = "embedding.declared-prompts"


def prefixes(settings: EmbeddingSettings, model: Model) -> Prompts:
    declared = model.prompts if settings.declared_prompts else Prompts()
    return Prompts(settings.query_prefix or declared.query, settings.document_prefix or declared.document)


def resolved_prompts(settings: EmbeddingSettings, declared: Prompts) -> dict[str, str]:
    """What the lock records of the prompts that come from the model, and so are in no setting."""
    return {f"{role}-prompt": text for role, text in _unset(settings, declared).items() if settings.declared_prompts}


def warn_of_unused_prompts(suite: Suite, declared: Prompts) -> None:
    """They are not applied unasked, since that would change the suite's results."""
    settings = suite.settings
    is_decided = settings.embedding.declared_prompts or _SWITCH in settings.in_file or _SWITCH in settings.flagged
    if is_decided or not (unused := _unset(settings.embedding, declared)):
        return
    named = " and ".join(f"{jsonio.inline(text)} before each {role}" for role, text in unused.items())
    message = (
        f"the model {settings.embedding.model} declares prompts that this suite does not use: {named}. It may search "
        f"worse without them. Set {_SWITCH} = true to use them, or false to go without."
    )
    suite.once(message, lambda: warn(message))


def _unset(settings: EmbeddingSettings, declared: Prompts) -> dict[str, str]:
    """The declared prompts, by role, whose place no prefix takes."""
    own = Prompts(settings.query_prefix, settings.document_prefix)._asdict()
    return {role: text for role, text in declared._asdict().items() if text and not own[role]}
