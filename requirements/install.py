"""Builds an environment, for `make` or for a CI job. It uses uv where that can follow pip's settings, or else pip."""

import argparse
import ast
import importlib.metadata
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("ragsnap needs Python 3.11 or newer. With make, set PYTHON. On GitHub, run actions/setup-python first.")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
UV = "uv==0.13.15"
# A setting of pip, and the variable that tells uv the same. Any other setting may matter, and leaves the work to pip.
UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "constraint": "UV_CONSTRAINT",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "timeout": "UV_HTTP_TIMEOUT",
    "default-timeout": "UV_HTTP_TIMEOUT",
    "retries": "UV_HTTP_RETRIES",
    "no-cache-dir": "UV_NO_CACHE",
}
WITHOUT_EFFECT = {
    "break-system-packages",
    "cache-dir",
    "config-file",
    "disable-pip-version-check",
    "no-color",
    "no-input",
    "no-warn-script-location",
    "progress-bar",
    "quiet",
    "require-virtualenv",
    "root-user-action",
    "verbose",
}


class Environment:
    def __init__(self, folder: Path, with_pip: bool) -> None:
        self.folder = folder.absolute()
        self.python = self.folder / "bin/python"
        if not (self.folder / "bin/pip").exists():
            venv.create(self.folder, symlinks=True, with_pip=with_pip)
        self.pip = [str(self.python), "-m", "pip"]
        if not with_pip:
            self.pip = [sys.executable, "-m", "pip", "--python", str(self.python)]

    def pip_settings(self) -> dict[str, str]:
        """What `pip install` goes by, from its files and its variables."""
        listing = subprocess.run([*self.pip, "config", "list"], stdout=subprocess.PIPE, text=True, check=True).stdout
        settings = {}
        for section in ("global.", "install.", ":env:."):  # Each overrides those before it.
            for line in listing.splitlines():
                if line.startswith(section):
                    name, _, value = line.removeprefix(section).partition("=")
                    settings[name] = " ".join(ast.literal_eval(value).split())
        return {name: value for name, value in settings.items() if value and name not in WITHOUT_EFFECT}

    def install_with_pip(self, *words: str) -> None:
        subprocess.run([*self.pip, "install", "--quiet", "--disable-pip-version-check", *words], check=True)

    def install_with_uv(self, *words: str) -> bool:
        """False where uv cannot follow pip's settings, or fails, as it does where pip alone has the password."""
        settings = self.pip_settings()
        if unknown := settings.keys() - UV_VARIABLES.keys() - {"no-index"}:
            print(f"pip installs the packages, since uv would not follow its setting {min(unknown)}.", file=sys.stderr)
            return False
        # It goes by pip's settings alone, and like pip takes the best version that any index has.
        flags = ["--no-config", "--system-certs", "--index-strategy=unsafe-best-match", f"--python={self.python}"]
        if settings.pop("no-index", "no").lower() not in ("0", "n", "no", "f", "false", "off"):
            flags.append("--no-index")
        if "find-links" in settings:
            settings["find-links"] = settings["find-links"].replace(" ", ",")
        variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_") or "CACHE" in name}
        variables |= {UV_VARIABLES[name]: value for name, value in settings.items()}
        uv = self.folder / "bin/uv"
        if not uv.exists():
            subprocess.run([*self.pip, "install", "--disable-pip-version-check", UV], capture_output=True)
        command = [str(uv), "pip", "install", "--quiet", *flags, *words]
        if uv.exists() and subprocess.run(command, env=variables).returncode == 0:
            return True
        print("pip installs the packages, since uv could not.", file=sys.stderr)
        return False


def install(folder: Path, words: list[str]) -> None:
    environment = Environment(folder, with_pip=True)
    # A run imports few of the files, and Python compiles just those, unless it is told to keep no bytecode.
    for_uv, for_pip = [], ["--no-compile"]
    if os.environ.get("PYTHONDONTWRITEBYTECODE"):
        for_uv, for_pip = ["--compile-bytecode"], []
    if not environment.install_with_uv(*for_uv, *words):
        environment.install_with_pip(*for_pip, *words)


def install_for_a_job(folder: Path) -> None:
    """The environment sees this Python's packages and changes none. The pins hold for all the rest."""
    # Putting pip into it takes seconds, so this Python's own serves where it is new enough to have --python.
    has_pip = any(int(pip.version.split(".")[0]) >= 23 for pip in importlib.metadata.distributions(name="pip"))
    environment = Environment(folder, with_pip=not has_pip)
    lines = [line for line in (ROOT / "requirements/live.txt").read_text().splitlines() if "==" in line]
    absent = [line for line in lines if not any(importlib.metadata.distributions(name=line.split("==")[0]))]
    pins = environment.folder / "pins.txt"
    pins.write_text("\n".join(absent))
    is_installed = environment.install_with_uv("--no-deps", f"--requirement={pins}", str(ROOT))
    behind = filter(os.path.isdir, [site.getusersitepackages(), *site.getsitepackages()])
    paths = "".join(f"import site; site.addsitedir({each!r})\n" for each in behind)
    (next(folder.glob("lib/*/site-packages")) / "team.pth").write_text(paths)
    if not is_installed:
        environment.install_with_pip("--no-compile", f"--constraint={pins}", f"{ROOT}[live]")
    elif absent != lines:
        # Only pip sees the packages behind, and puts a newer one in front of any that is too old.
        environment.install_with_pip("--no-compile", f"--constraint={pins}", *live_requirements())
    # A first import compiles for seconds. This one does so on another core, and the job does not wait for it.
    importing = [str(environment.python), "-I", "-c", "import pymilvus, milvus_lite"]
    subprocess.Popen(importing, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def live_requirements() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    return [each for each in (*project["dependencies"], *extras["http"], *extras["live"]) if "ragsnap[" not in each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the environment, which is made if need be")
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, help="as for `pip install`; without any, ragsnap for a CI job"
    )
    args = parser.parse_args()
    try:
        if args.words:
            install(args.folder, args.words)
        else:
            install_for_a_job(args.folder)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{os.fsdecode(error.output or '')}The packages were not installed in {args.folder}.")


if __name__ == "__main__":
    main()
