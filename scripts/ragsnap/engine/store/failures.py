"""What a failed call to Milvus means: an outage, a limit, a missing privilege, or a wrong request."""

import re
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import BlockedError, InputError
from ragsnap.engine.net.waiting import TransientError
from ragsnap.engine.store.library import grpc

REBUILD_ADVICE = "If the database is damaged and holds only what ragsnap seeded, delete it and seed again."
_UNREACHABLE = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "Retry timeout", "Fail connecting", "closed channel")
# The words of Milvus's errors 1, 2 and 4. pymilvus uses those numbers for mistakes of its caller too.
_NOT_READY = re.compile(
    r"not ready|not healthy|service unavailable|too many concurrent requests|request limit exceeded"
)
_OVER_LIMIT = re.compile(r"should be in range \[1, (\d+)\]")


class DeniedError(InputError):
    """The server knows the user, who lacks a privilege."""

    def __init__(self, message: str, privilege: str) -> None:
        super().__init__(message)
        self.privilege = privilege


class OverLimitError(InputError):
    """A request asked for more than the server gives at once."""

    def __init__(self, message: str, most: int, of_queries: bool) -> None:
        super().__init__(message)
        self.most, self.of_queries = most, of_queries


def explained(error: Any, name: str, is_embedded: bool) -> Exception:
    # pymilvus wraps a refused connection and a wrong token in the same words. gRPC's own tell them apart.
    error = error.__cause__ if isinstance(error.__cause__, grpc.RpcError) else error
    said = f"{error.code().name}: {error.details()}" if isinstance(error, grpc.RpcError) else str(error.message)
    if denied := re.search(r"Privilege(\w+): permission deny", said):
        advice = f"Grant it (docs/milvus.md lists all that are needed), or put another user in {secrets.MILVUS_TOKEN}."
        return DeniedError(f"{name}: this user lacks the privilege {denied[1]}. {advice}", denied[1])
    if said.startswith(("UNAUTHENTICATED", "PERMISSION_DENIED")):
        return InputError(f"{name} refused the credentials: {said}\nCheck {secrets.MILVUS_TOKEN}.")
    if not is_embedded and _NOT_READY.search(said):
        return TransientError(f"is not ready: {said.splitlines()[0]}")
    if not is_embedded and any(word in said for word in _UNREACHABLE):
        return BlockedError(f"{name} cannot be reached: {said.splitlines()[0]}")
    message = f"{name} refused a request: {said}\nCheck the milvus.* settings."
    if limit := _OVER_LIMIT.search(said):
        return OverLimitError(message, int(limit[1]), of_queries=bool(re.search(r"\bnq\b", said)))
    return InputError(f"{message} {REBUILD_ADVICE}" if is_embedded else message)
