"""What a new suite starts with. No default changes, so the better settings are written into its ragsnap.toml."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.atomic import write_text
from ragsnap.base.files import read_bytes
from ragsnap.base.jsonio import inline
from ragsnap.suite.corpus.files import KINDS
from ragsnap.suite.settings.declarations import DECLARED
from ragsnap.suite.settings.loading import load_settings
from ragsnap.suite.suite import Suite

GIT_ATTRIBUTES = (
    "# Reviewers need not read these: `snapshot --check` proves them.\nfixtures/** linguist-generated=true\n"
)


class Recommendation(NamedTuple):
    key: str
    value: object
    reason: str


# docs/retrieval.md has what these score. Values from the middle of a wide good range were taken over the very best.
RECOMMENDED = (
    Recommendation("corpus.include", [f"**/*{suffix}" for suffix in KINDS], "Every type that ragsnap reads."),
    Recommendation("corpus.stemming", True, 'BM25 finds "rotated" for "rotating", in the language of the corpus.'),
    Recommendation(
        "retrieval.fusion", "weighted", "Mixes scores and not ranks, so a leg that is sure counts for more."
    ),
    Recommendation("retrieval.dense-weight", 0.55, "A little towards dense, as people ask in their own words."),
    Recommendation("retrieval.depth", 30, "The hits that each leg brings to the mix. Deeper ones mostly add noise."),
    Recommendation("retrieval.blocks-per-doc", 3, "One long document cannot crowd out the rest."),
    Recommendation("retrieval.bm25-fallback", True, "BM25 alone, if seed finds that the model cannot read the corpus."),
    Recommendation("embedding.declared-prompts", True, "A model that was trained with prompts gets them."),
    Recommendation("gate.drafts-follow-edits", True, "An edit to a draft's own page outdates it, and is no loss."),
)


def new_suite_settings(suite: Suite, corpus: Mapping[str, str]) -> str:
    """`corpus` has the keys of [corpus] that the caller knows: path, and perhaps chunking."""
    sections = {"corpus": [f"{name} = {inline(value)}" for name, value in corpus.items()]}
    for key, value, reason in RECOMMENDED:
        if suite.settings.source in DECLARED[key].rule.sources:
            section, _, name = key.partition(".")
            sections.setdefault(section, []).append(f"# {reason}\n{name} = {inline(value)}")
    return "\n".join("\n".join([f"[{section}]", *lines, ""]) for section, lines in sections.items())


def mark_fixtures_as_generated(root: Path) -> None:
    """Adds to a .gitattributes that is there, and leaves its bytes as they are."""
    path = root / ".gitattributes"
    before = read_bytes(path, limits.SETTINGS_BYTES) if path.exists() else b""
    if not re.search(rb"(?m)^\s*/?fixtures/.*linguist-generated", before):
        with path.open("ab") as file:
            file.write((b"\n" if before else b"") + GIT_ATTRIBUTES.encode())


def write_new_suite(suite: Suite, corpus: Mapping[str, str]) -> Suite:
    """For a folder with no ragsnap.toml. Returns the suite with those settings, under the command line's."""
    write_text(suite.settings_file, new_suite_settings(suite, corpus))
    mark_fixtures_as_generated(suite.root)
    flagged = {key: suite.settings.value(key) for key in suite.settings.flagged}
    settings = load_settings(suite.settings_file).with_values(flagged)._replace(flagged=suite.settings.flagged)
    return suite._replace(settings=settings)
