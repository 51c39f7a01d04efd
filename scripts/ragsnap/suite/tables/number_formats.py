"""A spreadsheet's value as its number format shows it."""

import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

Token = re.Match[str]
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|(?P<date>y+|m+|d+|h+|s+(?:\.0+)?|\[(?:h+|m+|s+)\]|AM/PM|A/P)"
    r"|\[(?P<condition>[<>=]+ *-?[\d.]+)\]|\[[^\]]*\]|[_*].|(?P<value>General|@)"
    r'|(?P<fraction>(?:[#0?,]+[\\" ]+)?[#0?]+/(?:[1-9]\d*|[#0?]+))|(?P<scientific>[#0?.]+E[+-][#0]+)'
    r"|(?P<digits>[#0?][#0?,]*(?:\.[#0?]*)?,*|\.[#0?]+)|(?P<sign>.)",
    re.IGNORECASE,
)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DATE_PARTS = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
# A format names its language by a number, of which those of English end in 09, or by a tag.
_NOT_ENGLISH = re.compile(r"(?i)\[\$-(?!\w*09\]|en)")
# The reader's own machine decides how these show.
_SYSTEM_DATE = re.compile(r"(?i)\[\$-(?:F800|x-sysdate)")


def shown_value(value: object, number_format: str, counts_from_1904: bool = False) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    sections = _sections(number_format or "General")
    if not isinstance(value, int | float):
        if len(sections) < 4 and not any(token[0] == "@" for token in sections[-1]):
            return str(value)
        return "".join(str(value) if token["value"] else _literal(token) for token in sections[-1])
    tokens, sign = _section_for(value, sections)
    if not any(token["date"] for token in tokens):
        return sign + _number(abs(value), tokens)
    if not 0 <= value < 2_900_000:  # Beyond the calendar.
        return str(value)
    return _date(value, tokens, number_format, counts_from_1904)


@lru_cache(maxsize=1024)
def _sections(number_format: str) -> list[list[Token]]:
    """Those for positive numbers, negative ones, zero and text."""
    sections: list[list[Token]] = [[]]
    for token in _TOKEN.finditer(number_format):
        if token["sign"] == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_for(value: float, sections: list[list[Token]]) -> tuple[list[Token], str]:
    """With the sign to put before it. The section for negative numbers has its own."""
    sign = "-" * (value < 0)
    if any(token["condition"] for token in sections[0]):
        return next((tokens for tokens in sections if _meets(value, tokens)), _sections("General")[0]), sign
    at = 0
    if value <= 0:
        at = 1 if value else 2
    if 0 < at < len(sections) and not any(token[0] == "@" for token in sections[at]):
        return sections[at], ""
    return sections[0], sign


def _meets(value: float, tokens: list[Token]) -> bool:
    for condition in filter(None, (token["condition"] for token in tokens)):
        bound = condition.lstrip("<>=")
        return bool(_COMPARISONS.get(condition.removesuffix(bound), operator.ne)(value, float(bound)))
    return True


def _literal(token: Token) -> str:
    return token["quoted"] or token["escaped"] or token["currency"] or token["sign"] or ""


def _number(value: float, tokens: list[Token]) -> str:
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    amount = Decimal(plain) * 100 ** sum(token["sign"] == "%" for token in tokens)
    groups = _digit_groups(amount, [token["digits"] for token in tokens if token["digits"]])
    parts = []
    for token in tokens:
        if token["digits"]:
            parts.append(groups.pop())
        elif token["fraction"]:
            parts.append(_fraction(Fraction(amount), token[0]))
        elif token["scientific"]:
            parts.append(f"{value:.{len(token[0].upper().partition('E')[0].partition('.')[2])}E}")
        else:
            parts.append(plain if token["value"] else _literal(token))
    return "".join(parts)


def _digit_groups(amount: Decimal, patterns: list[str]) -> list[str]:
    """The last first. Several, as in 000-0000, take the digits from the right."""
    rest, groups = _digits(amount, "".join(patterns)), []
    for pattern in reversed(patterns[1:]):
        groups.append(rest[-len(pattern) :])
        rest = rest[: -len(pattern)]
    return [*groups, rest]


def _digits(amount: Decimal, pattern: str) -> str:
    # Each comma at the end divides by a thousand.
    amount /= 1000 ** (len(pattern) - len(pattern.rstrip(",")))
    whole_pattern, _, decimals = pattern.rstrip(",").partition(".")
    rounded = amount.quantize(Decimal(10) ** -len(decimals), ROUND_HALF_UP, Context(prec=400))
    whole, _, fraction = format(rounded, ",f" if "," in whole_pattern else "f").partition(".")
    whole = whole.lstrip("0").zfill(whole_pattern.count("0"))
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    return f"{whole}.{fraction}" if fraction else whole


def _fraction(amount: Fraction, pattern: str) -> str:
    below = pattern.partition("/")[2]
    if below.isdigit() and int(below):
        denominator = int(below)
    else:
        denominator = amount.limit_denominator(10 ** len(below) - 1).denominator
    numerator = round(amount * denominator)
    whole, rest = divmod(numerator, denominator) if " " in pattern else (0, numerator)
    if not rest:
        return str(whole)
    return f"{whole or ''} {rest}/{denominator}".strip()


def _date(days: float, tokens: list[Token], number_format: str, counts_from_1904: bool) -> str:
    # Excel counts a 29 February 1900.
    start = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30 + (days < 60))
    elapsed = timedelta(seconds=round(days * 86_400, 3))
    moment = start + elapsed
    codes = [token["date"].lower() for token in tokens if token["date"]]
    letters = "".join(code.strip("[")[0] for code in codes)
    # Beside hours or seconds, m is for minutes.
    letters = re.sub("(?<=h)m|m(?=s)", "n", letters)
    has_names = any(code.startswith(("mmm", "ddd")) for code in codes)
    is_unsure = _NOT_ENGLISH.search(number_format) if has_names else set(letters) >= set("ymd")
    if is_unsure or _SYSTEM_DATE.search(number_format):
        # 04/03/2031 is another day in another country.
        return moment.strftime("%Y-%m-%d" + " %H:%M" * ("h" in letters) + ":%S" * ("s" in letters))
    hour = (moment.hour - 1) % 12 + 1 if "a" in letters else moment.hour
    numbers = {"m": moment.month, "d": moment.day, "h": hour, "n": moment.minute, "s": moment.second}
    parts = []
    for code, letter in zip(codes, letters, strict=True):
        width, _, decimals = code.partition(".")
        if code.startswith("["):
            parts.append(str(elapsed // timedelta(seconds={"h": 3600, "s": 1}.get(letter, 60))).zfill(len(code) - 2))
        elif letter in numbers and len(width) < 3:
            fraction = f".{moment:%f}"[: len(decimals) + 1].removesuffix(".")
            parts.append(str(numbers[letter]).zfill(len(width)) + fraction)
        else:
            parts.append(moment.strftime(_DATE_PARTS.get(code) or {"y": "%Y", "a": "%p"}.get(letter, "%b")))
    return "".join(parts.pop(0) if token["date"] else _literal(token) or token["digits"] or "" for token in tokens)
