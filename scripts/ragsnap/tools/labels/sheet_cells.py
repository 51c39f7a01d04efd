"""The cells of judge's sheet that must come back from a spreadsheet as they went in."""

import hashlib
from typing import NamedTuple
from urllib.parse import quote, unquote

from ragsnap.base.text import printable
from ragsnap.suite.cases.golden import Case, params_text

HIT, DRAFT = "ref", "draft"
_FORMULA_STARTS = ("=", "+", "-", "@", "'", "＝", "＋", "－", "＠")


class Reference(NamedTuple):
    """What a row is about."""

    kind: str
    case_id: str
    doc: str
    # Of the query that the row showed. None in a row that someone added.
    digest: str | None

    def cell(self) -> str:
        """Plain ASCII that no spreadsheet takes for a number or a date, as it would 007 or 1-2."""
        ids = (quote(name, safe="/", errors="surrogatepass") for name in (self.case_id, self.doc))
        return ":".join([self.kind, *ids, self.digest or ""])


def reference_in(cell: str) -> Reference | None:
    parts = cell.split(":")
    if len(parts) != 4 or parts[0] not in (HIT, DRAFT):
        return None
    return Reference(parts[0], unquote(parts[1]), unquote(parts[2]), parts[3])


def query_digest(case: Case) -> str:
    return hashlib.sha256(f"{case.query}{params_text(case.params)}".encode(errors="replace")).hexdigest()[:6]


def as_text(cell: str) -> str:
    text = printable(" ".join(cell.split()))
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
