"""The errors that reach a user as a message instead of a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """A file, key or value that the user can correct. The command exits 2."""


class Unfinished(RuntimeError):
    """The work stopped early, and what was done is kept. The command exits 1."""


class Interrupted(Unfinished):
    """A signal stopped the work. The command exits 130."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    matches = difflib.get_close_matches(word, list(known), n=1)
    return matches[0] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The way out of an unknown name: the likely one, or else some of those that exist."""
    names = list(known)
    match = nearest(word, names)
    return f"Did you mean '{match}'?" if match else f"Known: {some_of(names, 12)}."


def some_of(names: Sequence[str], limit: int = 5) -> str:
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
