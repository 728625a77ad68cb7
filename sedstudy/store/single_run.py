"""Reads and writes the description of a run that stands alone."""

import os
from pathlib import Path

from sedstudy.store import layout, migration
from sedstudy.store.json_files import Damaged, as_record, read_record, write_record
from sedstudy.store.manifest import SingleRun

_OWN_KEYS = {"format_version", "classes", "objectives", "data_fingerprint"}


def read_single_run(folder: Path) -> SingleRun | None:
    """Reads the description in today's format, or returns None if `train` wrote none here.

    Other programs use the file's name too, so only its content makes it ours.
    """
    path = folder / layout.SINGLE_RUN
    if not os.path.isfile(path):
        return None
    try:
        stored = read_record(path, dict)
    except Damaged:
        return None
    if not stored.keys() >= _OWN_KEYS:
        return None
    if migration.is_outdated(stored, path):
        stored = migration.migrate_single_run(folder, stored)
    return as_record(stored, SingleRun, path)


def save_single_run(folder: Path, run: SingleRun) -> None:
    """Writes the description."""
    write_record(folder / layout.SINGLE_RUN, run)
