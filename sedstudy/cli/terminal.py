"""Prints what the commands have to say.

Results go to standard output. Progress goes to standard error: live on a terminal, and as plain
lines elsewhere.
"""

import json
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.live import Live

from sedstudy.cli import study_views
from sedstudy.cli.layout import printable
from sedstudy.errors import InputError
from sedstudy.progress import Progress

SECONDS_BETWEEN_REFRESHES = 2
MAX_SHARE_OF_TIME_READING = 0.02
UNWRAPPED_WIDTH = 200

ReadStatus = Callable[[], dict[str, Any]]


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    # No markup, so that a class named [bold] stays that.
    return Console(
        stderr=stderr,
        markup=False,
        highlight=False,
        emoji=False,
        width=None if stream.isatty() else UNWRAPPED_WIDTH,
    )


def show(renderable: RenderableType) -> None:
    """Prints a result on standard output, without spaces at the ends of its lines."""
    console = _console()
    with console.capture() as captured:
        console.print(renderable)
    text = re.sub(r" +$", "", captured.get(), flags=re.MULTILINE)
    print(text, end="", flush=True)


def print_result(result: Any, view: Callable[[Any], RenderableType], as_json: bool) -> None:
    """Prints a command's result as JSON, or as its view for a person."""
    if as_json:
        print(json.dumps(result, indent=1, allow_nan=False))
    else:
        show(view(result))


def note(text: str) -> None:
    """Prints a message on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


class _PlainProgress(Progress):
    def note(self, text: str) -> None:
        note(text)


class _LiveProgress(Progress):
    def __init__(self) -> None:
        self.console = _console(stderr=True)

    def note(self, text: str) -> None:
        self.console.print(printable(text), soft_wrap=True)

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
        )
        with bars.Progress(*columns, console=self.console, transient=True) as display:
            task = display.add_task(label, total=total)
            yield lambda amount: display.advance(task, amount)

    @contextmanager
    def study(self, read_status: ReadStatus) -> Iterator[None]:
        done = threading.Event()

        def refresh() -> None:
            pause = 0.0
            while not done.wait(pause):
                try:
                    status, pause = _timed_read(read_status)
                except (InputError, OSError):
                    # The launch itself reports what is wrong with its folder.
                    return
                live.update(study_views.live_status(status), refresh=True)

        with Live(console=self.console, auto_refresh=False, transient=True) as live:
            thread = threading.Thread(target=refresh, daemon=True)
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join()


def progress() -> Progress:
    """Chooses how to show progress: live if standard error is a terminal, or else as lines."""
    return _LiveProgress() if sys.stderr.isatty() else _PlainProgress()


def _timed_read(read_status: ReadStatus) -> tuple[dict[str, Any], float]:
    """The status, and how long to wait for the next, which is longer for a large study."""
    start = time.thread_time()
    status = read_status()
    spent = time.thread_time() - start
    return status, max(SECONDS_BETWEEN_REFRESHES, spent / MAX_SHARE_OF_TIME_READING)


def watch(read_status: ReadStatus, as_json: bool) -> None:
    """Shows a study's status until the study is no longer running.

    Args:
        read_status: Reads the status as it is now.
        as_json: Whether to print one JSON object per line instead of text.
    """
    status = read_status()
    pause = 0.0
    last_line = None
    display: AbstractContextManager[Live | None] = nullcontext()
    if sys.stdout.isatty() and not as_json:
        display = Live(console=_console(), auto_refresh=False, transient=True)
    with display as live:
        while status["state"] == "running":
            if live:
                live.update(study_views.live_status(status), refresh=True)
            else:
                line = json.dumps(status) if as_json else study_views.headline(status)
                if line != last_line:
                    print(line, flush=True)
                    last_line = line
            time.sleep(pause)
            status, pause = _timed_read(read_status)
    if as_json:
        print(json.dumps(status))
    else:
        show(study_views.status(status))
