"""One file that needs no network. Its script draws the data as text, never as markup."""

import base64
import hashlib
import html
from collections.abc import Mapping
from typing import Any

from ragsnap.base.jsonio import inline

_STYLES = ("theme.css", "layout.css", "figures.css", "cases.css")
# They share one scope, and the last starts the others.
_SCRIPTS = ("dom.js", "address.js", "overview.js", "figures.js", "cases.js", "case-detail.js", "case-list.js")


def page_html(word: str, summary: str, data: Mapping[str, Any], assets: Mapping[str, str]) -> str:
    """`assets` has the text of each file in assets/, by its name."""
    style = "\n".join(assets[name] for name in _STYLES)
    script = "\n".join(['"use strict";', *(assets[name] for name in _SCRIPTS)])
    theme = assets["theme.js"]
    policy = "default-src 'none'; img-src data:; "
    policy += f"style-src {_digest(style)}; script-src {_digest(theme)} {_digest(script)}"
    return assets["page.html"].format(
        policy=policy,
        style=style,
        theme=theme,
        script=script,
        # With no < in it, the data can neither end its element nor start a comment.
        data=inline(data).replace("<", "\\u003c"),
        tone={"PASS": "gain", "FAIL": "loss"}.get(word, "warn"),
        word=word,
        summary=html.escape(summary),
    )


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
