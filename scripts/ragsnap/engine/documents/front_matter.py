"""Parses the YAML at the top of a page, and tells whether a site would keep that page from its readers."""

from collections.abc import Mapping
from typing import Any

import yaml

_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")
# Fields and their values in lower case, as the site generators and their most used themes have them.
_HIDING = {
    "draft": _YES,
    "unlisted": _YES,
    "headless": _YES,
    "publish": _NO,
    "published": _NO,
    **dict.fromkeys(("build.render", "_build.render"), ("never", "link", *_NO)),
    **dict.fromkeys(("build.list", "_build.list"), ("never", *_NO)),
    "search": _NO,
    "search.exclude": _YES,
    **dict.fromkeys(("search_exclude", "exclude_search", "excludesearch", "searchhidden", "booksearchexclude"), _YES),
}


def read_yaml(text: str) -> Any:
    try:
        # The base loader leaves every value as text, so 007 and "no" stay what they are.
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(getattr(error, "problem", error)) from None


def why_hidden(fields: Mapping[str, Any]) -> str:
    """Empty for a page that is published and searched. No date counts, since a result must not change with the day."""
    for path, hiding in _HIDING.items():
        value: Any = fields
        for name in path.split("."):
            value = {str(key).lower(): each for key, each in value.items()}.get(name) if type(value) is dict else None
        if isinstance(value, str | bool) and str(value).lower() in hiding:
            return f"its front matter keeps it from readers or from search ({path}: {str(value).lower()})"
    return ""
