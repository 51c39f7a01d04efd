"""Tells the user of all that is in the corpus folder and not in the chunks."""

import os
from collections import defaultdict

from ragsnap.base.errors import bullets
from ragsnap.base.text import counted, listed
from ragsnap.engine.progress import notify, warn
from ragsnap.suite.corpus import files as corpus

_NAMED = 10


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
            notify(f"Skipped {counted(len(self.empty), 'empty document')}: {listed(self.empty, _NAMED)}.")
        if passed_over := self.passed_over():
            notify(passed_over)
        for warning in self.warnings:
            warn(warning)
        if self.cut:
            warn(f'{listed(self.cut)}: cut at Milvus\'s limit of 65,535 bytes. Use corpus.chunking = "sections".')

    def passed_over(self) -> str:
        """One line for each reason. Each file that was chosen and could not be read is named."""
        lines = [f"{listed(names, len(names))}: {reason}" for reason, names in self.unreadable.items()]
        groups: dict[str, list[str]] = defaultdict(list)
        order = (corpus.GOLDEN_SET, corpus.NOT_INCLUDED, corpus.OTHER_TYPE, corpus.EXCLUDED)
        for name, why in sorted(self._listing.passed_over.items(), key=lambda entry: order.index(entry[1])):
            groups[_reason(name, why)].append(name)
        lines += [f"{listed(names, _NAMED)}: {reason}" for reason, names in groups.items()]
        count = sum(map(len, [*self.unreadable.values(), *groups.values()]))
        return f"Passed over {counted(count, 'file')}:\n{bullets(lines, len(lines))}" if lines else ""


def _reason(name: str, why: str) -> str:
    suffix = os.path.splitext(name)[1].lower()
    if why == corpus.GOLDEN_SET:
        return why
    if why == corpus.EXCLUDED:
        return "corpus.exclude names it"
    if why == corpus.NOT_INCLUDED:
        return f'corpus.include does not name it (add "**/*{suffix}" to read it)'
    if not suffix:
        return "a file with no suffix is read only if corpus.include has its name"
    return f'the type {suffix} is not read (if it is plain text, add "**/*{suffix}" to corpus.include)'
