"""init: write the example suite and a Makefile into a folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.base.atomic import write_text
from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError, bullets
from ragsnap.base.files import shown
from ragsnap.base.schema import packaged
from ragsnap.suite.new_suite import mark_fixtures_as_generated
from ragsnap.suite.suite import REPORTS_IGNORED, SETTINGS_FILE, Suite

_EXAMPLE_FILES = (SETTINGS_FILE, "cases/**/*", "fixtures/*", "reports/baseline.*")
_TEMPLATES = Path(__file__).parent.parent / "make"


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", help="where to write (default: the current folder)")


def run(suite: Suite, args: Namespace) -> int:
    example = packaged("example")
    sources = [path for pattern in _EXAMPLE_FILES for path in sorted(example.glob(pattern)) if path.is_file()]
    texts = {suite.root / path.relative_to(example): path.read_text("utf-8") for path in sources}
    texts[suite.root / "Makefile"] = "\n".join((_TEMPLATES / n).read_text("utf-8") for n in ("flags.mk", "suite.mk"))
    texts[suite.reports / ".gitignore"] = REPORTS_IGNORED
    taken = [shown(path) for path, text in texts.items() if path.exists() and path.read_bytes() != text.encode()]
    if taken:
        raise InputError(
            f"init would overwrite these, so it wrote nothing:\n{bullets(taken, 10)}\n"
            "Name a new folder, as in `ragsnap init retrieval-tests`."
        )
    for path, text in texts.items():
        write_text(path, text, durable=False)
    mark_fixtures_as_generated(suite.root)
    say(f"Wrote the example suite and a Makefile to {suite.root.resolve()}. There, run `ragsnap loop`.")
    return PASSED
