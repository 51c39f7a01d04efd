"""JSON over HTTP, with a deadline, retries and a size limit."""

import json
import re
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from ragsnap import __version__
from ragsnap.base import jsonio, secrets
from ragsnap.base.errors import InputError
from ragsnap.base.job_log import SEE_LOG, log
from ragsnap.base.limits import MEBIBYTE, NESTING
from ragsnap.base.text import printable, shorten
from ragsnap.engine.net.waiting import CrashError, TransientError, finishes, in_background, with_retries
from ragsnap.suite.settings.declarations import RemoteSettings

# For a service on this machine. An empty address outweighs the environment's.
NO_PROXIES = {"http": "", "https": "", "all": ""}
_MINUTE = 60.0
_TRANSIENT_STATUSES = {408, 425, 429}
# How services word a complaint about a text's length. They have no code for it, and some answer it with a 500.
_TOO_LONG = re.compile(
    r"(?i)too (long|large|many (input )?tokens)|context.(length|size|window)|max\w*.(input.|sequence.)?(length|tokens)"
    r"|token.limit|(input|text|sequence).length|tokens.{0,60}(exceed|limit|max)"
    r"|(than|most|max\w*|exceed\w*|limit).{0,60}\b(tokens|characters|chars|bytes)\b"
)
# The statuses of an outage or a rate limit, with the words that show that the request's size is at fault instead.
_TOO_LONG_BY_STATUS = {
    429: re.compile(r"(?i)request (is )?too (large|big)|tokens must be reduced"),
    500: re.compile(r"(?i)input.{0,40}(too large to process|too long|exceeds.{0,20}context)"),
}


class Complaint(NamedTuple):
    """What a service said against a request. Each text is empty where it gave none."""

    status: int
    # Such as context_length_exceeded.
    code: str
    # The key of the request that is at fault.
    param: str
    message: str

    @property
    def is_out_of_credit(self) -> bool:
        return "insufficient_quota" in f"{self.code} {self.message}"

    @property
    def is_about_content(self) -> bool:
        return self.status in (400, 422) and not self.is_out_of_credit

    @property
    def is_about_length(self) -> bool:
        words = f"{self.code} {self.message}"
        if self.status in _TOO_LONG_BY_STATUS:
            return bool(_TOO_LONG_BY_STATUS[self.status].search(words))
        return self.status == 413 or (self.is_about_content and bool(_TOO_LONG.search(words)))


class RefusedError(InputError):
    """The service understood the request, and another attempt would get the same answer."""

    def __init__(self, text: str, complaint: Complaint) -> None:
        super().__init__(text)
        self.complaint = complaint


class JsonService:
    def __init__(
        self,
        remote: RemoteSettings,
        url_setting: str,
        url: str,
        headers: Mapping[str, Any],
        secret: str,
        limited_by_minute: bool = False,
    ) -> None:
        """`secret` names the environment variable that holds this service's token.

        A service that is `limited_by_minute`, as hosted models are, is given a whole minute to get over a 429.
        """
        secrets.remember_url(url)
        self.name = f"{secrets.bare_address(url, url_setting)} ({url_setting})"
        self._url, self._secret = url, secret
        self._timeout, self._retries = remote.timeout, remote.retries
        self._limit, self._limited_by_minute = remote.max_reply_mb, limited_by_minute
        self._abandoned = threading.Event()
        self._logged: set[str] = set()
        self.proxies: Mapping[str, str] = {}
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=remote.concurrency))
        self._session.headers.update({"Accept": "application/json", "User-Agent": f"ragsnap/{__version__}"})
        self._session.headers.update(_with_token(headers, secret))
        if "Authorization" in self._session.headers:
            self._session.auth = lambda request: request  # Otherwise ~/.netrc would replace the header.

    def close(self) -> None:
        self._abandoned.set()
        self._session.close()

    def call(self, method: str, payload: Mapping[str, Any]) -> Any:
        def attempt() -> bytes:
            # The socket's timeout alone would let a reply drip on for ever.
            exchange = in_background(lambda: self._exchange(method, payload))
            if not finishes(exchange, self._timeout):
                raise self._timed_out()
            return exchange.result()

        body = with_retries(attempt, self._retries, self.name, self._abandoned)
        try:
            reply = json.loads(body, parse_constant=_refuse_constant)
        except RecursionError:
            raise InputError(f"{self.name}: the reply is nested deeper than the limit of {NESTING} levels.") from None
        except ValueError as error:
            self._log_once(body)
            raise InputError(f"{self.name}: the reply is not valid JSON ({error}). Check the URL. {SEE_LOG}") from None
        if body.count(b"{") + body.count(b"[") > NESTING:
            jsonio.check_nesting(reply, "the reply")
        return reply

    def _log_once(self, body: bytes) -> None:
        """Messages are published, and a service may put anything in an error."""
        if (text := excerpt(body)) not in self._logged:
            self._logged.add(text)
            log(text)

    def _timed_out(self) -> TransientError:
        return TransientError(f"no whole reply within {self._timeout:g} s (remote.timeout)")

    def _exchange(self, method: str, payload: Mapping[str, Any]) -> bytes:
        deadline = time.monotonic() + self._timeout
        sent: dict[str, Any] = {"params": _query_string(payload)} if method == "GET" else {"json": payload}
        try:
            # A redirect could carry a token in a custom header to another host.
            with self._session.request(
                method,
                self._url,
                timeout=self._timeout,
                stream=True,
                allow_redirects=False,
                proxies=dict(self.proxies),
                **sent,
            ) as response:
                body = bytearray()
                for piece in response.iter_content(65536):
                    body += piece
                    if len(body) > self._limit * MEBIBYTE:
                        raise InputError(
                            f"{self.name}: the reply is larger than {self._limit} MiB. "
                            "Ask for less, or raise remote.max-reply-mb."
                        )
                    if time.monotonic() > deadline:
                        raise self._timed_out()
        except requests.Timeout:
            raise self._timed_out() from None
        except (requests.RequestException, UnicodeError) as error:
            if isinstance(error, ValueError):
                raise InputError(f"{self.name}: the request cannot be sent: {error}. Check the settings.") from None
            raise TransientError(f"the connection failed: {root_cause(error)}") from None
        self._check_status(response, bytes(body))
        return bytes(body)

    def _check_status(self, response: requests.Response, body: bytes) -> None:
        status = response.status_code
        if status < 300:
            return
        complaint = _complaint(status, body)
        self._log_once(body)
        said = f"HTTP {status}, with its reply in the log" if body else f"HTTP {status}"
        if complaint.is_out_of_credit:
            # It comes as a 429, but no wait ends it. As an outage it would keep a nightly job green for ever.
            remedy = f"The account behind {self._secret} is out of credit. Check its plan and billing."
        elif complaint.is_about_length:
            remedy = "Send it less text at once."
        elif status == 500:
            raise CrashError(said, _pause_asked_for(response.headers))
        elif status > 500 or status in _TRANSIENT_STATUSES:
            may_last = _MINUTE if status == 429 and self._limited_by_minute else 0
            raise TransientError(said, _pause_asked_for(response.headers), may_last)
        elif status < 400:
            target = response.headers.get("Location", "").partition("?")[0]
            remedy = f"It redirects to {target}; put the final address in the settings."
        else:
            remedy = f"Check {self._secret}." if status in (401, 403) else "Check the address and the request."
        raise RefusedError(f"{self.name} answered {said}.\n{remedy}", complaint)


