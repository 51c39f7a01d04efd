"""What someone can do whose fixtures are stale because ragsnap's defaults changed."""

from collections.abc import Sequence

from ragsnap.base.hints import command
from ragsnap.suite.recording.staleness import DEFAULTS, Difference


def ways_on(differences: Sequence[Difference]) -> str:
    """Empty where no default is among the differences."""
    keys = [each.name for each in differences if each.part == DEFAULTS]
    if not keys:
        return ""
    update = command("baseline-update")
    if "gate.drafts-follow-edits" in keys:
        update = command("baseline-update", NOTE="new defaults")
    return (
        f"Those defaults have changed since the recording. To take the new ones, run `{command('loop')}` and then "
        f"`{update}`. Or keep the old values by setting them in ragsnap.toml: CHANGELOG.md has the lines to paste."
    )
