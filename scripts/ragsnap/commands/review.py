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
from ragsnap.commands.baseline_update import update
from ragsnap.commands.diff import add_base_flag, fresh
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.gate.weakening import Weakening
from ragsnap.suite.baseline.reviewed import absence_notice
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.review import Item, Outside, Review
from ragsnap.tools.labels.review_screen import HELP, Screen, closing_text, note_request, screen_of, verdict_line

add_flags = add_base_flag
_WIDEST = 110
_UNFINISHED_ESCAPE = re.compile(rb"\x1b(?:O|\[[0-9;]*)?")


def run(suite: Suite, args: Namespace) -> int:
    keyboard, colour = _Keyboard(), wants_colour()

    def read_diff() -> Diff:
        diff = fresh(diff_of(suite, args.base, finishing_merge=True))
        if diff.baseline is None:
            raise InputError(absence_notice(suite))
        return diff

    def accept(note: str, case_ids: Sequence[str]) -> None:
        update(suite, note, case_ids, args.base)

    review = Review(suite, Outside(read_diff, accept, keyboard.note))
    while review.waiting or review.can_undo:
        item = next(iter(review.waiting), None)
        screen = screen_of(review, item) if item else Screen([], {"u": "undo", "q": "quit"}, "")
        width = min(shutil.get_terminal_size().columns, _WIDEST) - 1
        left = f"{len(review.waiting):,} to decide" if item else "That was the last"
        show(f"\n{f'-- {left} '.ljust(width, '-')}\n{verdict_line(review.diff, colour)}\n")
        show("\n\n".join(filter(None, (screen.text(width, colour), screen.key_line(colour)))))
        key = _valid_key(keyboard, screen)
        if key == "q":
            break
        try:
            say(_answer(review, item, screen, key))
        except InputError as error:
            say(str(error))
    show(f"\n{verdict_line(review.diff, colour)}")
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


def _answer(review: Review, item: Item | None, screen: Screen, key: str) -> str:
    """Carries it out, and says what was done."""
    if key == "u" or item is None:
        undone = review.undo()
        return f"Took back the answer for {undone}." if undone else "There is nothing to undo."
    items = review.group_of(item) if key.isupper() else [item]
    if key.isdigit():
        review.grade(item, screen.to_grade, int(key))
        return f"Graded {screen.to_grade} {key} for {item.case_id}."
    if key in ("a", "A", "n", "N"):
        names = listed([each.case_id for each in items])
        return f"Accepted {names}." if review.accept(items, with_note=key in "nN") else "Nothing was accepted."
    if key in ("f", "F"):
        return f"Took the fix for {listed(review.fix(items))}."
    if key == "d":
        review.drop(item)
        return f"Dropped {item.case_id}."
    review.skip(item)
    return f"Skipped {item.case_id}."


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

    def note(self, weakenings: Sequence[Weakening]) -> str:
        say(note_request(weakenings))
        note = self._line("Note: ")
        if note == "q":
            self._has_ended = True
        # One character is a key that was meant for the next case.
        return printable(note) if len(note) > 1 else ""

    def _line(self, prompt: str = "") -> str:
        try:
            if self._is_terminal:
                with suppress(ImportError):
                    import readline  # noqa: F401  With it, the up arrow brings back an earlier note.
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
