"""A decision accepts one outcome of one case, and covers nothing worse."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ragsnap.base.errors import InputError, suggestion
from ragsnap.base.text import quoted

# In the place of a case's id, this stands for the gate's settings and the pipeline as a whole.
SUITE = "(suite)"

# The kinds of outcome, as an accept line spells them.
RANK, NOT_FOUND, MISSING_PAGES, MISSING_KEYWORDS = "rank", "not found", "missing pages", "missing keywords"
PAGE_CUT, ANSWERED, OUTDATED, CHANGED, NOISIER = "page cut", "answered", "outdated", "changed", "noisier"
EMPTIED, SHRUNK, REPEATED, DELETED = "emptied", "shrunk", "repeated", "deleted"
OUT_OF_SCOPE, NOTHING_FOUND = "out-of-scope", "nothing-found"
REMOVED, EASED, MOVED_TO = "removed", "eased", "moved to"

OF_RANKINGS = (RANK, NOT_FOUND, MISSING_PAGES)
OF_ANSWERS = (*OF_RANKINGS, MISSING_KEYWORDS, PAGE_CUT, ANSWERED)
OF_PASSAGES = (EMPTIED, SHRUNK, REPEATED, DELETED, OUT_OF_SCOPE, NOTHING_FOUND)
OF_RESULTS = (*OF_ANSWERS, *OF_PASSAGES, OUTDATED, CHANGED, NOISIER)
# These are accepted only with a reason.
OF_TESTS = (REMOVED, EASED)

_KINDS = (*OF_RESULTS, *OF_TESTS, MOVED_TO)
_IN_PERCENT = (PAGE_CUT, SHRUNK, NOISIER)
# An outcome -> those that are no worse than it.
_INCLUDES = {
    NOT_FOUND: (RANK, MISSING_PAGES, MISSING_KEYWORDS, PAGE_CUT, EMPTIED, SHRUNK, OUTDATED),
    EMPTIED: (SHRUNK,),
    NOTHING_FOUND: (CHANGED,),
}
_ANY_KIND = "|".join(_KINDS)
_PLACEHOLDER = r"(?:the|your(?: own)?|a) reason|why it is meant|<[^<>]*>|todo|tbd|\W*"


class Term(NamedTuple):
    """One way in which a case got worse."""

    kind: str
    # A greater number is worse. Text says which page, or which edit. In a decision, None stands for any.
    amount: int | str | None = None

    def covers(self, other: "Term") -> bool:
        if self.kind != other.kind:
            return other.kind in _INCLUDES.get(self.kind, ())
        if isinstance(self.amount, int) and isinstance(other.amount, int):
            return other.amount <= self.amount
        return self.amount in (None, other.amount)

    def __str__(self) -> str:
        if self.amount is None:
            return self.kind
        return f"{self.kind} {self.amount}{'%' * (self.kind in _IN_PERCENT)}"


ANY_RESULT = tuple(map(Term, OF_RESULTS))


class Decision(NamedTuple):
    case_id: str
    outcome: Sequence[Term]
    # Empty where nobody gave one.
    reason: str

    def covers(self, loss: Term) -> bool:
        return any(term.covers(loss) for term in self.outcome)

    @property
    def covers_an_easing(self) -> bool:
        return any(term.kind == EASED for term in self.outcome)

    @property
    def moved_to(self) -> str:
        return next((str(term.amount) for term in self.outcome if term.kind == MOVED_TO), "")


def as_it_is(case_id: str, reason: str) -> Decision:
    """Accepts whatever has become of a case."""
    of_tests = map(Term, OF_TESTS) if reason else ()
    return Decision(case_id, (*ANY_RESULT, *of_tests), reason)


def is_placeholder(reason: str) -> bool:
    return re.fullmatch(_PLACEHOLDER, reason.strip(" .'\"`"), re.IGNORECASE) is not None


def outcome_text(terms: Iterable[Term]) -> str:
    """What stands in an accept line's bracket. A term that another includes is left out."""
    terms = list(terms)
    included = {kind for term in terms for kind in _INCLUDES.get(term.kind, ())}
    return ", ".join(str(term) for term in terms if term.kind not in included)


def outcome_from(text: str) -> list[Term]:
    """A page's name may have commas of its own."""
    return [_term_from(part.strip()) for part in re.split(rf"(?i),\s*(?=(?:{_ANY_KIND})(?:[\s,]|$))", text)]


def _term_from(text: str) -> Term:
    found = re.fullmatch(rf"(?i)({_ANY_KIND})(?:\s+(.+))?", text)
    if not found:
        hint = suggestion(text[:40], _KINDS) or " Copy the line that the verdict offers."
        raise InputError(f"{quoted(text, 40)} is no outcome, such as `rank 4` or `not found`.{hint}")
    kind, amount = found[1].lower(), found[2]
    if amount is None and kind in (RANK, EASED, MOVED_TO):
        raise InputError(f"`{kind}` must be followed by what is accepted, as in `rank 4` or `moved to faq.md`.")
    if amount is None or kind in (EASED, MOVED_TO):
        return Term(kind, amount)
    if not re.fullmatch(r"[0-9]{1,9} ?%?", amount):
        raise InputError(f"`{kind}` must be followed by a whole number, and not by {quoted(amount, 40)}.")
    return Term(kind, int(amount.rstrip(" %")))
