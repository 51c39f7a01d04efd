import hashlib
import os

import pytest
from tiny_models import embedder_graph, modules, safetensors, write_model

from support import Project, case

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture
def hub(serve, tmp_path, project, empty_cache):
    """A hub with one model, a/b. Its graph has an external file, and its Dense module swaps cat and dog."""
    files = {
        "modules.json": modules("Pooling", "Dense"),
        "config.json": {},
        "1_Pooling/config.json": {"pooling_mode": "cls"},
        "2_Dense/config.json": {},
        "2_Dense/model.safetensors": safetensors(weight=[[0, 1, 0, 0], [1, 0, 0, 0]]),
        "model.safetensors": b"weights for PyTorch",
    }
    folder = write_model(Project(tmp_path / "remote"), embedder_graph(), files, external="Constant_7_attr__value")

    def answer(request):
        if request.path.startswith("/api/models/a/b"):
            names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
            return {"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": name} for name in names]}
        data = (folder / request.path.split("/", 5)[-1]).read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(data).hexdigest(), "Content-Length": len(data)}
        return 200, b"" if request.method == "HEAD" else data, headers

    service = serve(answer)
    service.folder = folder
    environment = {"HF_ENDPOINT": service.url, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
    service.run = lambda *arguments: project.spawn(*arguments, env=os.environ | environment)
    project.write("c.jsonl", '{"_id": "a", "text": "cat dog dog dog"}\n{"_id": "b", "text": "dog cat cat cat"}\n')
    project.cases(case("q", ["a"], query="cat", maxRank=1))
    project.settings(
        '[corpus]\npath = "c.jsonl"\nchunking = "none"\n[retrieval]\nsearch.mode = "dense"\n'
        '[embedding]\nmodel = "a/b"\n[remote]\nretries = 0\n'
    )
    return service


def test_a_hub_model_is_fetched_whole_and_once(hub, project, empty_cache):
    hub.run("loop").expect(0, "Downloading the model a/b", "1 of 1")
    fetched = {request.path.split("/", 5)[-1] for request in hub.requests}
    assert {"Constant_7_attr__value", "2_Dense/model.safetensors"} <= fetched
    assert "model.safetensors" not in fetched
    hub.requests.clear()
    hub.run("seed").expect(0, "Up to date")
    assert not hub.requests
    for listing in empty_cache.glob("hub/*"):
        listing.unlink()
    hub.answer = lambda request: (503, b"down")
    hub.run("seed").expect(0, "The files that are here are used", "Up to date")


def test_a_download_that_lacks_declarations_is_completed(hub, tmp_path):
    hub.run("seed").expect(0)
    for name in ("modules.json", "2_Dense/model.safetensors"):
        (tmp_path / "hub/models--a--b/snapshots" / COMMIT / name).unlink()
    hub.run("seed").expect(0, "Up to date")


def test_a_hub_model_with_no_onnx_file_is_told_so(hub):
    (hub.folder / "model.onnx").unlink()
    hub.run("seed").expect(2, "a/b has no ONNX file", 'provider = "sentence-transformers"')
