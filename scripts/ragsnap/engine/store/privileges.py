"""Finds out what a server's user may not do, before a seed spends time or touches anything."""

from collections.abc import Callable

import numpy as np

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.text import listed
from ragsnap.engine.documents.chunking import Chunk
from ragsnap.engine.documents.terms import Analyzer, Terms
from ragsnap.engine.store.connection import Milvus
from ragsnap.engine.store.failures import DeniedError
from ragsnap.engine.store.own_collection import OwnCollection

_CHUNK = Chunk(key="probe", doc_id="probe", title="", text="probe", scope="")
_VECTOR = np.ones(2, np.float32)


def check_may_build(milvus: Milvus, absent: OwnCollection, renames: bool) -> None:
    """Rehearses a seed with one row. `absent` is the collection that is about to be built.

    Reading a user's grants is itself a privilege. But a server checks the privilege before it looks for the
    collection, so each call is simply made, and only a denial counts.
    """
    name = absent.name
    lacking = _denials(lambda: milvus.call("drop_collection", name))
    may_drop = not lacking
    if renames:
        lacking |= _denials(lambda: absent.rename_as(absent.building))
    if may_drop:
        lacking |= _denials(lambda: absent.create(len(_VECTOR)))
    lacking |= _denials(
        absent.flush,
        absent.index,
        lambda: milvus.call("load_collection", name),
        lambda: absent.insert([_CHUNK], [_VECTOR], Terms(Analyzer("standard", stemming=False)), 0),
        lambda: milvus.call("query", name, filter="", limit=1),
        lambda: milvus.call("search", name, [_VECTOR.tolist()], anns_field="vector", limit=1),
    )
    absent.drop()
    if lacking:
        raise InputError(
            f"{milvus.name}: this user lacks {listed(sorted(lacking), 20)}, which a seed needs. Nothing was changed.\n"
            f"Grant them (docs/milvus.md lists all), or put another user in {secrets.MILVUS_TOKEN}."
        )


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
