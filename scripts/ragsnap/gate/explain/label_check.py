"""Where `query_key` was."""

from ragsnap.suite.cases.golden import query_key

__all__ = ["query_key"]
