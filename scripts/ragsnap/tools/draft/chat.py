"""A chat model behind an OpenAI-compatible endpoint. Each reply is saved as it comes, so none is paid for twice."""

import hashlib
import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.engine.net.http import JsonService, RefusedError, endpoint, excerpt
from ragsnap.suite.settings.declarations import Settings

# A model that writes takes far longer than a search does, above all on a CPU.
_TIMEOUT = 180.0
_MOST_TOKENS = 2048
_FILTERED = re.compile(r"(?i)content.?(?:filter|policy|management)|moderation")


class ChatReply(NamedTuple):
    text: str
    is_cut: bool = False


class ChatModel:
    def __init__(self, settings: Settings, reply_schema: Mapping[str, Any], saved: Path) -> None:
        remote = settings.remote
        if "remote.timeout" not in {*settings.in_file, *settings.flagged}:
            remote = remote._replace(timeout=_TIMEOUT)
        url = endpoint(settings.draft.base_url, "/chat/completions")
        self._service = JsonService(remote, "draft.base-url", url, {}, secrets.DRAFT_API_KEY, limited_by_minute=True)
        self.address, self._model = self._service.name, settings.draft.model
        steady = {"temperature": 0, "max_tokens": _MOST_TOKENS}
        schema = {"name": "case", "strict": True, "schema": reply_schema}
        shaped = {"response_format": {"type": "json_schema", "json_schema": schema}}
        # Some models refuse a temperature or a limit, and some servers a schema. The first set that is taken is kept.
        self._options: list[dict[str, Any]] = [steady | shaped, shaped, steady, {}]
        self._accepted = 0
        self._file, self._saving = saved, threading.Lock()
        self._replies = _read_saved(saved)
        self.saved = self.reused = 0

    def reply(self, messages: Sequence[Mapping[str, str]]) -> ChatReply | None:
        """None where the service refuses this text, as it would on every run, though it may take others."""
        try:
            return self._saved_or_new(messages)
        except RefusedError as error:
            complaint = error.complaint
            is_filtered = complaint.is_about_content and _FILTERED.search(f"{complaint.code} {complaint.message}")
            if complaint.is_about_length or is_filtered:
                return None
            raise

    def _saved_or_new(self, messages: Sequence[Mapping[str, str]]) -> ChatReply:
        key = hashlib.sha256(json.dumps([self.address, self._model, messages]).encode()).hexdigest()[:32]
        if text := self._replies.get(key):
            with self._saving:
                self.reused += 1
            return ChatReply(text)
        reply = self._ask(messages)
        # One that is cut or empty says more of the server's state than of the passage, so it is asked for again.
        if reply.text.strip() and not reply.is_cut:
            with self._saving, self._file.open("a", encoding="ascii") as file:
                self.saved += 1
                self._replies[key] = reply.text
                # The line end goes first, so that a line that was cut short spoils no other.
                file.write("\n" + json.dumps([key, reply.text]))
        return reply

    def _ask(self, messages: Sequence[Mapping[str, str]]) -> ChatReply:
        level = self._accepted
        while True:
            try:
                reply = self._service.call("POST", {"model": self._model, "messages": messages} | self._options[level])
            except RefusedError as error:
                level += 1
                if not error.complaint.is_about_content or level == len(self._options):
                    raise
            else:
                self._accepted = level
                return self._read(reply)

    def _read(self, reply: Any) -> ChatReply:
        try:
            choice = reply["choices"][0]
            content = choice["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            return ChatReply(secrets.mask_known(text), choice.get("finish_reason") == "length")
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
