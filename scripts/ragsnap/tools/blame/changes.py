"""What changed since the baseline, in steps that can each be undone alone."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ragsnap.base.jsonio import inline
from ragsnap.base.secrets import is_credential_field, is_credential_name
from ragsnap.base.value_changes import Entry, changed_entries, move_text
from ragsnap.suite.settings.declarations import CORPUS_PATH, DECLARED, Settings, Table
from ragsnap.suite.settings.rules import INDEX_STAGES

SETTING, ADDED, REMOVED, EDITED, RENAMED, WATCHED = "setting", "added", "removed", "edited", "renamed", "watched"


class InputChange(NamedTuple):
    kind: str
    # Settings that only work together, a document's id, a watched file, or the old and the new name of a renaming.
    names: tuple[str, ...]
    # Of a setting that is a table, where only these entries are meant.
    entries: tuple[Entry, ...] = ()
    # Of a renaming: the old and the new id of each document.
    pairs: tuple[tuple[str, str], ...] = ()
    # The old and the new value, in words, where they can be shown.
    detail: str = ""

    @property
    def old_ids(self) -> Sequence[str]:
        return self.names if self.kind in (EDITED, REMOVED) else [old for old, _ in self.pairs]

    @property
    def new_ids(self) -> Sequence[str]:
        return self.names if self.kind in (EDITED, ADDED) else [new for _, new in self.pairs]

    @property
    def documents(self) -> int:
        return max(len(self.old_ids), len(self.new_ids))

    @property
    def spelled(self) -> list[str]:
        """The settings or entries, as the command line names them."""
        return [".".join((self.names[0], *entry)) for entry in self.entries] or list(self.names)


Undone = frozenset[InputChange]
NOTHING: Undone = frozenset()
# To undo this is to build a team's index afresh, from the present files.
REAL_INDEX = InputChange("index", ())


def setting_changes(old: Settings, present: Settings) -> list[InputChange]:
    """Those that need another collection come last, so that the others can share one."""
    # The documents answer for corpus.path: a corpus that only moved has not changed.
    keys = [key for key in DECLARED if old.value(key) != present.value(key) and key != CORPUS_PATH]
    keys = [key for key in keys if old.can_change_results(key) or present.can_change_results(key)]
    groups: list[list[str]] = []
    for key in keys:
        group = [key, *(other for other in keys if other != key and _takes_along(key, other, old, present))]
        if len(group) > 1:
            # Groups that share a setting are one.
            overlapping = [each for each in groups if not set(each).isdisjoint(group)]
            groups = [each for each in groups if each not in overlapping]
            groups.append(list(dict.fromkeys(name for each in (*overlapping, group) for name in each)))
    changes = [InputChange(SETTING, tuple(group)) for group in groups]
    for key in keys:
        if any(key in group for group in groups):
            continue
        if DECLARED[key].rule.by_entry:
            changes += _of_table(key, old.value(key), present.value(key))
        else:
            changes.append(InputChange(SETTING, (key,)))
    changes = [change._replace(detail=_detail(change, old, present)) for change in changes]
    return sorted(changes, key=lambda change: DECLARED[change.names[0]].rule.stage in INDEX_STAGES)


def _takes_along(key: str, other: str, old: Settings, present: Settings) -> bool:
    """Whether undoing one setting must also undo the other: that describes it, or is read only under its old value."""
    if key in DECLARED[other].rule.goes_with and (not DECLARED[key].rule.secret or has_moved(key, old, present)):
        return True
    undone, redone = present.with_values({key: old.value(key)}), old.with_values({key: present.value(key)})
    if undone.source != present.source or redone.source != old.source:
        return old.reads(other) != present.reads(other)
    return old.reads(other) and not redone.reads(other)


def has_moved(address: str, old: Settings, present: Settings) -> bool:
    """Whether both use that setting, and it names another host."""
    if not (old.reads(address) and present.reads(address)):
        return False
    try:
        before, now = urlsplit(old.value(address)), urlsplit(present.value(address))
        return (before.scheme, before.hostname, before.port) != (now.scheme, now.hostname, now.port)
    except ValueError:
        return True


def _of_table(key: str, old: Table, present: Table) -> list[InputChange]:
    entries = [entry for entry, _, _ in changed_entries(dict(old), dict(present)) if not is_credential_field(entry[-1])]
    # A placeholder that moved to another field must not be undone in halves.
    templates = tuple(entry for entry in entries if any('"{' in inline(_at(each, entry)) for each in (old, present)))
    groups = [templates, *((entry,) for entry in entries if entry not in templates)]
    return [InputChange(SETTING, (key,), group) for group in groups if group]


def _at(table: Any, entry: Entry) -> Any:
    """None for an entry that is not there, since TOML has no null."""
    for name in entry:
        table = table.get(name)
    return table


def _with_entry(table: Table, entry: Entry, value: Any) -> Table:
    name, below = entry[0], entry[1:]
    changed = {**table, name: _with_entry(table[name], below, value) if below else value}
    return {name: each for name, each in changed.items() if each is not None}


def undone_values(changes: Iterable[InputChange], old: Settings, present: Settings) -> dict[str, Any]:
    """The values by which the present settings lose those changes."""
    values: dict[str, Any] = {}
    for change in changes:
        for key in change.names if change.kind == SETTING else ():
            if not change.entries:
                values[key] = old.value(key)
            for entry in change.entries:
                values[key] = _with_entry(values.get(key, present.value(key)), entry, _at(old.value(key), entry))
    return values


def _detail(change: InputChange, old: Settings, present: Settings) -> str:
    """An address, a command or a whole table may hold a secret."""
    key, entry = change.names[0], change.entries[0] if change.entries else ()
    pair = _at(old.value(key), entry), _at(present.value(key), entry)
    has_table = any("{" in inline(each) and not isinstance(each, str) for each in pair)
    is_secret = DECLARED[key].rule.secret or key in ("lookup.ingest", "lookup.serve")
    return "changed" if is_secret or has_table or any(map(is_credential_name, entry)) else move_text(*pair)
