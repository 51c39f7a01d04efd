"""Keeps credentials out of everything that is printed or written, and leaves ids and passages alone.

A secret is *certain* when it is given to ragsnap as a credential and cannot be a word. It is masked everywhere.
It is *likely* when the environment holds it under a secret's name. That kind is masked everywhere but in a passage.
It is *doubtful* when it could be a word (the token "test"), or its name only hints at a credential (X-Routing-Key).
That kind is masked in messages, in the log and in a reply's echo of the request.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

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
# Names of variables. The first kind always holds a secret, and the second does if its value looks like one.
_SECRET_VARIABLE = r"(?i)(pass(word|wd|phrase)|_(pass|pwd?)|secret|token|(api|access|master|private)_?key)$"
_HINTED_VARIABLE = r"(?i)(keys?|secrets?|token|pass(word)?|creds|credentials?|cookie|sig|signature|\b(auth|pat|jwt))\b"

_URL_USER = r"(?<=://)([^\s/]+)@"
# name=value and name = "value", as in a URL, a command line, a connection string or TOML.
_SCHEME = r"(?i:bearer|basic|token|api-?key) +"
_ASSIGNMENT = (
    r"(?<![\w.-])([\w.-]+)"
    r"""(=(?=[^\s"'{\[])|["']? ?= ?["'])"""
    rf"""((?<=["'])[^"']+|(?:{_SCHEME})?[^\s"'&,}}]+)"""
)
_URL_PARAMETER = r"(?<=[?&;#])([\w.-]+)=([^&\s#'\"]+)"
# Output may repeat a setting that was typed, up to the end of its line.
_TYPED_SETTING = r"\b(?:lookup|milvus|embedding|rerank|draft)\.(?:ur[il]|base-url|headers|request|options)[\w.-]*=.*"
_PLACEHOLDER = r"\{[\w.-]+\}"
# And not the first folder of an id.
_WHOLE_WORD = r"(?:(?<=%20)|(?<![\w-])){}(?![\w-]|/\w)"
# Masking anything shorter would shred ordinary words.
_SHORTEST = 4
_certain: set[str] = set()
_likely: set[str] = set()
_doubtful: set[str] = set()
_variables_seen: set[tuple[str, str]] = set()


def from_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


@lru_cache(maxsize=1024)
def is_credential_name(name: str) -> bool:
    """Whether a header, URL parameter or field of a request holds a credential. X-Routing-Key and author do not."""
    squeezed = _squeezed(name)
    return squeezed in _SHORT_NAMES or squeezed.endswith(_ENDINGS)


@lru_cache(maxsize=1024)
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
            _remember(secret, _certain)
    for name, value in re.findall(_URL_PARAMETER, url):
        remember_header(name, value)
        remember_header(name, unquote(value))


def remember_header(name: str, value: str) -> None:
    """Learns a header's value, or any other named one, if it may be a credential."""
    if not name or not _may_be_secret(name, value):
        return
    may_be_a_choice = _squeezed(name).endswith(_CHOICE_ENDINGS) and not any(map(str.isdigit, value))
    is_certain = is_credential_name(name) and _squeezed(name) not in _AMBIGUOUS_NAMES and not may_be_a_choice
    # In "Bearer abc" the secret is the last word. A cookie's parts may be settings such as a language.
    _remember(re.sub(f"^{_SCHEME}", "", value.strip()), _certain if is_certain else _doubtful)
    if _squeezed(name).endswith("cookie"):
        _doubtful.update(part for part in re.findall(r"=([^;\s]+)", value) if not _could_be_a_word(part))


def remember_environment() -> None:
    """A team's own code has keys of its own, such as OPENAI_API_KEY, which it may print or return."""
    from urllib.parse import unquote

    for name in list(os.environ):  # That code may change it meanwhile.
        value = from_environment(name)
        if (name, value) in _variables_seen:
            continue
        # An address or a connection string holds its password as a part.
        for password in re.findall(
            r"(?i)://[^\s/:]*:([^\s/]+)@|(?:password|pwd|a(?:ccount|ccess|pi_?)key)=([^;&\s]+)", value
        ):
            _remember("".join(password), _likely)
            _remember(unquote("".join(password)), _likely)
        if _holds_a_secret(name, value):
            _remember(re.sub(f"^{_SCHEME}", "", value), _likely)
            # The log is masked line by line, and a private key has many.
            _likely.update(line for line in map(str.strip, value.splitlines()) if not _could_be_a_word(line))
        _variables_seen.add((name, value))


