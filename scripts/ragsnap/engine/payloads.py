"""Whether a payload recorded again has changed, and how."""

import math
from collections import Counter
from collections.abc import Container
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.text import counted, listed
from ragsnap.suite.recording.blocks import BlockReader

# Above the noise of float32 arithmetic, and below one step of a reciprocal rank near the top.
_SCORE_NOISE = 2e-5


def same_but_for_noise(old: Any, new: Any, ignored: Container[str] = (), noise: float = _SCORE_NOISE) -> bool:
    """`ignored` names keys whose values differ at every call, such as a request id."""
    if old == new and repr(old) == repr(new):  # Most are unchanged. To Python alone, true equals 1.
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        kept = (key for key in old if key not in ignored)
        return old.keys() == new.keys() and all(same_but_for_noise(old[key], new[key], ignored, noise) for key in kept)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(
            same_but_for_noise(*pair, ignored, noise) for pair in zip(old, new, strict=True)
        )
    if {type(old), type(new)} in ({float}, {float, int}):
        return noise == math.inf or math.isclose(old, new, rel_tol=noise / 10, abs_tol=noise)
    return type(old) is type(new) and bool(old == new)


def same_but_for_scores(old: Any, new: Any, ignored: Container[str] = ()) -> bool:
    """Whatever a service calls its scores, they are its fractional numbers."""
    return same_but_for_noise(old, new, ignored, math.inf)


def describe_change(old: dict[str, Any], new: dict[str, Any], reader: BlockReader) -> str:
    parts = [
        f"{key} {old.get(key) or 'none'} -> {new.get(key) or 'none'}"
        for key in ("searchMode", "kbScope")
        if (old.get(key) or "") != (new.get(key) or "")
    ]
    parts += ["query reworded"] if old["query"] != new["query"] else []
    # Across modes every score differs, which says nothing.
    ignored = ("score", "scoreLabel") if old["searchMode"] != new["searchMode"] else ()
    if not same_but_for_noise(old["lookupResult"], new["lookupResult"]):
        try:
            before, after = (_keyed(each["lookupResult"], reader) for each in (old, new))
            parts += _block_changes(before, after, ignored)
        except InputError:
            parts.append("the result has another shape")
    if not parts and old.get("trace") == new.get("trace"):
        return "recorded again"
    return "; ".join(parts) or "the trace changed"


def _keyed(result: Any, reader: BlockReader) -> dict[str, Any]:
    """The blocks by evidenceKey, or by document where they have none."""
    keyed, uses = {}, Counter[str]()
    for doc, block in zip(reader.read(result).doc_ids, reader.raw_blocks(result), strict=True):
        key = str(block.get("evidenceKey") or doc) if isinstance(block, dict) else doc
        uses[key] += 1
        keyed[key if uses[key] == 1 else f"{key} ({uses[key]})"] = block
    return keyed


def _block_changes(old: dict[str, Any], new: dict[str, Any], ignored: tuple[str, ...]) -> list[str]:
    from deepdiff import DeepDiff

    entered, left = [key for key in new if key not in old], [key for key in old if key not in new]
    shared = [key for key in old if key in new]
    parts = [f"{verb} {listed(keys, 2)}" for verb, keys in (("gained", entered), ("lost", left)) if keys]
    parts += ["order changed"] if shared != [key for key in new if key in old] else []
    before, after = ({key: blocks[key] for key in shared} for blocks in (old, new))
    difference = DeepDiff(before, after, view="tree", math_epsilon=_SCORE_NOISE, threshold_to_diff_deeper=0)
    edited: dict[str, set[str]] = {}
    for change in (change for changes in difference.values() for change in changes):
        key, *path = change.path(output_format="list")
        edited.setdefault(str(path[0]) if path else "value", set()).add(key)
    for field in sorted(edited.keys() - set(ignored)):
        keys = edited[field]
        parts.append(f"{field} changed in {min(keys) if len(keys) == 1 else counted(len(keys), 'block')}")
    return parts if parts or ignored else ["fields beside the blocks changed"]
