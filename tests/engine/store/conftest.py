import base64
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ragsnap.engine.store.library import grpc, pymilvus

TOKEN = "ann:pa55word"
MESSAGES, STATUS = pymilvus.grpc_gen.milvus_pb2, pymilvus.grpc_gen.common_pb2.Status


def refused(method, reason):
    reply = getattr(MESSAGES, f"{method}Response", None) or getattr(MESSAGES, f"{method}Results", None)
    status = STATUS(code=1, error_code=1, reason=reason)
    return reply(status=status) if reply else status


class Strict(grpc.ServerInterceptor):
    """Records each request, so that tests can hold them to what a real server demands. It also checks the token.

    It plays what Lite lacks: a version, grants, and a limit on a reply's bytes.
    """

    def __init__(self):
        self.calls, self.hang_on = [], None
        # Takes a method and its request, and may give the reason for which the server refuses it.
        self.refusal = lambda method, request: None
        self.version, self.most_bytes = "v2.6.11", 100 << 20
        # By method, the privilege that the user lacks.
        self.denied = {}
        # Each is a role, a privilege and a collection's name.
        self.grants = set()

    def intercept_service(self, continuation, details):
        handler, method, metadata = (
            continuation(details),
            details.method.rpartition("/")[2],
            dict(details.invocation_metadata),
        )

        def checked(request, context):
            self.calls.append((method, request, metadata))
            if metadata.get("authorization") != base64.b64encode(TOKEN.encode()).decode():
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "auth check failure")
            if method == self.hang_on:
                while context.is_active():
                    time.sleep(0.02)
            if reason := self.refusal(method, request):
                return refused(method, reason)
            if method in self.denied:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, f"Privilege{self.denied[method]}: permission deny")
            if (reply := self._about_itself(method, request)) is not None:
                return reply
            reply = handler.unary_unary(request, context)
            if method in ("Query", "Search") and reply.ByteSize() > self.most_bytes:
                return refused(method, f"{method.lower()} results exceed the maxOutputSize Limit {self.most_bytes}")
            if method in ("RenameCollection", "DropCollection") and not reply.code and self.version >= "v2.6.12":
                self._move_grants(method, request)
            return reply

        return grpc.unary_unary_rpc_method_handler(checked, handler.request_deserializer, handler.response_serializer)

    def _about_itself(self, method, request):
        if method == "GetVersion":
            return MESSAGES.GetVersionResponse(version=self.version)
        if method == "SelectRole":
            roles = [request.role.name] if request.role.name else {role for role, _, _ in self.grants}
            return MESSAGES.SelectRoleResponse(results=[{"role": {"name": role}} for role in roles])
        if method == "SelectGrant":
            entities = [
                {"role": {"name": role}, "object": {"name": "Collection"}, "object_name": name, "db_name": "team"}
                | {"grantor": {"privilege": {"name": privilege}}}
                for role, privilege, name in self.grants
                if (role, "team") == (request.entity.role.name, request.entity.db_name)
            ]
            return MESSAGES.SelectGrantResponse(entities=entities)
        if method == "OperatePrivilege" and request.entity.db_name == "team":
            grant = request.entity
            self.grants.add((grant.role.name, grant.grantor.privilege.name, grant.object_name))
            return STATUS()
        return None

    def _move_grants(self, method, request):
        """As MigrateGrantCollectionName and DeleteGrantByCollectionName do in the server's catalogue."""
        is_rename = method == "RenameCollection"
        name = request.oldName if is_rename else request.collection_name
        gone = {grant for grant in self.grants if grant[2] == name}
        self.grants -= gone
        if is_rename:
            self.grants |= {(role, privilege, request.newName) for role, privilege, _ in gone}

    def requests(self, *methods):
        return [request for method, request, _ in self.calls if method in methods]


@pytest.fixture
def strict(handbook, tmp_path, monkeypatch):
    from milvus_lite.adapter.grpc.servicer import MilvusServicer
    from milvus_lite.db import MilvusLite
    from pymilvus.client.grpc_handler import GrpcHandler
    from pymilvus.grpc_gen import milvus_pb2_grpc

    # Lite's indexes are built when the call returns, and pymilvus would sleep half a second before it asks.
    monkeypatch.setattr(GrpcHandler, "wait_for_creating_index", lambda *_, **__: (True, ""))
    watcher, database = Strict(), MilvusLite(str(tmp_path / "data"))
    database.create_database("team")
    server = grpc.server(
        ThreadPoolExecutor(4), interceptors=[watcher], options=[("grpc.max_receive_message_length", 64 << 20)]
    )
    milvus_pb2_grpc.add_MilvusServiceServicer_to_server(MilvusServicer(database), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    monkeypatch.setenv("RAGSNAP_MILVUS_TOKEN", TOKEN)
    handbook.settings(f'[milvus]\nuri = "http://127.0.0.1:{port}"\ndatabase = "team"\n')
    yield watcher
    server.stop(0)
    database.close()


@pytest.fixture
def lite_server(handbook, tmp_path):
    """The process of a `milvus-lite server` that the handbook is set to use. It may still be starting."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "milvus_lite", "server", "--data-dir", tmp_path / "data"]
    server = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=subprocess.DEVNULL)
    handbook.settings(handbook.text("ragsnap.toml") + f'[milvus]\nuri = "http://127.0.0.1:{port}"\n')
    yield server
    server.kill()
    server.wait()
