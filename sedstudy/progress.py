"""How long-running work tells the user what it is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SECONDS_BETWEEN_LINES = 15


class Progress:
    """Plain lines on standard error. Subclass it to show them another way."""

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with each amount of work done."""
        done, last_line = 0, time.monotonic()

        def advance(amount: int) -> None:
            nonlocal done, last_line
            done += amount
            if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                self.note(f"{label}: {done:,} of {total:,}")

        self.note(f"{label}: {total:,} to do")
        yield advance

    @contextmanager
    def study(self, read_status: Callable[[], dict[str, Any]]) -> Iterator[None]:
        """Surrounds a running study, for displays that show its status live."""
        yield
