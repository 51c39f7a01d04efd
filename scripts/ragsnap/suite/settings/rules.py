"""The vocabulary in which a setting is declared."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from ragsnap.base.jsonio import digest
from ragsnap.base.secrets import is_credential_field, is_credential_name


class Stage(Enum):
    """The step of a run that a setting shapes. The value names its part of the lock."""

    DOCUMENTS = "corpus"
    CHUNKS = "chunking"
    TERMS = "analyzer"
    MODEL = "model"
    FUSION = "fusion"
    RERANK = "rerank"
    SEARCH = "backend"
    # Where a service is, and how patiently it is asked.
    CONNECTION = "connection"
    # How recorded results are kept and judged.
    GATE = "gate"
    DRAFT = "draft"


# A change in one of these needs another collection.
INDEX_STAGES = (Stage.DOCUMENTS, Stage.CHUNKS, Stage.TERMS, Stage.MODEL)
# These say nothing about what is retrieved, so both sides of a comparison take them.
SHARED_STAGES = (Stage.CONNECTION, Stage.GATE, Stage.DRAFT)

# The kinds of source: a collection that ragsnap builds, one that it only reads, and the team's own lookups.
SEEDED, READ_ONLY, HTTP, PYTHON = "seeded", "read-only", "http", "python"
MILVUS = (SEEDED, READ_ONLY)
OWN = (HTTP, PYTHON)
SOURCE_NAMES = {
    SEEDED: "a collection that ragsnap seeds",
    READ_ONLY: "a read-only collection",
    HTTP: "an HTTP lookup",
    PYTHON: "a Python lookup",
}

# How a number that is not set is written, in ragsnap.toml, on the command line and in the lock.
OFF = "off"
# What a lock holds for a value that is not known. It differs from no other.
NOT_RECORDED = "(not recorded)"

# Takes a setting's value and all the settings, and gives what the lock holds of that value, or None for nothing.
LockForm = Callable[[Any, Any], Any]
# Takes all the settings.
Condition = Callable[[Any], bool]


def as_written(value: Any, settings: object = None) -> Any:
    return OFF if value is None else value


def as_digest(value: Any, settings: object) -> str:
    """For a value that may have a key in it."""
    return f"sha256:{digest(value)}" if value else ""


def address_digest(url: str, settings: object) -> str:
    """The path and query alone: the host and the credentials may change freely."""
    from urllib.parse import parse_qsl, urlsplit

    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    query = sorted(pair for pair in parse_qsl(parts.query, keep_blank_values=True) if not is_credential_name(pair[0]))
    return as_digest([parts.path.rstrip("/"), query], settings) if url else ""


def headers_digest(headers: Mapping[str, Any], settings: object) -> str:
    told = {name.lower(): str(value) for name, value in headers.items() if "{token}" not in str(value)}
    return as_digest({name: value for name, value in told.items() if not is_credential_name(name)}, settings)


def options_digest(options: Mapping[str, Any], settings: object) -> str:
    # A team's own option named `key` or `code` is more likely a choice than a credential.
    return as_digest({name: value for name, value in options.items() if not is_credential_field(name)}, settings)


class Rule(NamedTuple):
    stage: Stage
    sources: tuple[str, ...] = (*MILVUS, *OWN)
    # What else must hold for the setting to be read at all.
    when: Condition | None = None
    # None for a setting that the lock does not hold.
    lock: LockForm | None = as_written
    # True where a setting of an indexing stage leaves the collection as it is.
    queries_only: bool = False
    choices: tuple[str, ...] = ()
    least: float = 0
    most: float = 1_000_000
    # Its name within its section, where that is not the field's.
    name: str = ""
    # What else must hold for it to change a result. Unlike `when`, this does not keep it out of the lock.
    matters: Condition | None = None
    # The settings that it describes. Where one of them changed too, blame undoes both as one change.
    goes_with: tuple[str, ...] = ()
    # For an address: the environment variable with the secret that is sent there.
    secret: str = ""
    # True for a table of a team's own settings, in which each entry is a change by itself.
    by_entry: bool = False


class Declared(NamedTuple):
    """One setting, as its section declares it."""

    key: str
    section: str
    field: str
    kind: type
    can_be_off: bool
    default: Any
    rule: Rule

    @property
    def name(self) -> str:
        return self.key.partition(".")[2]

    @property
    def part(self) -> str:
        """The part of the lock that holds it."""
        return self.rule.stage.value
