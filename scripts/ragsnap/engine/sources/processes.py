"""Runs a team's own command, lookup.ingest or lookup.serve, so that none of its processes outlives ragsnap."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from ragsnap.base import job_log, secrets
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.engine.progress import notify
from ragsnap.suite.suite import Suite

# These can write to the repository, which no pipeline needs.
_WITHHELD = ("GITHUB_TOKEN", "RAGSNAP_GITLAB_TOKEN")
_GRACE_SECONDS = 3
# Its input closes when ragsnap dies, however that happens. It then ends the group that it was given.
_GUARD = f'read _; kill -s TERM -- "-$0" && sleep {_GRACE_SECONDS} && kill -s KILL -- "-$0"'


class TeamProcess:
    """It runs in the suite's folder with no shell, in a process group of its own, and prints to the log."""

    def __init__(self, suite: Suite, setting: str, port: int | None = None) -> None:
        typed: Sequence[str] = suite.settings.value(setting)
        words = _filled(typed, suite, setting)
        environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
        environment["PYTHONUNBUFFERED"] = "1"
        if port:
            words = [word.replace("{port}", str(port)) for word in words]
            environment["PORT"] = str(port)
        secrets.remember_environment()
        notify(f"Running {setting}: {secrets.redact(' '.join(typed))}")
        try:
            self._process = subprocess.Popen(
                words,
                cwd=suite.root,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(
                f"{setting} cannot be started: {shlex.quote(typed[0])}: {error.strerror}. "
                'It runs in the suite\'s folder with no shell, so give each word apart: ["{python}", "script.py"].'
            ) from None
        self._guard = _guard_of(self._process.pid)
        assert self._process.stdout
        self._reader = job_log.relay(self._process.stdout)

    def wait(self) -> int:
        """What the command leaves running when it succeeds is left alone."""
        try:
            code = self._process.wait()
        finally:
            if self._process.returncode != 0:
                self.stop()
        self._let_go()
        return code

    def ending(self) -> str:
        """How it ended, or nothing while it runs."""
        code = self._process.poll()
        if code is None:
            return ""
        if code < 0:
            return f"was killed by signal {-code}"
        return f"ended with exit code {code}"

    def stop(self) -> None:
        """Asks the whole group to end, and kills what is left of it after a moment."""
        if sys.platform == "win32":
            self._process.terminate()
            return
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            self._signal(signal.SIGTERM)
            while time.monotonic() < deadline and self._is_running():
                time.sleep(0.01)
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._let_go()

    def _is_running(self) -> bool:
        """A wrapper may end before its children, which hold the output open until they end too."""
        return self._process.poll() is None or self._reader.is_alive()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that has only zombies.
            os.killpg(self._process.pid, number)

    def _let_go(self) -> None:
        if self._guard:
            with self._guard:
                self._guard.kill()
            self._guard = None
        self._reader.join(2)  # A process that was left running may hold the pipe open.


def _filled(words: Sequence[str], suite: Suite, setting: str) -> list[str]:
    if any("{corpus}" in word for word in words) and not suite.corpus.exists():
        raise InputError(f"{setting} has {{corpus}}, and there is none at {shown(suite.corpus)}. Set corpus.path.")
    return [word.replace("{python}", sys.executable).replace("{corpus}", str(suite.corpus.resolve())) for word in words]


def _guard_of(group: int) -> "subprocess.Popen[bytes] | None":
    if sys.platform == "win32":
        return None
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
