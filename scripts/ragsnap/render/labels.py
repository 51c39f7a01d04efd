"""Words for the label check, as headings with their lines."""

from collections.abc import Sequence
from pathlib import Path

from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import listed, quoted
from ragsnap.gate.explain.label_check import GoneDocument, GoneKeyword, LabelCheck, UncoveredFolder
from ragsnap.render.markdown import findings_markdown
from ragsnap.render.terminal import findings_text
from ragsnap.suite.cases.golden import Case


def _findings(check: LabelCheck, repeats: Sequence[Sequence[Case]], most: int) -> dict[str, list[str]]:
    """`most` is how many of a folder's documents are named."""
    return {
        "Labelled documents that are no longer in the corpus": list(map(_gone_document, check.documents)),
        "Keywords that are no longer in their document": list(map(_gone_keyword, check.keywords)),
        "Parts of the corpus that no case covers": [_uncovered(part, most) for part in check.uncovered],
        "Repeated queries": [f"{listed([c.case_id for c in group])}: {quoted(group[0].query)}" for group in repeats],
    }


def label_markdown(check: LabelCheck | None, repeats: Sequence[Sequence[Case]]) -> str:
    return findings_markdown("ragsnap label check", _findings(check or LabelCheck(), repeats, most=1000))


def label_text(check: LabelCheck | None, repeats: Sequence[Sequence[Case]], report: Path) -> str:
    """`check` is None where there was no corpus."""
    text = findings_text(_findings(check or LabelCheck(), repeats, most=2))
    if not text:
        return "" if check is None else "Every label is still in the corpus."
    advice = f" If documents were renamed or moved, `{command('relabel')}` moves their labels."
    return f"\n{text}\n\nThe whole list is in {shown(report)}." + (advice if check and check.documents else "")


def _gone_document(gone: GoneDocument) -> str:
    return f"{gone.doc} (in {listed(gone.case_ids, 3)})" + (
        f": likely now {gone.likely_now}" if gone.likely_now else ""
    )


def _gone_keyword(gone: GoneKeyword) -> str:
    return f"{gone.case_id}: {quoted(gone.keyword)} is not in {listed(gone.docs, 3) or 'any document'}"


def _uncovered(part: UncoveredFolder, most: int) -> str:
    folder = f"{part.folder}/" if part.folder else "top level"
    return f"{folder}: {len(part.docs):,} of {part.size:,} ({listed(part.docs, most)})"
