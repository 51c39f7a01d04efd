"""Words for judge's sheet, and for what came back in it."""

from collections.abc import Sequence
from pathlib import Path

from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, quoted
from ragsnap.render.terminal import remarks_text
from ragsnap.suite.cases.editing import CaseChange
from ragsnap.suite.tables.source import Remarks
from ragsnap.tools.labels.sheet import Sheet


def sheet_text(sheet: Sheet, path: Path) -> str:
    hits = len(sheet.changed) + len(sheet.hits) + len(sheet.unlabelled)
    merge = command("judge", FROM=shown(path))
    if hits == len(sheet.hits) and not sheet.drafts:
        wrote = f"Wrote {counted(hits, 'unjudged hit')} to {shown(path)}, the most consequential first."
        return f"{wrote}\nGrade some (0 is not relevant; 1 or more is), then run `{merge}`." if hits else wrote
    counts = {"draft": len(sheet.drafts), "unjudged hit": hits}
    lines = [f"Wrote {' and '.join(counted(count, noun) for noun, count in counts.items() if count)} to {shown(path)}:"]
    contents = (
        "hits of queries with no labels whose results changed, the most changed first",
        "drafts. Write keep or drop in the grade column, or change the query to reword it",
        "hits of labelled cases, the most consequential first",
        f"hits of {'the other ' if sheet.changed else ''}queries with no labels",
    )
    first = 2
    for rows, content in zip(sheet, contents, strict=True):
        if rows:
            place = f"rows {first} to {first + len(rows) - 1}" if len(rows) > 1 else f"row {first}"
            lines.append(f"  {place}: {content}")
        first += len(rows)
    grading = " A hit's grade is 0 if it is not relevant, and 1 or more if it is." if hits else ""
    return "\n".join([*lines, f"Fill in as many as you like, then run `{merge}`.{grading}"])


def merge_text(changes: Sequence[CaseChange], remarks: Remarks, weakened: Sequence[str], golden: Path) -> str:
    pairs = [(before, after) for before, after in changes if after]
    graded = [(before, after) for before, after in pairs if before.grades != after.grades]
    reworded = [(before, after) for before, after in pairs if before.query != after.query]
    dropped = [before.case_id for before, after in changes if not after]
    outcomes = {
        "Now labelled": [after.case_id for before, after in graded if before.unlabelled and not after.unlabelled],
        "Still unlabelled, since no hit was graded relevant": [case.case_id for _, case in graded if case.unlabelled],
        "Kept": [after.case_id for before, after in pairs if before.tags != after.tags],
        "Reworded": [f"{quoted(before.query, 60)} -> {quoted(after.query, 60)}" for before, after in reworded],
        "Dropped": dropped,
    }
    grades = sum(before.grades.get(doc) != grade for before, after in graded for doc, grade in after.grades.items())
    if graded or not changes:
        lines = [f"Merged {counted(grades, 'grade')} into {counted(len(graded), 'case')} of {shown(golden)}."]
    else:
        lines = [f"Merged the review of {counted(len(changes), 'case')} into {shown(golden)}."]
    lines.append(remarks_text(outcomes | remarks))
    if reworded or dropped:
        lines.append(f"Run `{command('snapshot')}` to bring the fixtures in line.")
    if weakened:
        lines.append(f"That changes the test of {listed(weakened)}. Run `{command('review')}` to say why.")
    return "\n".join(filter(None, lines))