def _holds_a_secret(name: str, value: str) -> bool:
    if value.lower() in ("true", "false", "none") or (os.path.isabs(value) and os.path.exists(value)):
        return False
    if re.search(_SECRET_VARIABLE, name):
        return True
    if "://" in value or len(value) < 12 or not (hint := re.search(_HINTED_VARIABLE, name.replace("_", " "))):
        return False
    return hint.end() == len(name) or any(map(str.isdigit, value))


def _may_be_secret(name: str, value: str) -> bool:
    is_hinted = any(hint in _squeezed(name) for hint in _HINTS) and not _could_be_a_word(value)
    return (is_credential_name(name) or is_hinted) and not re.search(_PLACEHOLDER, value)


def _could_be_a_word(text: str) -> bool:
    """Local services take any key, so people set "test", "EMPTY" or "1234"."""
    is_mixed = any(map(str.isalpha, text)) and any(map(str.isdigit, text))
    return len(text) < (6 if is_mixed else 12)


def _remember(secret: str, kind: set[str]) -> None:
    (_doubtful if _could_be_a_word(secret) else kind).add(secret)


class Mask:
    """Hides some secrets wherever they stand, and some `words` where they stand alone."""

    def __init__(self, secrets: Iterable[str], words: Iterable[str] = ()) -> None:
        self._patterns = {form: _WHOLE_WORD.format(re.escape(form)) for form in _echoes(words)}
        self._patterns |= {form: re.escape(form) for form in _echoes(secrets)}

    def __call__(self, text: str) -> str:
        """All are found before any is replaced, so that two which overlap are masked whole."""
        spans = []
        for form, pattern in self._patterns.items():
            if form in text:
                spans += [found.span(1) for found in re.finditer(f"(?=({pattern}))", text)]
        if not spans:
            return text
        masked, done = "", 0
        for start, end in sorted(spans):
            if start >= done:
                masked += text[done:start] + MASK
            done = max(done, end)
        return masked + text[done:]


class Masks(NamedTuple):
    """Each hides one kind of secret, and the surer kinds too."""

    certain: Mask
    likely: Mask
    doubtful: Mask


def masks() -> Masks:
    """For the secrets that are known now."""
    for name in (*OWN_VARIABLES, "HF_TOKEN"):
        if token := from_environment(name):
            _remember(token, _certain)
    return _masks(frozenset(_certain), frozenset(_likely), frozenset(_doubtful))


@lru_cache(maxsize=1)
def _masks(certain: frozenset[str], likely: frozenset[str], doubtful: frozenset[str]) -> Masks:
    return Masks(Mask(certain), Mask(certain | likely), Mask(certain | likely, doubtful))


def _echoes(secrets: Iterable[str]) -> Iterator[str]:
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
    text = masks().certain(text)
    return re.sub(_TYPED_SETTING, lambda found: redact(found[0]), text) if "=" in text else text


def redact(text: str) -> str:
    """For messages and the log: masks every kind of secret, and whatever is written as a credential."""
    return _without_assigned(mask_urls(masks().doubtful(text)))


def mask_urls(text: str) -> str:
    """Takes the passwords, signatures and keys out of the addresses in a text, whoever's they are."""
    if "@" in text:
        text = re.sub(r"(://[^\s/:]*:)[^\s/]+@", rf"\1{MASK}@", text)
        text = re.sub(r"(https?://)[^\s/:@]{20,}@", rf"\1{MASK}@", text)  # A token may stand for the user.
    if "=" in text:
        text = re.sub(_URL_PARAMETER, _shown_parameter, text)
    return text


def _shown_parameter(found: re.Match[str]) -> str:
    name, value = found.groups()
    may_name_a_page = _squeezed(name) in _AMBIGUOUS_NAMES and len(value) < 30
    if is_credential_name(name) and not may_name_a_page and not re.search(_PLACEHOLDER, value):
        return f"{name}={MASK}"
    return found[0]


def _without_assigned(text: str) -> str:
    def masked(found: re.Match[str]) -> str:
        name, sign, value = found.groups()
        if _squeezed(name).endswith(_ENDINGS) and _may_be_secret(name, value) and not value.startswith("<"):
            return name + sign + MASK
        return found[0]

    return re.sub(_ASSIGNMENT, masked, text) if "=" in text else text
