"""A collection that ragsnap creates, marks, edits and replaces. It touches no other.

On a server no row is ever written under the working name. A seed works under a name of its own, which no other
checkout writes to or searches, and hands the collection over once it is whole.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.documents import chunking
from ragsnap.engine.documents.terms import Analyzer
from ragsnap.engine.store.bm25 import NO_TERMS, Bm25
from ragsnap.engine.store.connection import WITH_SPARSE, DeniedError, Milvus
from ragsnap.engine.store.layout import OWN_LAYOUT, Row

_OWNER, _MARK = "ragsnap.owner", "ragsnap.complete"
_KEYS_PER_CALL = 500
# From this version on, a rename takes a collection's grants along, and a drop deletes them.
_GRANTS_FOLLOW = (2, 6, 12)
# A trial's collection and a job's have no readers.
_SCRATCH_NAME = re.compile("__trial$|__job_")


class Mark(NamedTuple):
    """What a collection holds. It is written last, because a collection cut short searches as if whole."""

    fingerprint: str
    scope: str
    analyzer: str
    documents: int
    chunks: int
    # How many documents had no scope of their own.
    unscoped: int
    stemming: bool = False
    # The share of the text that the model cannot read.
    unread_share: float = 0.0
    # A digest of how documents became rows. A seed with the same method can keep those of unchanged documents.
    method: str = ""
    # New with each seed, so that a search can tell that another checkout has seeded meanwhile.
    seed_id: str = ""
    dimensions: int = 0
    manifest_rows: int = 0
    is_whole: bool = True

    @property
    def unreadable(self) -> bool:
        """Whether the model can read so little that the dense leg does more harm than good."""
        return self.unread_share > 0.4

    @property
    def terms(self) -> Analyzer:
        return Analyzer(self.analyzer, self.stemming)


class OwnCollection:
    def __init__(self, milvus: Milvus, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,254}", name):
            raise InputError(
                f"milvus.collection {quoted(name)} is not a name that Milvus takes. "
                "Use up to 230 letters, digits and _, with no digit first."
            )
        self.milvus, self.name = milvus, name

    def exists(self) -> bool:
        description = self._description()
        if description and _OWNER not in (description.get("properties") or {}):
            raise InputError(
                f"{self.milvus.name}: the collection {self.name} was not created by ragsnap, so it is left alone. "
                "Choose another milvus.collection, or set milvus.read-only = true to search it as it is."
            )
        return bool(description)

    def _description(self) -> dict[str, Any]:
        is_there = self.milvus.call("has_collection", self.name)
        return dict(self.milvus.call("describe_collection", self.name)) if is_there else {}

    def stored_mark(self) -> Mark | None:
        try:
            stored = json.loads(self._description()["properties"][_MARK])
            return Mark(**{field: stored[field] for field in Mark._fields if field in stored})
        except (KeyError, ValueError, TypeError):
            return None

    def mark(self) -> Mark | None:
        """The mark, if the collection exists and is whole."""
        mark = self.stored_mark()
        return mark if mark and mark.is_whole and self._has_rows_of(mark) else None

    def _has_rows_of(self, mark: Mark) -> bool:
        self.milvus.load(self.name)
        rows = self.milvus.call("query", self.name, filter="", output_fields=["count(*)"], consistency_level="Strong")
        return int(rows[0]["count(*)"]) == mark.chunks + mark.manifest_rows

    def changed_meanwhile(self) -> InputError:
        return InputError(
            f"{self.milvus.name}: the collection {self.name} changed while this command used it, so nothing was "
            "recorded. Run the command again. Checkouts that run at the same time each need a milvus.collection."
        )

    def check_replaceable(self) -> None:
        """A server would refuse the drop only after the whole build."""
        if not self.exists():
            return
        aliases = self._description().get("aliases")
        if not aliases and not self.milvus.is_embedded:
            # Only Lite's server leaves them out of the description, and it has no privileges to lack.
            with suppress(InputError):
                aliases = self.milvus.call("list_aliases", self.name)["aliases"]
        if aliases:
            raise InputError(
                f"{self.milvus.name}: the collection {self.name} has the alias {listed(aliases)}, so something else "
                "uses it, and it is not replaced. Drop the alias, or choose another milvus.collection."
            )

    def create(self, dimensions: int) -> None:
        schema = self.milvus.library.CollectionSchema(self._fields(dimensions))
        options = {"schema": schema, "consistency_level": "Strong", "properties": {_OWNER: "1"}}
        self.milvus.call("create_collection", self.name, **options)
        self._index_vectors()
        if self.milvus.is_at_least(WITH_SPARSE):
            # A server's default algorithm skips rows by an estimate of their scores. This one scores them all.
            exact = {"inverted_index_algo": "TAAT_NAIVE"}
            self.milvus.create_index(
                self.name, "sparse", index_type="SPARSE_INVERTED_INDEX", metric_type="IP", params=exact
            )

    def _index_vectors(self) -> None:
        # AUTOINDEX turns approximate after a reopen. FLAT stays exact.
        self.milvus.create_index(self.name, "vector", index_type="FLAT", metric_type="COSINE")

    def _fields(self, dimensions: int) -> list[Any]:
        field, kinds = self.milvus.library.FieldSchema, self.milvus.library.DataType
        fields = [
            field("key", kinds.VARCHAR, is_primary=True, max_length=chunking.KEY_BYTES),
            *(field(name, kinds.VARCHAR, max_length=chunking.TITLE_BYTES) for name in ("doc_id", "title", "scope")),
            *(field(name, kinds.INT64) for name in ("position", "page")),
            field("text", kinds.VARCHAR, max_length=chunking.TEXT_BYTES),
            field("vector", kinds.FLOAT_VECTOR, dim=dimensions),
        ]
        # An older server takes a field that it does not know without a word, and fails later.
        if self.milvus.is_at_least(WITH_SPARSE):
            fields.append(field("sparse", kinds.SPARSE_FLOAT_VECTOR))
        return fields

    def insert(self, rows: Sequence[Row], bm25: Bm25 | None = None) -> None:
        """Without `bm25`, no term finds the rows."""
        records = [row._asdict() for row in rows]
        for record in records:
            record["doc_id"] = record.pop("doc")
            record["vector"] = record["vector"].tolist()
            if self.milvus.is_at_least(WITH_SPARSE):
                record["sparse"] = bm25.of_chunk(record["text"]) if bm25 else NO_TERMS
        self.milvus.call("insert", self.name, records)

    def delete(self, keys: Sequence[str]) -> None:
        for batch in batched(keys, _KEYS_PER_CALL):
            self.milvus.call("delete", self.name, filter=OWN_LAYOUT.key.among(batch))

    def drop(self) -> None:
        if self.exists():
            self.milvus.call("drop_collection", self.name)

    def clear(self) -> None:
        self.milvus.load(self.name)
        self.milvus.call("delete", self.name, filter="position >= -1")

    def drop_unfinished(self) -> None:
        """What other seeds left. One that still runs then fails, which is better than that both go on."""
        for name in self.milvus.call("list_collections"):
            if stage := re.fullmatch(rf"{self.name}__(building|editing)(_[0-9a-f]{{7}})?", name):
                left = OwnCollection(self.milvus, name)
                if stage[1] == "editing" and not self.exists() and left.exists():
                    left._rename_as(self)  # It has the readers' grants, and its mark says whether it is whole.
                else:
                    left.drop()

    def must_stay(self, dimensions: int) -> bool:
        """Whether readers' grants may hang on this very collection, and it can take rows with such vectors."""
        fields = {each["name"]: each["params"].get("dim") for each in self._description().get("fields", ())}
        if list(fields) != [each.name for each in self._fields(dimensions)] or int(fields["vector"]) != dimensions:
            return False
        try:
            return bool(self._grants_at_stake())
        except InputError:
            return True

    def _grants_at_stake(self) -> list[tuple[str, str]]:
        """Each role and privilege that a drop of this collection would delete."""
        milvus = self.milvus
        if milvus.is_embedded or not milvus.is_at_least(_GRANTS_FOLLOW) or _SCRATCH_NAME.search(self.name):
            return []
        if not self.exists():
            return []
        roles = [milvus.call("describe_role", role, db_name=milvus.database) for role in milvus.call("list_roles")]
        place = ("Collection", milvus.database, self.name)
        return [
            (role["role"], grant["privilege"])
            for role in roles
            for grant in role["privileges"]
            if (grant["object_type"], grant["db_name"], grant["object_name"]) == place
        ]

    def _grants_to_pass_on(self) -> list[tuple[str, str]]:
        try:
            return self._grants_at_stake()
        except DeniedError:
            raise InputError(
                f"{self.milvus.name}: the collection {self.name} must be replaced, which deletes the grants on it, "
                "and this user may not copy them. Nothing was changed.\nGrant this user Delete, SelectOwnership and "
                "ManageOwnership. Or drop the collection, seed, and grant its readers their privileges again."
            ) from None
        except InputError:  # A server that has no roles, such as Lite's.
            return []

    @contextmanager
    def replacing(self, mark: Mark) -> Iterator["OwnCollection"]:
        """Gives an empty collection to fill. It takes this one's place once it holds what the mark says."""
        self._grants_to_pass_on()  # A refusal should come before the work.
        successor = self._working("building")
        successor.create(mark.dimensions)
        with self._finishing(successor, mark):
            yield successor
            for role, privilege in self._grants_to_pass_on():
                self.milvus.call("grant_privilege", role, "Collection", privilege, successor.name, self.milvus.database)

    @contextmanager
    def editing(self, before: Mark | None, after: Mark) -> Iterator["OwnCollection"]:
        """Gives this collection to change. Of two seeds only one can rename it, and Lite lets in only one."""
        edited = self if self.milvus.is_embedded else self._working("editing")
        if edited is not self:
            self._rename_as(edited)
            if edited.stored_mark() != before:
                self._give_way_to(edited)
                raise self.changed_meanwhile()
        with self._finishing(edited, after):
            edited._write_mark((before or after)._replace(is_whole=False))
            yield edited

    @contextmanager
    def _finishing(self, written: "OwnCollection", mark: Mark) -> Iterator[None]:
        try:
            yield
            self.milvus.call("flush", written.name)
            if not written._has_rows_of(mark):
                raise self.changed_meanwhile()
            written._write_mark(mark)
        except InputError:
            if written.exists():
                raise
            raise self.changed_meanwhile() from None
        if written is not self:
            self._give_way_to(written)
            self.milvus.load(self.name)

    def _write_mark(self, mark: Mark) -> None:
        self.milvus.call("alter_collection_properties", self.name, {_MARK: json.dumps(mark._asdict())})

    def _working(self, stage: str) -> "OwnCollection":
        return OwnCollection(self.milvus, f"{self.name}__{stage}_{uuid.uuid4().hex[:7]}")

    def _previous(self) -> "OwnCollection":
        """Where it waits until its successor has its name."""
        return OwnCollection(self.milvus, f"{self.name}__previous")

    def _rename_as(self, other: "OwnCollection") -> None:
        self.milvus.call("rename_collection", self.name, other.name)

    def _give_way_to(self, successor: "OwnCollection") -> None:
        """At every step one of the two is whole, and `recover` gives it the name."""
        if self.exists():
            self._previous().drop()
            self._rename_as(self._previous())
        try:
            successor._rename_as(self)
        except InputError:
            self.recover()
            raise
        self._previous().drop()

    def recover(self) -> None:
        """Takes the old collection back, if a seed stopped between its two renames."""
        if not self.exists() and self._previous().exists():
            with suppress(DeniedError):
                self._previous()._rename_as(self)

    def lacking_privileges(self) -> set[str]:
        """Rehearses a seed with one row, under a name of its own.

        Reading a user's grants is itself a privilege. But a server checks the privilege before it looks for the
        collection, so each call is simply made, and only a denial counts.
        """
        probe, call, vector = self._working("building"), self.milvus.call, np.ones(2, np.float32)
        lacking = _denials(
            lambda: call("drop_collection", probe.name), lambda: probe._rename_as(self._working("building"))
        )
        if "DropCollection" not in lacking:
            lacking |= _denials(lambda: probe.create(len(vector)))
        lacking |= _denials(
            lambda: call("flush", probe.name),
            probe._index_vectors,
            lambda: call("load_collection", probe.name),
            lambda: probe.insert([Row("probe", "probe", vector=vector)]),
            lambda: probe.delete(["probe"]),
            lambda: call("query", probe.name, filter="", limit=1),
            lambda: call("search", probe.name, [vector.tolist()], anns_field="vector", limit=1),
        )
        probe.drop()
        return lacking


def _denials(*calls: Callable[[], object]) -> set[str]:
    privileges = set()
    for call in calls:
        try:
            call()
        except DeniedError as error:
            privileges.add(error.privilege)
        except InputError:
            continue
    return privileges
