"""review: walk through what needs a decision, one key each."""

import io
import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from ragsnap.base.console import say, show, wants_colour
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.text import listed, printable, quoted
from ragsnap.commands import baseline_update
from ragsnap.commands.diff import conclusive
from ragsnap.commands.flags import add_base_flag
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.render.account import headline_of
from ragsnap.render.terminal import headline
from ragsnap.suite.cases.accept_files import write_line
from ragsnap.suite.cases.decisions import SUITE, Decision, is_placeholder
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.review import Outside, Review
from ragsnap.tools.labels.review_screen import HELP, Screen, closing_text, screen_of

add_flags = add_base_flag
_WIDEST = 110
_UNFINISHED_ESCAPE = re.compile(rb"\x1b(?:O|\[[0-9;]*)?")


def run(suite: Suite, args: Namespace) -> int:
    keyboard, colour = _Keyboard(), wants_colour()

    def read() -> tuple[Verdict, Verdict]:
        with baseline_update.writing(suite):
            own = conclusive(suite, verdict_of(suite))
            return own, verdict_of(suite, args.base) if args.base else own

    def accept(own: Verdict, shown: Verdict, reason: str, case_ids: Sequence[str]) -> None:
        with baseline_update.writing(suite):
            if SUITE in case_ids:  # The baseline could take that in only with all else, which nobody has decided on.
                write_line(suite, Decision(SUITE, shown.due[SUITE], reason))
            else:
                baseline_update.accept(suite, own, reason, case_ids, shown if args.base else None)

    def verdict_line() -> str:
        word, text = headline_of(review.verdict)
        return headline(word, printable(text), colour)

    review = Review(suite, Outside(read, accept, keyboard.reason))
    while (waiting := review.waiting) or review.steps:
        screen = screen_of(review, waiting[0]) if waiting else Screen([], {"u": "undo", "q": "quit"})
        width = min(shutil.get_terminal_size().columns, _WIDEST) - 1
        left = f"{len(waiting):,} to decide" if waiting else "That was the last"
        show(f"\n{f'-- {left} '.ljust(width, '-')}\n{verdict_line()}\n\n{screen.text(width, colour)}")
        key = _valid_key(keyboard, screen)
        if key == "q":
            break
        try:
            say(_undo(review) if key == "u" else _answer(review, waiting[0], key))
        except InputError as error:
            say(str(error))
    show(f"\n{verdict_line()}")
    say(closing_text(review))
    return PASSED


def _valid_key(keyboard: "_Keyboard", screen: Screen) -> str:
    while True:
        key = keyboard.key()
        if key == "?":
            say(HELP)
        elif key in screen.answers:
            return key
        elif key:
            say(f"{quoted(key, 40)} does nothing here. The keys are {listed(list(screen.keys), 20)}.")


def _undo(review: Review) -> str:
    undone = review.undo()
    return f"Took back the answer for {undone}." if undone else "There is nothing to undo."


def _answer(review: Review, change: Change, key: str) -> str:
    """Carries it out, and says what was done."""
    changes = review.group_of(change) if key.isupper() else [change]
    if key.isdigit():
        doc = review.to_grade[change.case_id]
        review.grade(change, int(key))
        return f"Graded {doc} {key} for {change.case_id}."
    if key in "aAnN":
        names = listed([each.case_id for each in changes])
        return f"Accepted {names}." if review.accept(changes, with_reason=key in "nN") else "Nothing was accepted."
    if key in "fF":
        return f"Took the fix for {listed(review.fix(changes))}."
    if key == "d":
        review.drop(change)
        return f"Dropped {change.case_id}."
    review.skip(change)
    return f"Skipped {change.case_id}."


class _Keyboard:
    """At a terminal a key needs no Enter. Any other input has one answer a line, and its end is `q`."""

    def __init__(self) -> None:
        self._has_ended = sys.stdin is None
        self._is_terminal = not self._has_ended and sys.stdin.isatty() and sys.platform != "win32"
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")

    def key(self) -> str:
        if self._has_ended:
            return "q"
        answer = _pressed_key() if self._is_terminal else self._line()
        return "q" if self._has_ended else answer

    def reason(self, eased: Sequence[str]) -> str:
        if eased:
            say(f"That cannot be accepted for {listed(eased, 3)} without a reason.")
        say("Say why, for the reviewer. Enter alone leaves it undecided.")
        reason = self._line("Reason: ")
        if reason == "q":
            self._has_ended = True
        # One character is a key that was meant for the next case.
        elif len(reason) > 1 and not is_placeholder(reason):
            return printable(reason)
        elif reason:
            say(f"{quoted(reason, 40)} is no reason. Say why in your own words.")
        return ""

    def _line(self, prompt: str = "") -> str:
        try:
            if self._is_terminal:
                with suppress(ImportError):
                    import readline  # noqa: F401  With it, the up arrow brings back an earlier reason.
            return input(prompt if self._is_terminal else "").lstrip("\ufeff").strip()
        except EOFError:
            self._has_ended = True
            return ""


def _pressed_key() -> str:
    import select
    import termios
    import tty

    terminal = sys.stdin.fileno()
    before = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal, termios.TCSADRAIN)
        pressed = os.read(terminal, 1)
        # The up arrow sends an escape, a bracket and an A, which must not be taken for a key.
        while _UNFINISHED_ESCAPE.fullmatch(pressed) and select.select([terminal], [], [], 0.05)[0]:
            pressed += os.read(terminal, 1) or b"~"
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)
    if pressed in (b"", b"\x04"):
        return "q"
    return pressed.decode() if b" " < pressed < b"\x7f" else ""