def _complaint(status: int, body: bytes) -> Complaint:
    """Reads an error in OpenAI's form, with or without its wrapper. Any other reply is the message as a whole."""
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        error = None
    if isinstance(error, dict):
        error = error.get("error", error)
    if not isinstance(error, dict):
        error = {}
    code = error.get("code")
    if not isinstance(code, str):
        code = error.get("type")
    message = error.get("message") or excerpt(body)
    return Complaint(status, str(code or ""), str(error.get("param") or ""), secrets.redact(str(message)[:2000]))


def _pause_asked_for(headers: Mapping[str, str]) -> float:
    """In seconds. The header with the finest unit counts."""
    for name, per_second in (("retry-after-ms", 1000), ("x-ms-retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "").strip()):
            return float(headers[name]) / per_second
    try:
        return Retry().parse_retry_after(headers.get("retry-after", "0"))  # It may be a date.
    except InvalidHeader:
        return 0


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def endpoint(base_url: str, path: str) -> str:
    """The address of `path` below a base, which may end in it already, and may have a query."""
    address, mark, parameters = base_url.partition("?")
    return address.rstrip("/").removesuffix(path) + path + mark + parameters


def excerpt(body: bytes) -> str:
    """A service's own words. They are masked before they are cut, so that no half of a secret is left."""
    text = body[:100_000].decode(errors="replace")
    try:
        text = jsonio.inline(jsonio.parse(text, "reply"))  # Spells out escapes, which could hide a secret.
    except (InputError, ValueError):
        text = " ".join(text.split())
    return printable(shorten(secrets.redact(text), 600))


def root_cause(error: BaseException) -> BaseException:
    for _ in range(20):
        if not (earlier := error.__cause__ or error.__context__):
            break
        error = earlier
    return error


def _with_token(headers: Mapping[str, Any], secret: str) -> dict[str, str]:
    token = secrets.from_environment(secret)
    templates = {name: str(value) for name, value in headers.items()}
    if token and not any("{token}" in value for value in templates.values()):
        templates.setdefault("Authorization", "Bearer {token}")
    filled = {}
    for name, value in templates.items():
        if "{token}" in value and not token:
            raise InputError(f"The header {name} needs a token. Set {secret} in the environment.")
        filled[name] = value.replace("{token}", token).strip()
        secrets.remember_header(name, filled[name])
        if not re.fullmatch(r"[ -~]*", filled[name]):
            raise InputError(f"The header {name} has a line break or a non-ASCII character. Check it and {secret}.")
    return filled


def _query_string(payload: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in payload.items():
        if isinstance(value, dict):
            flat |= _query_string(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = str(value).lower() if isinstance(value, bool) else value
    return flat
