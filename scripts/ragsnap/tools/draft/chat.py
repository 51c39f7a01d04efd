"""A chat model behind an OpenAI-compatible endpoint. Each reply is saved as it comes, so none is paid for twice."""

import hashlib
import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.engine.net.http import JsonService, RefusedError, endpoint, excerpt
from ragsnap.suite.settings.declarations import Settings

# A model that writes takes far longer than a search does, above all on a CPU.
_TIMEOUT = 180.0
_MOST_TOKENS = 2048
_FILTERED = re.compile(r"(?i)content.?(?:filter|policy|management)|moderation")


class ChatModel:
    def __init__(self, settings: Settings, reply_schema: Mapping[str, Any], saved: Path) -> None:
        remote = settings.remote
        if "remote.timeout" not in {*settings.in_file, *settings.flagged}:
            remote = remote._replace(timeout=_TIMEOUT)
        url = endpoint(settings.draft.base_url, "/chat/completions")
        self._service = JsonService(remote, "draft.base-url", url, {}, secrets.DRAFT_API_KEY)
        self.address, self._model = self._service.name, settings.draft.model
        steady = {"temperature": 0, "max_tokens": _MOST_TOKENS}
        shape = {"type": "json_schema", "json_schema": {"name": "case", "strict": True, "schema": reply_schema}}
        # Services differ in what they refuse, so each set of options asks for less than the one before.
        self._options: list[dict[str, Any]] = [steady | {"response_format": shape}, steady, {}]
        self._accepted = 0
        self._saved, self._saving = saved, threading.Lock()
        self._replies = _read_saved(saved)
        self.asked = self.reused = 0

    def reply(self, messages: Sequence[Mapping[str, str]]) -> str | None:
        """None where the service refuses this text, as it would on every run, though it may take others."""
        try:
            return self._saved_or_new(messages)
        except RefusedError as error:
            if error.is_about_length or (error.status in (400, 422) and _FILTERED.search(error.said)):
                return None
            raise

    def _saved_or_new(self, messages: Sequence[Mapping[str, str]]) -> str:
        key = hashlib.sha256(json.dumps([self.address, self._model, messages]).encode()).hexdigest()[:32]
        is_saved = key in self._replies
        text = self._replies[key] if is_saved else self._ask(messages)
        with self._saving:
            self.reused += is_saved
            if not is_saved:
                self.asked += 1
                self._replies[key] = text
                with self._saved.open("a", encoding="ascii") as file:
                    # The line end goes first, so that a line that was cut short spoils no other.
                    file.write("\n" + json.dumps([key, text]))
        return text

    def _ask(self, messages: Sequence[Mapping[str, str]]) -> str:
        level = self._accepted
        while True:
            try:
                reply = self._service.call("POST", {"model": self._model, "messages": messages} | self._options[level])
            except RefusedError as error:
                level += 1
                if error.status not in (400, 422) or level == len(self._options):
                    raise
            else:
                self._accepted = level
                return secrets.mask_known(self._text_of(reply))

    def _text_of(self, reply: Any) -> str:
        try:
            content = reply["choices"][0]["message"].get("content") or ""
            return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        except (AttributeError, LookupError, TypeError):
            raise InputError(
                f"{self.address} answered with no chat completion: {excerpt(json.dumps(reply).encode())}\n"
                "Check draft.base-url and draft.model."
            ) from None

    def close(self) -> None:
        self._service.close()


def _read_saved(path: Path) -> dict[str, str]:
    replies = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(TypeError, ValueError):
            key, text = json.loads(line)
            replies[str(key)] = str(text)
    return replies
