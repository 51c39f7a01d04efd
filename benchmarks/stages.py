"""Parts of ragsnap that the benchmark runs by themselves: `search SUITE`, `lock SUITE`, `inputs SUITE FOLDER`."""

import json
import shutil
import sys
import time
from pathlib import Path

from ragsnap.base.jsonio import layout
from ragsnap.engine.models.model_files import ModelSource, onnx_files
from ragsnap.engine.models.protocol import DEFAULT_MAX_TOKENS
from ragsnap.engine.session import Session
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.lock import lock_document, new_lock, sealed
from ragsnap.suite.suite import Suite, open_suite


def search(suite: Suite) -> None:
    """Both legs, fusion, the passages and the trace. The queries' vectors are already in the cache."""
    cases = load_cases(suite.golden)
    with Session() as session:
        retriever = session.retriever(suite)
        started = time.perf_counter()
        retriever.look_up(cases)
        print(f"stage {time.perf_counter() - started}")


def lock(suite: Suite) -> None:
    """The lock that a snapshot would leave beside generated fixtures."""
    recorded = sealed(new_lock(suite, {}, load_cases(suite.golden), None), {})
    suite.lock.write_text(layout(lock_document(recorded)))


def inputs(suite: Suite, folder: Path) -> None:
    """Gives fastembed the same chunks, model file and token limit."""
    files = onnx_files(ModelSource(suite, "embedding"))
    folder.mkdir()
    shutil.copyfile(files.weights, folder / "model.onnx")
    (folder / "config.json").write_text(json.dumps({"pad_token_id": 0}))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"model_max_length": DEFAULT_MAX_TOKENS, "pad_token": "[PAD]"})
    )
    # The file asks for a fixed padding, which would make fastembed slower than it is.
    tokenizer = json.loads(files.tokenizer.read_bytes()) | {"padding": None, "truncation": None}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    with Session() as session:
        texts = [row.text for row in session.engine.pipeline(suite, False).index.collection.scan(with_text=True)]
    (folder / "texts.json").write_text(json.dumps(texts))


if __name__ == "__main__":
    opened = open_suite(Path(sys.argv[2]), {})
    if sys.argv[1] == "search":
        search(opened)
    elif sys.argv[1] == "lock":
        lock(opened)
    else:
        inputs(opened, Path(sys.argv[3]))
