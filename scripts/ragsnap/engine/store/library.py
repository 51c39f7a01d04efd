"""pymilvus and gRPC, imported so that they neither read the user's environment nor write to the terminal."""

import importlib
import logging
import os
from typing import Any


def _import_pymilvus() -> Any:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # At import pymilvus loads .env, and crashes if MILVUS_URI names a file. Neither is meant for ragsnap.
    masked = {"PYTHON_DOTENV_DISABLED": "1", "MILVUS_URI": ""}
    before = {name: os.environ.get(name) for name in masked}
    os.environ.update(masked)
    try:
        import pymilvus
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
    # Each failed call would log a traceback, and ragsnap reports the failure itself.
    for name in ("pymilvus", "pymilvus.milvus_client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return pymilvus


pymilvus = _import_pymilvus()
grpc = importlib.import_module("grpc")  # After GRPC_VERBOSITY is set.
