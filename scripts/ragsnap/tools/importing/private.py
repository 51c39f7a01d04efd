"""Whether a logged query looks as if it must not be committed."""

import re

_SECRET = (
    r"(?:pass(?:word|wd|phrase|code)|pwd|passwort|secret|(?<!max_)token|(?:api|access|private|licen[cs]e)[ _-]?key)"
)
# Letters with a digit, or with a sign that no sentence would put there.
_NO_WORD = r"(?=\S{0,99}(?:\d|[@#$%&*]|[!?]\w))\S{6}"
_STREET = "street|road|avenue|boulevard|lane|terrace|st|rd|ave|blvd"
_IP = r"\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"
_LOCAL_NETWORK = r"(?:0|10|127|255|169\.254|192\.168|172\.(?:1[6-9]|2\d|3[01]))\."
_PATTERNS = {
    "e-mail address": r"\w@\w[\w-]*+(?:\.[\w-]++){0,3}\.[a-z]{2}",
    "street address": rf"\b\d{{1,5}}[a-z]?,? (?:[a-z.']++ ){{1,3}}(?:{_STREET}|(?-i:Drive|Way|Court|Place))\b"
    r"|\bp\.? ?o\.? box \d|(?:straße|strasse|str\.) \d",
    "public IP address": rf"(?<![\w.])(?<!version )(?!{_LOCAL_NETWORK}){_IP}",
    "phone or card number": rf"(?<![\w.-])(?!\d{{4}}-\d\d-\d\d\b|{_IP})\d(?:[ .()/-]{{0,2}}\d){{8}}",
    "IBAN": r"\b(?-i:[A-Z]{2})\d\d(?: ?(?-i:[A-Z\d]){4}){3}",
    "key with a known prefix": r"\b(?-i:A[KS]IA[A-Z\d]{12}|AIza[\w-]{20}|eyJ[\w-]{8,}+\.|xox[a-z]-\w)|PRIVATE KEY--"
    r"|\b(?:[spr]k[-_](?:live|test|proj|ant)[-_]|gh[opusr]_|github_pat_|glpat-)[\w-]{8}|\b(?:sk-|hf_)[a-z\d]{16}",
    "random text": r"(?<![a-z\d])(?=[a-z\d]{20})(?:[a-z]*+\d++){3}|\b[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}",
    "password in a URL": r"://[^\s/:@]*+:[^\s/]+@|[?&](?:sig|signature|key|auth)=\S",
    "assigned secret": rf"{_SECRET}[\"']? ?(?:= ?\S|: ?\S++ ?$)|\b(?:pw|pass|pin|cv[cv]) ?[:=] ?\S",
    "told secret": rf"(?:{_SECRET}|\bbearer|authorization: basic)[\"':]*+ (?:(?:is|was|to) )?{_NO_WORD}"
    r"|\b(?:pin|cv[cv])(?: is)? \d{3}",
}
_PRIVATE = re.compile("|".join(_PATTERNS.values()), re.IGNORECASE)


def looks_private(text: str) -> bool:
    return bool(_PRIVATE.search(text))
