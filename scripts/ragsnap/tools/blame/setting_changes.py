"""How two sets of settings differ, in steps that can each be undone alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ragsnap.base.jsonio import inline
from ragsnap.base.secrets import is_credential_field, is_credential_name
from ragsnap.suite.settings.declarations import DECLARED, Settings, Table
from ragsnap.suite.settings.rules import INDEX_STAGES, READ_ONLY
from ragsnap.tools.blame.findings import SETTING, Change, Entry, Values

# The documents answer for this one: a corpus that only moved has not changed.
CORPUS_PATH = "corpus.path"
# Each address, and the tables that may hold a credential for its host.
ADDRESSES = {
    "lookup.url": ("lookup.headers", "lookup.request"),
    "embedding.base-url": ("embedding.headers",),
    "rerank.base-url": (),
}
# They check or explain a reply, and never change it.
_CHECKS = ("lookup.search-mode", "lookup.stages", "lookup.error")
# A team keeps its own settings in these, so each entry is a change.
_TABLES = ("lookup.options", "lookup.request", "milvus.search-params")


def setting_changes(old: Settings, present: Settings) -> list[Change]:
    """Those that need another collection come last, so that the others can share one."""
    keys = [key for key in DECLARED if old.value(key) != present.value(key) and _can_matter(key, old, present)]
    changes = []
    for leaders, followers in _companies(old, present):
        if group := [key for key in keys if key in leaders]:
            group += [key for key in keys if key in followers and key not in leaders]
            changes.append(Change(SETTING, tuple(group)))
            keys = [key for key in keys if key not in group]
    for key in keys:
        changes += _of_table(key, old.value(key), present.value(key)) if key in _TABLES else [Change(SETTING, (key,))]
    return sorted(changes, key=lambda change: DECLARED[change.names[0]].rule.stage in INDEX_STAGES)


def _can_matter(key: str, old: Settings, present: Settings) -> bool:
    if key == "milvus.database":
        return old.source == present.source == READ_ONLY
    return (old.can_change_results(key) or present.can_change_results(key)) and key not in (CORPUS_PATH, *_CHECKS)


def _companies(old: Settings, present: Settings) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Where one of the first settings changed, the second go with it, as they describe that source, model or host."""
    only_old = [key for key in DECLARED if old.reads(key) and not present.reads(key)]
    yield ("lookup.source", "milvus.read-only"), [key for key in DECLARED if old.reads(key) != present.reads(key)]
    for section, apart in (("embedding", ("query-prefix", "document-prefix")), ("rerank", ("depth", "weight"))):
        keys = [key for key, each in DECLARED.items() if each.section == section]
        followers = [key for key in keys if DECLARED[key].name not in apart or key in only_old]
        yield (f"{section}.model", f"{section}.provider"), followers
    yield ("retrieval.fusion",), [key for key in only_old if key.startswith("retrieval.")]
    yield from (((key,), tables) for key, tables in ADDRESSES.items() if has_moved(key, old, present))


def has_moved(address: str, old: Settings, present: Settings) -> bool:
    """Whether both use that setting, and it names another host."""
    from urllib.parse import urlsplit

    if not (old.reads(address) and present.reads(address)):
        return False
    try:
        before, now = urlsplit(old.value(address)), urlsplit(present.value(address))
        return (before.scheme, before.hostname, before.port) != (now.scheme, now.hostname, now.port)
    except ValueError:
        return True


def _of_table(key: str, old: Table, present: Table) -> list[Change]:
    entries = [entry for entry in _changed_entries(old, present) if not is_credential_field(entry[-1])]
    # A placeholder that moved to another field must not be undone in halves.
    templates = tuple(entry for entry in entries if any('"{' in inline(_at(each, entry)) for each in (old, present)))
    groups = [templates, *((entry,) for entry in entries if entry not in templates)]
    return [Change(SETTING, (key,), group) for group in groups if group]


def _changed_entries(old: Table, present: Table) -> Iterator[Entry]:
    for name in {**old, **present}:
        before, now = old.get(name), present.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from ((name, *below) for below in _changed_entries(before, now))
        elif before != now:
            yield (name,)


def _at(table: Any, entry: Entry) -> Any:
    """None for an entry that is not there, since TOML has no null."""
    for name in entry:
        table = table.get(name)
    return table


def _with_entry(table: Table, entry: Entry, value: Any) -> Table:
    name, below = entry[0], entry[1:]
    changed = {**table, name: _with_entry(table[name], below, value) if below else value}
    return {name: each for name, each in changed.items() if each is not None}


def undone_values(changes: Iterable[Change], old: Settings, present: Settings) -> dict[str, Any]:
    """The values by which the present settings lose those changes."""
    values: dict[str, Any] = {}
    for change in changes:
        for key in change.names if change.kind == SETTING else ():
            if not change.entries and key != CORPUS_PATH:
                values[key] = old.value(key)
            for entry in change.entries:
                values[key] = _with_entry(values.get(key, present.value(key)), entry, _at(old.value(key), entry))
    return values


def values_to_show(changes: Iterable[Change], old: Settings, present: Settings) -> Values:
    """An address or a whole table may hold a secret."""
    values = {}
    for change in (change for change in changes if change.kind == SETTING):
        name, key, entry = change.spelled[0], change.names[0], change.entries[0] if change.entries else ()
        pair = _at(old.value(key), entry), _at(present.value(key), entry)
        is_secret = key in ADDRESSES or any(map(is_credential_name, entry))
        if not is_secret and not any("{" in inline(each) and not isinstance(each, str) for each in pair):
            values[name] = pair
    return values
