"""pymilvus and gRPC, imported so that they neither read the user's environment nor write to the terminal."""

import importlib
import logging
import os
from typing import Any


def _import_pymilvus() -> Any:
    # BM25 statistics are per segment, so Lite must never flush in the middle of a seed.
    for limit in ("MILVUS_LITE_MEMTABLE_MEMORY_LIMIT_BYTES", "MILVUS_LITE_WAL_SIZE_LIMIT_BYTES"):
        os.environ[limit] = str(1 << 40)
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
    for name in ("pymilvus", "pymilvus.milvus_client", "milvus_lite"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    logging.getLogger("jieba").disabled = True
    # On an insert by rows, this check only walks each text to find that every character is a text.
    pymilvus.client.entity_helper.CHECK_STR_ARRAY = False
    return pymilvus


pymilvus = _import_pymilvus()
grpc = importlib.import_module("grpc")  # After GRPC_VERBOSITY is set.
