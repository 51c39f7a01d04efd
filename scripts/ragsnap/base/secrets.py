"""Keeps credentials out of everything that is printed or written, and leaves ids and passages alone.

A secret is *certain* when it is given as a credential and cannot be an ordinary word. It is masked everywhere.
It is *doubtful* when it could be a word (the token "test"), or its name only hints at a credential (X-Routing-Key).
That kind is masked in messages and in a reply's echo of the request, and never in an id or a passage.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from ragsnap.base.errors import InputError

MILVUS_TOKEN = "RAGSNAP_MILVUS_TOKEN"
EMBEDDING_API_KEY = "RAGSNAP_EMBEDDING_API_KEY"
LOOKUP_TOKEN = "RAGSNAP_LOOKUP_TOKEN"
RERANK_API_KEY = "RAGSNAP_RERANK_API_KEY"
DRAFT_API_KEY = "RAGSNAP_DRAFT_API_KEY"
OWN_VARIABLES = (MILVUS_TOKEN, EMBEDDING_API_KEY, LOOKUP_TOKEN, RERANK_API_KEY, DRAFT_API_KEY)
MASK = "[redacted]"

_KEY_ENDINGS = ("apikey", "accesskey", "secretkey", "privatekey", "authkey", "subscriptionkey", "functionskey")
_TOKEN_ENDINGS = ("accesstoken", "authtoken", "apitoken", "refreshtoken")
# Whatever stands under such a name is a credential, even in somebody else's reply.
_PLAIN_ENDINGS = (*_KEY_ENDINGS, *_TOKEN_ENDINGS, "authorization", "secret", "password", "passwd", "cookie")
# These are credentials in a request, but a reply may have a nextPageToken.
_ENDINGS = (*_PLAIN_ENDINGS, "token", "signature", "credential", "credentials")
# Google's and Azure's names for a key, which other services use for other things.
_AMBIGUOUS_NAMES = ("key", "code")
_SHORT_NAMES = (*_AMBIGUOUS_NAMES, "sig", "auth", "pwd", "pass", "jwt")
# These may also name a choice, as in auth = "service-account".
_CHOICE_ENDINGS = ("auth", "pass", "sig", "signature", "credential", "credentials")
_HINTS = ("key", "token", "secret", "passw", "pwd", "auth", "sig", "credential", "cookie")

_URL_USER = r"(?<=://)([^\s/]+)@"
_URL_PARAMETER = r"(?<=[?&])([\w.-]+)=([^&\s#'\"]+)"
# name=value and name = "value", as in a command line or in TOML.
_SCHEME = r"(?i:bearer|basic|token|api-?key) +"
_ASSIGNMENT = (
    r"(?<![\w.-])([\w.-]+)"
    r"""(=(?=[^\s"'{\[])|["']? ?= ?["'])"""
    rf"""((?<=["'])[^"']+|(?:{_SCHEME})?[^\s"'&,}}]+)"""
)
# Output may repeat a setting that was typed, up to the end of its line.
_TYPED_SETTING = r"\b(?:lookup|milvus|embedding|rerank|draft)\.(?:ur[il]|base-url|headers|request|options)[\w.-]*=.*"
_PLACEHOLDER = r"\{[\w.-]+\}"
# And not the first folder of an id.
_WHOLE_WORD = r"(?:(?<=%20)|(?<![\w-])){}(?![\w-]|/\w)"
# Masking anything shorter would shred ordinary words.
_SHORTEST = 4
_certain: set[str] = set()
_doubtful: set[str] = set()


def from_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


def is_credential_name(name: str) -> bool:
    """Whether a header, URL parameter or field of a request holds a credential. X-Routing-Key and author do not."""
    squeezed = _squeezed(name)
    return squeezed in _SHORT_NAMES or squeezed.endswith(_ENDINGS)


def is_credential_field(name: str) -> bool:
    """Whether a field of a reply holds a credential, whoever's it is."""
    return _squeezed(name).endswith(_PLAIN_ENDINGS)


def _squeezed(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower().rpartition(".")[2]).removeprefix("x")


