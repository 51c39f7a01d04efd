"""Tells the user of all that is in the corpus folder and not in the chunks."""

import os
from collections import defaultdict

from ragsnap.base.errors import bullets
from ragsnap.base.text import counted, listed
from ragsnap.engine.progress import notify, warn
from ragsnap.suite.corpus import files as corpus

_NAMED = 10
_REASONS, _WARNINGS = 30, 10


class Omissions:
    def __init__(self, listing: corpus.Listing) -> None:
        self._listing = listing
        # Reason -> the names of the files.
        self.unreadable: dict[str, list[str]] = defaultdict(list)
        self.empty: list[str] = []
        self.cut: list[str] = []
        self.warnings: list[str] = []

    def report(self) -> None:
        if self.empty:
            notify(f"Skipped {counted(len(self.empty), 'empty document')}: {listed(self.empty)}.")
        if passed_over := self.passed_over():
            notify(passed_over)
        for warning in self.warnings[:_WARNINGS]:
            warn(warning)
        if len(self.warnings) > _WARNINGS:
            warn(f"... and {len(self.warnings) - _WARNINGS:,} more about the corpus.")
        if self.cut:
            warn(f'{listed(self.cut)}: cut at Milvus\'s limit of 65,535 bytes. Use corpus.chunking = "sections".')

    def passed_over(self) -> str:
        """One line for each reason, with those first that the user can mend."""
        groups = dict(self.unreadable)
        order = (corpus.NOT_INCLUDED, corpus.OTHER_TYPE, corpus.EXCLUDED)
        for name, why in sorted(self._listing.passed_over.items(), key=lambda entry: order.index(entry[1])):
            groups.setdefault(_reason(name, why), []).append(name)
        if not groups:
            return ""
        lines = [f"{listed(names, _NAMED)}: {reason}" for reason, names in groups.items()]
        return f"Passed over {counted(sum(map(len, groups.values())), 'file')}:\n{bullets(lines, _REASONS)}"


def _reason(name: str, why: str) -> str:
    suffix = os.path.splitext(name)[1].lower()
    if why == corpus.EXCLUDED:
        return "corpus.exclude names it"
    if why == corpus.NOT_INCLUDED:
        return f'corpus.include does not name it (add "**/*{suffix}" to read it)'
    return f"the type {suffix} is not read" if suffix else "a file with no suffix is not read"
