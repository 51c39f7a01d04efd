"""Shows a cell's value as its number format does, so that 0.15 reads 15%. Dates are written as in ISO 8601."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>[#0?][#0?,]*(?:\.[#0?]*)?,*|\.[#0?]+)|(?P<sign>.)"
)
# Exponents, fractions and conditions. The plain number stands for these.
_NOT_FOLLOWED = re.compile(r"(?i)general|^@|[0#]e[+-]|[?#]/[?#\d]|\[[<>=]")


def cell_text(value: object, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, number_format)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if isinstance(value, datetime) and (value.time() == time() or "h" not in number_format.lower()):
        return value.date().isoformat()
    if isinstance(value, datetime | time):
        return re.sub(r"(:\d\d):00$", r"\1", str(value.replace(microsecond=0)))
    return value.isoformat() if isinstance(value, date) else str(value)


def _number(value: float, number_format: str) -> str:
    plain = f"{value:.15g}"
    if not number_format or _NOT_FOLLOWED.search(number_format):
        return plain
    # A format may have further sections, for negative numbers and for zero.
    sections, sign = number_format.split(";"), "-" * (value < 0)
    section = sections[0]
    if value < 0 and len(sections) > 1:
        section, sign = sections[1], ""
    elif value == 0 and len(sections) > 2:
        section = sections[2]
    tokens = list(_TOKEN.finditer(section))
    groups = [token["digits"] for token in tokens if token["digits"]]
    amount = abs(Decimal(plain)) * (100 if any(token["sign"] == "%" for token in tokens) else 1)
    digits = iter(_digit_groups(amount, groups))
    return sign + "".join(next(digits) if token["digits"] else "".join(token.groups("")) for token in tokens)


def _digit_groups(amount: Decimal, groups: list[str]) -> list[str]:
    """Several groups, as in 000-0000, take the digits from the right."""
    if len(groups) <= 1:
        return [_digits(amount, group) for group in groups]
    rest, filled = _digits(amount, "".join(groups)), []
    for group in reversed(groups[1:]):
        filled.append(rest[-len(group) :])
        rest = rest[: -len(group)]
    return [rest, *reversed(filled)]


def _digits(amount: Decimal, pattern: str) -> str:
    # Each comma at the end divides by a thousand.
    amount /= 1000 ** (len(pattern) - len(pattern.rstrip(",")))
    whole_pattern, _, decimals = pattern.rstrip(",").partition(".")
    rounded = amount.quantize(Decimal(10) ** -len(decimals), ROUND_HALF_UP, Context(prec=400))
    whole, _, fraction = format(rounded, ",f" if "," in whole_pattern else "f").partition(".")
    whole = whole.lstrip("0").zfill(whole_pattern.count("0"))
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    return f"{whole}.{fraction}" if fraction else whole
