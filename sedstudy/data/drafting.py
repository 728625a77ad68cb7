"""Drafts a dataset file from a folder of recordings and whatever labels lie with them."""

import json
import os
from pathlib import Path

from sedstudy.data.audio_files import AudioFolder, files_under
from sedstudy.data.dataset import NOBODY
from sedstudy.data.label_formats import LABEL_SUFFIXES
from sedstudy.data.source import Source
from sedstudy.data.sources import Listing, read_listing
from sedstudy.errors import InputError, count, some_of
from sedstudy.files import check_writable, write_atomically

FOLDS_UNDER_RECORDINGS = 100
FEWEST_RECORDINGS = 3
MAX_TABLES_TRIED = 20


def draft_dataset(audio: Path, labels: Path | None, out: Path) -> Path:
    """Writes a commented dataset file, and returns its path.

    Raises:
        InputError: If the file exists, or there are no recordings or no labels with times.
    """
    if out.is_dir():
        out = out / "dataset.yaml"
    if os.path.lexists(out):
        raise InputError(f"{out} exists. Choose another --out, or remove it.")
    if not audio.is_dir() or not AudioFolder(audio).files:
        raise InputError(f"{audio} is no folder of recordings.")
    if labels is not None and not labels.exists():
        raise InputError(f"{labels}: no such file or folder.")
    listing = _read(audio, labels) if labels else _find_labels(audio)
    if len(listing.files) < FEWEST_RECORDINGS:
        raise InputError(
            f"{listing.file} labels {count(len(listing.files), 'recording')} of {audio}, and "
            f"training, validation and test need {FEWEST_RECORDINGS}. Cut long ones into parts."
        )
    check_writable(out)
    write_atomically(out, "\n".join([*_source_lines(listing, out), *_split_lines(listing)]) + "\n")
    return out


def _read(audio: Path, labels: Path) -> Listing:
    # This role takes labels both with and without annotators.
    return read_listing(Source("validation", audio, labels), None)


def _find_labels(audio: Path) -> Listing:
    """Looks at the files among the recordings, and at the tables and folders beside them."""
    audio = audio.absolute()
    beside = [path for path in sorted(audio.parent.iterdir()) if path != audio]
    tables = [path for path in beside if path.suffix.lower() in LABEL_SUFFIXES]
    folders = [path for path in beside if path.is_dir() and _is_named_for_labels(path)]
    within = [audio] if files_under(audio, LABEL_SUFFIXES) else []
    found = []
    for candidate in [*within, *folders, *tables[:MAX_TABLES_TRIED]]:
        try:
            listing = _read(audio, candidate)
            if listing.files:
                found.append(listing)
        except InputError:
            continue
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(
            f"No labels with times were found in or beside {audio}. Name them after it."
        )
    names = some_of([listing.file for listing in found])
    raise InputError(f"Several files label these recordings: {names}. Name one after {audio}.")


def _is_named_for_labels(folder: Path) -> bool:
    return folder.name.lower().startswith(("label", "annot", "meta", "selection"))


def _source_lines(listing: Listing, out: Path) -> list[str]:
    def written(path: Path) -> str:
        # A link keeps its own name, so that the file still works when the project moves.
        named = path.absolute().parent.resolve() / path.absolute().name
        return json.dumps(os.path.relpath(named, out.resolve().parent), ensure_ascii=False)

    labels = listing.labels
    assert listing.source.labels is not None
    classes = sorted({label for clip in labels.clips.values() for label in clip.labels})
    is_crowd = NOBODY not in labels.annotators and len(labels.annotators) > 1
    lines = [
        "# Paths are relative to this file. 'sedstudy check --data' says what it makes of them.",
        f"# The labels are: {some_of(list(map(json.dumps, classes)), 30)}.",
        "# To keep only some of them, add a line such as 'classes: [first, second]'.",
        "train:",
        f"  crowd:  # {len(labels.annotators)} annotators" if is_crowd else "  strong:",
        f"    audio: {written(listing.source.audio)}",
        f"    labels: {written(listing.source.labels)}",
    ]
    unnamed = len(listing.audio.files) - len(listing.files)
    if unnamed and not labels.names_empty_clips:
        lines += [
            f"    # The labels say nothing of {count(unnamed, 'recording')}. Keep one of these:",
            "    # heard: all     # they were listened to, and have no events",
            "    # heard: listed  # nobody listened to them, so leave them out",
        ]
    return lines


def _split_lines(listing: Listing) -> list[str]:
    recordings = len(listing.files)
    lines = ["split:", "  test: 0.2"]
    if recordings < FOLDS_UNDER_RECORDINGS:
        folds = 4 if recordings >= 10 else 2
        lines.append(
            f"  folds: {folds}  # with {recordings} recordings, each should be validated on"
        )
    else:
        lines.append("  validation: 0.2")
    return [
        *lines,
        "  # If recordings share a site, a day or an animal, keep each such group in one part:",
        "  # group: {pattern: '^([^_/]+)'}",
    ]
