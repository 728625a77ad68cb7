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
    """The known name that is spelt most like `word`, or None if none is close."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return matches[0] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to follow an unknown name. It offers the likely one, or lists some that exist."""
    names = list(known)
    match = nearest(word, names)
    return f"Did you mean '{match}'?" if match else f"Known: {some_of(names, 12)}."


def some_of(names: Sequence[str], limit: int = 5) -> str:
    """Lists up to `limit` names for a message, as in "a, b and 3 more"."""
    shown = ", ".join(names[:limit])
    if len(names) <= limit:
        return shown
    return f"{shown} and {len(names) - limit:,} more"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, as in "1 clip" or "1,200 clips". Give `plural` if it is irregular."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def brief(value: object) -> str:
    """Shows a user's value in a message, cut short if it is long."""
    text = "empty" if value is None else repr(value)
    return text if len(text) <= 80 else text[:77] + "..."
