"""Finds the blocks inside a lookup result, wherever the settings say they are."""

from sys import intern
from typing import Any, NamedTuple

from ragsnap.base import limits
from ragsnap.base.errors import InputError
from ragsnap.base.text import composed, listed, shorten
from ragsnap.suite.settings.declarations import LookupSettings

PATH_SETTINGS = ("lookup.blocks", "lookup.doc-id", "lookup.content")
MISSING: Any = object()


class Blocks(NamedTuple):
    """Two lists of one length, in recorded order. The ids have their accents composed, as labels have."""

    doc_ids: list[str]
    contents: list[str]

    @property
    def docs(self) -> list[str]:
        """A document counts once, at its first block."""
        return list(dict.fromkeys(self.doc_ids))


def lookup_result(blocks: list[Any]) -> dict[str, Any]:
    """The shape that the default paths read."""
    return {"found": bool(blocks), "blocks": blocks}


def follow(value: Any, path: str) -> Any:
    """The value at a dotted path, or MISSING. A number steps into a list."""
    return _walk(value, path)[0]


def _walk(value: Any, path: str) -> tuple[Any, Any]:
    """The value at the path, and the last container on the way to it."""
    holder = value
    while path:
        holder = value
        step, _, rest = path.partition(".")
        if type(value) is dict and path in value:  # A key may have dots of its own.
            return value[path], holder
        if type(value) is dict and step in value:
            value = value[step]
        elif type(value) is list and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING, holder
        path = rest
    return value, holder


def no_match(setting: str, path: str, value: Any, where: str) -> InputError:
    holder = _walk(value, path)[1]
    if type(holder) is dict:
        there = f"The keys there are: {listed(list(holder), 30) or 'none'}"
    else:
        there = "There is a list there" if type(holder) is list else f"The value there is {shorten(repr(holder), 60)}"
    return InputError(f'{setting} = "{path}" matches nothing in {where}. {there}. Set {setting} to the right path.')


class BlockReader:
    def __init__(self, paths: LookupSettings) -> None:
        self._blocks, self._doc_id, self._content = paths.blocks, paths.doc_id, paths.content

    def raw_blocks(self, result: Any) -> list[Any]:
        blocks, holder = _walk(result, self._blocks)
        if type(blocks) is list:
            if len(blocks) > limits.BLOCKS:
                raise InputError(f"the lookup result has more than the limit of {limits.BLOCKS:,} blocks. Lower top-k.")
            return blocks
        if blocks is MISSING or blocks is None:
            says_none = any(type(part) is dict and part.get("found") is False for part in (result, holder))
            if says_none:
                return []
            if blocks is MISSING and type(result) is list and holder is result:
                raise InputError(
                    f'lookup.blocks = "{self._blocks}" matches nothing in the lookup result, which is a list. '
                    'If that is the list of blocks, set lookup.blocks = "".'
                )
            if blocks is MISSING:
                raise no_match("lookup.blocks", self._blocks, result, "the lookup result")
        there = f"an object with the keys {listed(list(blocks), 30)}" if type(blocks) is dict else repr(blocks)
        raise InputError(
            f'lookup.blocks = "{self._blocks}" must lead to a list, or the lookup must say `found: false`, '
            f"but it leads to {shorten('null' if blocks is None else there, 300)}. Set lookup.blocks to the right path."
        )

    def read(self, result: Any) -> Blocks:
        raw = self.raw_blocks(result)
        id_key, content_key = self._doc_id, self._content
        try:
            # The usual shape is flat keys that hold text, and join and intern accept nothing else.
            # Many cases get the same passage, which is then kept once.
            blocks = Blocks([block[id_key] for block in raw], [intern(block[content_key]) for block in raw])
            if "".join(blocks.doc_ids).isascii() and all(blocks.doc_ids):
                return blocks
        except (KeyError, TypeError):
            pass
        numbered = list(enumerate(raw, 1))
        return Blocks([self.id_of(*entry) for entry in numbered], [self._content_of(*entry) for entry in numbered])

    def id_of(self, number: int, block: Any) -> str:
        value = follow(block, self._doc_id)
        if value is MISSING and type(block) in (str, int):
            raise InputError(
                f"block {number} is {shorten(repr(block), 60)}, and not an object with an id and a text. "
                'If the lookup gives only document ids, set lookup.doc-id = "" and lookup.content = "".'
            )
        if value is MISSING:
            raise no_match("lookup.doc-id", self._doc_id, block, f"block {number}")
        if type(value) is int or (type(value) is float and value.is_integer()):
            return str(int(value))
        if type(value) is not str or not value:
            raise _wrong_kind("lookup.doc-id", number, "text or a whole number", value)
        return composed(value)

    def _content_of(self, number: int, block: Any) -> str:
        # An empty path says that the blocks have no text.
        value = follow(block, self._content) if self._content else ""
        if value is MISSING:
            raise no_match("lookup.content", self._content, block, f"block {number}")
        if type(value) is list and all(type(part) is str for part in value):
            return "\n".join(value)
        if value is not None and type(value) is not str:
            raise _wrong_kind("lookup.content", number, "text", value)
        return value or ""


def _wrong_kind(setting: str, number: int, wanted: str, value: Any) -> InputError:
    return InputError(
        f"{setting} must lead to {wanted}, but in block {number} it is {shorten(repr(value), 60)}. "
        f"Set {setting} to the right path."
    )
