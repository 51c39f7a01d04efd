import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import HANDBOOK, HANDBOOK_CASES, Project, Service
from team import Team

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "live: needs the model, Milvus or a browser")


@pytest.hookimpl(tryfirst=True)  # Ahead of -m.
def pytest_collection_modifyitems(items):
    for item in items:
        if {"model", "browser"} & set(getattr(item, "fixturenames", ())):
            item.add_marker("live")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # `make test` hands its own variables down, and they must not reach the make that a test runs.
        for name in [name for name in os.environ if name.startswith(("RAGSNAP_", "MAKE", "MFLAGS"))]:
            patch.delenv(name)
        patch.setenv("RAGSNAP_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # Installing git-lfs puts its filter there.
        yield


@pytest.fixture(scope="session")
def model():
    """The default model's files, downloaded if need be. Commands that run in this process load it only once."""
    import onnxruntime

    from ragsnap.engine.models.model_files import ModelSource, onnx_files
    from ragsnap.suite.suite import open_suite

    suite = open_suite(Path("/nonexistent"), {"remote.timeout": "150"}, must_exist=False)
    files = onnx_files(ModelSource(suite, "embedding"))
    load, loaded = onnxruntime.InferenceSession, []

    def load_once(path, *options):
        if path != str(files.weights):
            return load(path, *options)
        loaded[:] = loaded or [load(path, *options)]
        return loaded[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnxruntime, "InferenceSession", load_once)
        yield files


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "suite")


@pytest.fixture
def handbook(project, model):
    project.settings("[corpus]\nscope-from-folder = true\n")
    return project.corpus(HANDBOOK).cases(*HANDBOOK_CASES)


@pytest.fixture
def serve():
    services = []

    def start(answer):
        services.append(Service(answer))
        return services[-1]

    yield start
    for service in services:
        service.stop()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAGSNAP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def team(tmp_path, serve):
    """On main, with a committed baseline in which every case passes."""
    return Team(tmp_path / "suite", serve).accept()
