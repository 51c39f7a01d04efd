"""Commands for messages, spelled so that they work as typed from where the user stands."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

# Our Makefiles set this to their own name.
_MAKEFILE = "RAGSNAP_MAKEFILE"
_FLAGS = {"WITH": "--set"}
_POSITIONAL = ("CASE", "QUERY")
_PLAIN_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-")


class _Invocation(NamedTuple):
    makefile: str = ""
    suite: str = ""


_current = _Invocation()


def set_invocation(suite: str) -> None:
    global _current
    _current = _Invocation(os.environ.get(_MAKEFILE, ""), "" if suite == "." else suite)


@contextmanager
def portable() -> Iterator[None]:
    """For reports, which are read on other machines and so name no absolute path."""
    global _current
    before = _current
    is_portable = not os.path.isabs(before.suite) and _PLAIN_CHARACTERS.issuperset(before.suite)
    _current = _Invocation("Makefile" if before.makefile else "", before.suite if is_portable else "")
    try:
        yield
    finally:
        _current = before


def command(verb: str, *flags: str, **variables: str | bool) -> str:
    """`variables` are Make's, as in command("diff", BASE="main"). `flags` are those that have no variable."""
    if _current.suite:
        variables["SUITE"] = _current.suite
    if _current.makefile and verb != "init":
        words = ["make"] if _current.makefile == "Makefile" else ["make", "-f", _word(_current.makefile)]
        words += [verb, *(f"{name}={1 if value is True else _word(str(value))}" for name, value in variables.items())]
        return " ".join([*words, f"ARGS={_word(' '.join(map(_word, flags)))}"] if flags else words)
    words = ["ragsnap", verb, *map(_word, flags)]
    if verb == "baseline-update" and "CASE" in variables:
        words += [f"--case={_word(case_id)}" for case_id in str(variables.pop("CASE")).split(" ")]
    return " ".join(words + [_as_flag(name, value) for name, value in variables.items()])


def suite_option(folder: str) -> str:
    """What to add to any command, for it to run on that suite."""
    return f"SUITE={_word(folder)}" if _current.makefile else _as_flag("SUITE", folder)


def install_command(extra: str) -> str | None:
    """Names the wheel, folder or git commit that ragsnap was installed from, where the installer recorded one."""
    import json
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("ragsnap").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    if "url" not in origin or origin.get("dir_info", {}).get("editable"):
        return None
    url = origin["url"]
    if checkout := origin.get("vcs_info"):
        url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return f"pip install {_word(f'ragsnap[{extra}] @ {url}')}"


def flag_for(variable: str) -> str:
    return _FLAGS.get(variable, "--" + variable.lower().replace("_", "-"))


def _as_flag(name: str, value: str | bool) -> str:
    flag = flag_for(name)
    if isinstance(value, bool):
        return flag
    if value.startswith("-"):
        return f"{flag}={_word(value)}"
    return _word(value) if name in _POSITIONAL else f"{flag} {_word(value)}"


def _word(text: str) -> str:
    is_placeholder = text[:1] == "<" and text[-1:] == ">" and text[1:-1].isalpha()
    if is_placeholder or (text and _PLAIN_CHARACTERS.issuperset(text)):
        return text
    return "'" + text.replace("'", "'\\''") + "'"
