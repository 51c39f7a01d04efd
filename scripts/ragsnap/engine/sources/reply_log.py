"""Keeps the replies of a recording as they arrive, so that one that is cut short can go on."""

import json
import os
import shutil
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ragsnap.base.atomic import write_text, writing_to
from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import listed
from ragsnap.engine.progress import notify
from ragsnap.engine.sources.ingest import STAMP, local_folder
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import MISSING
from ragsnap.suite.recording.lock import Parts, request_checksum
from ragsnap.suite.recording.staleness import differences
from ragsnap.suite.suite import Suite


class ReplyLog:
    """A file of JSON lines: first the inputs, then a reply to a line, with its secrets already masked."""

    def __init__(self, suite: Suite, inputs: Parts) -> None:
        self._suite, self._path = suite, suite.root / ".ragsnap" / "replies.jsonl"
        retrieval, stamp = suite.settings.retrieval, self._path.with_name(STAMP)
        run = {"search mode": retrieval.mode, "scope": retrieval.kb_scope}
        self._inputs = inputs | {"run": run | {"the last ingest": stamp.exists() and stamp.stat().st_mtime_ns}}
        self._saved: dict[str, deque[Any]] = defaultdict(deque)
        self._writing, self._is_discarded = threading.Lock(), False
        self.count = 0

    def resume(self, cases: Sequence[Case]) -> None:
        lines = []
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError):  # A kill may have cut a line short.
                    lines.append(json.loads(line))
        if len(lines) < 2:
            notify("No recording was cut short, so this one starts from the beginning.")
            return
        changed = [f"{each.part}: {each.name}" for each in differences(lines[0], json.loads(json.dumps(self._inputs)))]
        asked = {case.case_id: request_checksum(case) for case in cases}
        reworded = {case_id for case_id, request, _ in lines[1:] if asked.get(case_id, request) != request}
        changed += [f"case {case_id}" for case_id in sorted(reworded)]
        if changed:
            raise InputError(
                f"The recording cannot go on, since its inputs have changed ({listed(changed)}). "
                f"Run `{command('snapshot')}` to start again."
            )
        for case_id, _, reply in lines[1:]:
            self._saved[case_id].append(reply)
        self.count = len(lines) - 1
        notify(f"Going on from the {self.count:,} replies that were kept.")

    def take(self, case: Case) -> Any:
        """The next reply that was kept for this case, or MISSING."""
        saved = self._saved.get(case.case_id)
        return saved.popleft() if saved else MISSING

    def add(self, case: Case, reply: Any) -> None:
        with self._writing:
            if self._is_discarded:  # Calls that were under way may still come in.
                return
            line = "\n" + json.dumps([case.case_id, request_checksum(case), reply])
            if self.count:
                with writing_to(self._path), self._path.open("a") as file:
                    file.write(line)
            else:
                self._start_with(line)
            self.count += 1

    def _start_with(self, line: str) -> None:
        try:
            write_text(local_folder(self._suite) / self._path.name, json.dumps(self._inputs) + line, durable=False)
        except InputError:
            self._remove_unused_folder()
            raise

    def discard(self) -> None:
        with self._writing:
            self._path.unlink(missing_ok=True)
            self.count, self._is_discarded = 0, True
            self._remove_unused_folder()

    def _remove_unused_folder(self) -> None:
        with suppress(OSError):
            if os.listdir(self._path.parent) == [".gitignore"]:
                shutil.rmtree(self._path.parent)