def bare_address(url: str, setting: str, schemes: tuple[str, ...] = ("http", "https")) -> str:
    """A URL without credentials or query. One that does not parse is refused unseen, as it may hold a password."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    except ValueError:
        pass
    raise InputError(
        f"{setting} must be an address such as http://host:port. Set it in ragsnap.toml, "
        "with any / ? or # in a password percent-encoded."
    )


def remember_in(value: Any, name: str = "") -> None:
    """Learns the credentials in settings, in a table or in key=value assignments, at any depth."""
    if isinstance(value, str):
        if name:
            remember_header(name, value)
        remember_url(value)
        for key, _, assigned in re.findall(_ASSIGNMENT, value) if "=" in value else ():
            remember_header(key, assigned)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            remember_in(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            remember_in(item, name)


def remember_url(url: str) -> None:
    if "://" not in url or ("@" not in url and "?" not in url):
        return
    import base64
    from urllib.parse import unquote

    for credentials in re.findall(_URL_USER, url):
        user, _, password = credentials.partition(":")
        basic = base64.b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode()
        for secret in (credentials, password or user, unquote(password or user), basic):
            _remember(secret, is_certain=True)
    for name, value in re.findall(_URL_PARAMETER, url):
        remember_header(name, value)
        remember_header(name, unquote(value))


def remember_header(name: str, value: str) -> None:
    """Learns a header's value, or any other named one, if it may be a credential."""
    if not _may_be_secret(name, value):
        return
    may_be_a_choice = _squeezed(name).endswith(_CHOICE_ENDINGS) and not any(map(str.isdigit, value))
    is_certain = is_credential_name(name) and _squeezed(name) not in _AMBIGUOUS_NAMES and not may_be_a_choice
    # In "Bearer abc" the secret is the last word. A cookie's parts may be settings such as a language.
    _remember(re.sub(f"^{_SCHEME}", "", value.strip()), is_certain)
    for part in re.findall(r"=([^;\s]+)", value) if _squeezed(name).endswith("cookie") else ():
        if not _could_be_a_word(part):
            _remember(part, is_certain=False)


def remember_environment() -> None:
    """A team's own code has keys of its own, such as OPENAI_API_KEY, which its errors may quote."""
    for name, value in os.environ.items():
        if _squeezed(name).endswith(_ENDINGS) and not _could_be_a_word(value):
            _remember(value.strip(), is_certain=False)


def _may_be_secret(name: str, value: str) -> bool:
    is_hinted = any(hint in _squeezed(name) for hint in _HINTS) and not _could_be_a_word(value)
    return (is_credential_name(name) or is_hinted) and not re.search(_PLACEHOLDER, value)


def _could_be_a_word(text: str) -> bool:
    """Local services take any key, so people set "test", "EMPTY" or "1234"."""
    is_mixed = any(map(str.isalpha, text)) and any(map(str.isdigit, text))
    return len(text) < (6 if is_mixed else 12)


def _remember(secret: str, is_certain: bool) -> None:
    (_certain if is_certain and not _could_be_a_word(secret) else _doubtful).add(secret)


class Masker:
    """The secrets that are known now. One serves for many texts."""

    def __init__(self) -> None:
        tokens = {from_environment(name) for name in (*OWN_VARIABLES, "HF_TOKEN")}
        words = set(filter(_could_be_a_word, tokens))
        certain = frozenset(_certain | (tokens - words))
        self._certain = _pattern(certain, frozenset())
        self._all = _pattern(certain, frozenset(_doubtful | words))

    def certain(self, text: str) -> str:
        return self._certain.sub(MASK, text) if self._certain else text

    def all(self, text: str) -> str:
        return self._all.sub(MASK, text) if self._all else text


@lru_cache(maxsize=8)
def _pattern(certain: frozenset[str], doubtful: frozenset[str]) -> re.Pattern[str] | None:
    """The longest secret goes first, so that one that holds another is masked whole."""
    patterns = {form: _WHOLE_WORD.format(re.escape(form)) for form in _echoes(doubtful)}
    patterns |= {form: re.escape(form) for form in _echoes(certain)}
    longest_first = sorted(patterns, key=len, reverse=True)
    return re.compile("|".join(patterns[form] for form in longest_first)) if patterns else None


def _echoes(secrets: frozenset[str]) -> Iterator[str]:
    """Each secret in the forms in which a service may repeat it."""
    for secret in secrets:
        if len(secret) >= _SHORTEST:
            import json
            from urllib.parse import quote, quote_plus

            raw = secret.encode(errors="replace")
            yield from (secret, quote(raw, safe=""), quote_plus(raw))
            yield from (json.dumps(secret)[1:-1], secret.replace("'", "'\"'\"'"))


def mask_known(text: str) -> str:
    """For output, which shows ids and passages: masks certain secrets, and a credential given as a setting."""
    text = Masker().certain(text)
    return re.sub(_TYPED_SETTING, lambda found: redact(found[0]), text) if "=" in text else text


def redact(text: str) -> str:
    """For messages: also masks doubtful secrets, and whatever is written as a credential."""
    text = Masker().all(text)
    if "://" in text:
        text = re.sub(_URL_USER, f"{MASK}@", text)
        text = re.sub(_URL_PARAMETER, lambda found: f"{found[1]}={_shown(found[1], found[2])}", text)
    return _without_assigned(text)


def _without_assigned(text: str) -> str:
    def masked(found: re.Match[str]) -> str:
        name, sign, value = found.groups()
        if _squeezed(name).endswith(_ENDINGS) and not value.startswith("<"):
            return name + sign + _shown(name, value)
        # In --set=a.token=b, the value is itself an assignment.
        return name + sign + (_without_assigned(value) if value.count("=") < 20 else value)

    return re.sub(_ASSIGNMENT, masked, text) if "=" in text else text


def _shown(name: str, value: str) -> str:
    return MASK if _may_be_secret(name, value) else value
