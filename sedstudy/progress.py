"""How long-running work tells the user what it is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SECONDS_BETWEEN_LINES = 15


class Progress:
    """Reports progress as plain lines on standard error. Subclass it to show it another way."""

    def note(self, text: str) -> None:
        """Shows one message."""
        print(text, file=sys.stderr, flush=True)

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Surrounds a piece of work of known size, and reports how far it has come.

        Args:
            label: What the work is called.
            total: How many units of work there are.

        Yields:
            A function to call with the number of units done since its last call.
        """
        done = 0
        last_line = time.monotonic()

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
