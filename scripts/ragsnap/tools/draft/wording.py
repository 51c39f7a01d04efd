"""What draft says, and the note that it leaves in each case."""

from collections import Counter

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted, shorten
from ragsnap.tools.draft.drafts import Draft, Drafting, Flaw, Kind

_SOURCES = {
    Kind.QUESTION: "A question that the document asks",
    Kind.LINK: "The words that another page links with",
    Kind.DESCRIPTION: "The document's description",
    Kind.CODE: "An error code or an option",
    Kind.TASK: "A task that the document explains",
    Kind.STATEMENT: "A state of things that the document describes",
    Kind.HEADING: "A heading",
    Kind.TITLE: "The document's title",
    Kind.WORDS: "Telling words",
}
_SHOWN = 5


def draft_note(draft: Draft, model: str) -> str:
    source = f"Model-labelled by {model}" if draft.kind is Kind.MODEL else _SOURCES[draft.kind]
    return f'{source}, from "{shorten(draft.place)}".' if draft.place else f"{source}."


def sending_text(address: str, model: str, most_cases: int, real_queries: int) -> str:
    queries = f", with {counted(real_queries, 'real query', 'real queries')} as examples"
    return (
        f"Passages of your documents will be sent to {address}{queries if real_queries else ''}. "
        f"{printable(model)} is asked for up to {counted(most_cases, 'case')}."
    )


def drafting_text(drafting: Drafting, golden: str, has_baseline: bool) -> str:
    parts = [_renewed(drafting), _added(drafting, golden), _left(drafting), _next_steps(drafting, has_baseline)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _renewed(drafting: Drafting) -> list[str]:
    lines = []
    if drafting.outdated:
        lines.append(f"Removed {counted(len(drafting.outdated), 'outdated draft')}: {listed(drafting.outdated)}.")
    if drafting.moved:
        lines.append(f"{counted(len(drafting.moved), 'draft')} followed text that moved: {listed(drafting.moved)}.")
    return lines


def _added(drafting: Drafting, golden: str) -> list[str]:
    drafts = drafting.drafts
    if not drafts:
        if drafting.covered < drafting.documents or drafting.flaws:
            return [f"Added no case to {golden}."]
        return [f"Added no case to {golden}: each document has one, or had one that was dropped."]
    documents = len({doc_id for draft in drafts for doc_id in draft.docs})
    origins = Counter("model-labelled case" if draft.kind is Kind.MODEL else "extracted case" for draft in drafts)
    cases = " and ".join(counted(number, name) for name, number in origins.items())
    lines = [f"Added {cases} to {golden}, for {documents:,} of {counted(drafting.documents, 'document')}."]
    examples = drafts[:: len(drafts) // _SHOWN or 1][:_SHOWN]
    return lines + [f"  {quoted(draft.query, 70)} -> {printable(draft.doc_id)}" for draft in examples]


def _left(drafting: Drafting) -> list[str]:
    lines = []
    if drafting.reused:
        lines.append(f"Used {counted(drafting.reused, 'saved reply', 'saved replies')} of an earlier run.")
    if drafting.flaws:
        reasons = ", ".join(f"{drafting.flaws[flaw]:,} {flaw.value}" for flaw in Flaw if flaw in drafting.flaws)
        lines.append(f"Dropped {counted(sum(drafting.flaws.values()), 'reply', 'replies')}: {reasons}.")
    if drafting.gave_up:
        lines.append("Stopped early, since reply after reply was dropped. Set draft.model to a stronger model.")
    elif drafting.gave_none:
        why = "gave no usable question" if drafting.flaws else "had nothing that others do not say too"
        lines.append(f"{counted(len(drafting.gave_none), 'document')} {why}: {listed(drafting.gave_none)}.")
    if drafting.navigation:
        lines.append(f"Left out {counted(len(drafting.navigation), 'list')} of links: {listed(drafting.navigation)}.")
    if drafting.not_reached:
        lines.append(
            f"The count did not reach {counted(len(drafting.not_reached), 'document')}. "
            f"`{command('draft', '--count', str(len(drafting.not_reached)))}` drafts the rest."
        )
    return lines


def _next_steps(drafting: Drafting, has_baseline: bool) -> list[str]:
    if not drafting.drafts:
        return [f"Next, run `{command('loop')}` and `{command('baseline-update')}`."] if _renewed(drafting) else []
    accept = "add them to the baseline" if has_baseline else "make those results the baseline"
    return [
        f"Next, record what they retrieve with `{command('loop')}`,",
        f"and {accept} with `{command('baseline-update')}`.",
        f"Keep, reword or drop each draft with `{command('judge')}`.",
    ]
