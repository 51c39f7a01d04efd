"""requirements/install.py takes packages from where pip's settings say, whichever tool installs them."""

import io
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, process

UV = Path(sys.executable).with_name("uv")
pytestmark = pytest.mark.skipif(not UV.exists(), reason="this environment was built without uv")


def wheel(version):
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: sample\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(f"sample-{version}.dist-info/{name}", text)
    return data.getvalue()


def index(request):
    """Below /1/ it has version 1 of the package, and so on. Below /none/ it has nothing."""
    version = request.path.split("/")[1]
    if version == "none":
        return 404, b""
    if request.path.endswith(".whl"):
        return wheel(version)
    return 200, f'<a href="sample-{version}-py3-none-any.whl">sample</a>'.encode(), {"Content-Type": "text/html"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It borrows this environment's pip and uv, which spares the tests their installation."""
    import pip

    folder = tmp_path_factory.mktemp("environment")
    process(sys.executable, "-m", "venv", "--without-pip", folder).expect(0)
    (next(folder.glob("lib/*/site-packages")) / "pip").symlink_to(Path(pip.__file__).parent)
    (folder / "bin/pip").touch()
    (folder / "bin/uv").symlink_to(UV)
    return folder


@pytest.mark.parametrize(
    ("file", "variables", "expected"),
    [
        ("[global]\nindex-url = {url}/1", {"UV_DEFAULT_INDEX": "{url}/2"}, ("1", "uv")),
        ("[global]\nindex-url = {url}/1\n[install]\nindex-url = {url}/2", {}, ("2", "uv")),
        ("[install]\nindex-url = {url}/3", {"PIP_INDEX_URL": "{url}/2"}, ("2", "uv")),
        ("[global]\nindex-url = {url}/2\nextra-index-url =\n  {url}/1\n  {url}/3", {}, ("3", "uv")),
        ("[global]\nindex-url = {url}/3\nno-index = yes\nfind-links = {url}/1/ {url}/2/", {}, ("2", "uv")),
        ("[global]\nindex-url = {url}/1\nonly-binary = :all:", {}, ("1", "pip")),
        ("[global]\nindex-url = {url}/1\ntimeout = 9.5", {}, ("1", "pip")),
        ("[global]\nindex-url = {url}/none", {}, None),
    ],
)
def test_the_users_own_index(environment, serve, file, variables, expected):
    url = serve(index).url
    for installed in environment.glob("lib/*/site-packages/sample-*"):
        shutil.rmtree(installed)
    (environment / "settings").write_text(file.format(url=url))
    # The files that this machine has for all users are read too, so this one undoes what they may say.
    (environment / "pip.conf").write_text("[global]\nextra-index-url =\nfind-links =\nconstraint =\n")
    given = {"PATH": os.environ["PATH"], "HOME": str(environment), "PIP_CONFIG_FILE": str(environment / "settings")}
    given["HTTPS_PROXY"] = url  # Should a setting be ignored, no public index is reached.
    given |= {name: value.format(url=url) for name, value in variables.items()}
    run = process(sys.executable, ROOT / "requirements/install.py", environment, "sample", env=given)
    run.expect(0 if expected else 1)
    found = [
        (path.parent.stem.removeprefix("sample-"), path.read_text().strip())
        for path in environment.glob("lib/*/site-packages/sample-*/INSTALLER")
    ]
    assert found == ([expected] if expected else []), run.text
