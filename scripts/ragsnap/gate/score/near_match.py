"""Finds a keyword that differs from the text only by markup or punctuation."""

import re

# Between two words there may be punctuation, the address of a link, or a tag.
_GAP = r"(?:\]\([^()\s]{0,300}\)|<[^<>]{1,60}>|[\W_]){1,12}"
_MOST_WORDS = 40


def near_match(keyword: str, text: str) -> str:
    """The keyword as the text spells it, or nothing."""
    words = re.findall(r"[^\W_]+", keyword)
    if not 1 < len(words) <= _MOST_WORDS or max(words, key=len).lower() not in text.lower():
        return ""
    found = re.search(rf"[*_`\[]{{0,3}}{_GAP.join(map(re.escape, words))}[*_`]{{0,3}}", text, re.IGNORECASE)
    return " ".join(found[0].split()) if found else ""
