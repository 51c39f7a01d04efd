"""The one place where an offline command loads a package: for a file that only that package can read."""

import importlib
from typing import Any

from ragsnap.suite.tables.source import Source


def load_package(module: str, package: str, file_kind: str, source: Source) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise source.error(
            "",
            f"this is {file_kind}, and reading it needs {package}, which is not installed here. Install it "
            f"(`pip install {package}`; in a checkout, any live target does that), or save the file as JSON.",
        ) from None
