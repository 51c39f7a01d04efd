"""Reads YAML front matter."""

import re
from typing import Any

import yaml

from ragsnap.suite.corpus.documents import FrontMatterError

_OWN_FIELDS = re.compile(r"(?m)^(?:docId|kbScope|title)\s*:")


def read_yaml(text: str, origin: str) -> dict[str, Any] | None:
    try:
        # The base loader leaves every value as text, so 007 and "no" stay what they are.
        fields = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) if text.strip() else {}
    except (yaml.YAMLError, RecursionError) as error:
        if not _OWN_FIELDS.search(text) and not re.match(r"\s*[\w-]+:", text):
            return None
        mark = getattr(error, "problem_mark", None)
        raise FrontMatterError(
            f"{origin}{f', line {mark.line + 2}' if mark else ''}: the front matter is not valid YAML "
            f"({getattr(error, 'problem', error)}), so only its one-line fields were read. "
            "Put a value that has a colon or a brace in quotes."
        ) from None
    return fields if isinstance(fields, dict) else None
