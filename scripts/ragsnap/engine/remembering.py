"""A cache for functions that are called for every word of a corpus, where lru_cache is over twice as slow."""

from collections.abc import Callable, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


def remembered(function: Callable[[Key], Value], most: int) -> Callable[[Key], Value]:
    """Once it holds `most` results it starts afresh, and the common words are soon back."""

    class Results(dict[Key, Value]):
        def __missing__(self, key: Key) -> Value:
            if len(self) >= most:
                self.clear()
            self[key] = result = function(key)
            return result

    return Results().__getitem__
