"""The commands that help to begin: a dataset file, and a space file to edit."""

import itertools
from pathlib import Path

from sedstudy.config.space_file import find_space, shipped_spaces


def init(
    audio: str | Path, labels: str | Path | None = None, out: str | Path = "dataset.yaml"
) -> Path:
    """Drafts a dataset file for a folder of recordings, and returns its path.

    Without `labels`, they are looked for in and beside the folder.
    """
    from sedstudy.data.drafting import draft_dataset

    labels = None if labels is None else Path(labels).expanduser()
    return draft_dataset(Path(audio).expanduser(), labels, Path(out).expanduser())


def spaces() -> dict[str, str]:
    """Gives each shipped space's name, with the comment that it starts with."""
    described = {}
    for name, path in shipped_spaces().items():
        lines = path.read_text("utf-8").splitlines()
        comment = itertools.takewhile(lambda line: line.startswith("#"), lines)
        described[name] = " ".join(line.lstrip("# ") for line in comment)
    return described


def space_text(name: str) -> str:
    """Gives a space file's text, to be saved and edited."""
    return find_space(name).read_text("utf-8")
