"""What one full decoding tells about each audio file, remembered until the file changes."""

import hashlib
import io
import os
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from sedstudy.data.audio import Unreadable, mono_blocks, open_audio
from sedstudy.data.limits import MAX_RECORDING_HOURS
from sedstudy.data.sketching import Outline, Ripple, Sketch
from sedstudy.errors import InputError
from sedstudy.files import cache_root, digest_of, write_atomically
from sedstudy.metrics.events import SECOND
from sedstudy.progress import Progress

VERSION = 2
FILES_PER_SAVE = 5000


class Probe(NamedTuple):
    digest: str
    """Of the file's bytes."""
    duration: int
    sample_rate: int
    outline: Sketch
    ripple: Sketch


def probe_files(
    folder: Path, paths: Sequence[Path], progress: Progress
) -> dict[Path, Probe | Unreadable]:
    memo = cache_root() / "probes" / f"{digest_of([VERSION, str(folder.resolve())])}.npz"
    known = _load(memo)
    stamps = {path: stamp_of(path) for path in paths}
    unknown = [path for path in stamps if stamps[path] not in known]
    problems: dict[Path, Unreadable] = {}
    if unknown:
        names = set(map(str, paths))
        current = set(stamps.values())
        known = {
            stamp: probe
            for stamp, probe in known.items()
            if stamp in current or stamp.rpartition(" ")[0] not in names
        }
        pool = ThreadPoolExecutor(joblib.cpu_count())
        try:
            with progress.task(f"Reading audio in {folder.name}", len(unknown)) as advance:
                for done, (path, probe) in enumerate(
                    zip(unknown, pool.map(_try_probe, unknown), strict=True), start=1
                ):
                    if isinstance(probe, Probe):
                        known[stamps[path]] = probe
                    else:
                        problems[path] = probe
                    if done % FILES_PER_SAVE == 0 or done == len(unknown):
                        _save(memo, known)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return {path: problems.get(path) or known[stamp] for path, stamp in stamps.items()}


def probe_file(path: Path) -> Probe:
    with open_audio(path) as file:
        rate = file.samplerate
        longest = MAX_RECORDING_HOURS * 3600 * rate
        # A header that does not know the length gives the largest number it can hold.
        if longest < file.frames < 2**62:
            raise InputError(
                f"{path}: longer than the limit of {MAX_RECORDING_HOURS} hours. Cut it into parts."
            )
        samples, outline, ripple = 0, Outline(rate), Ripple(rate)
        for block in mono_blocks(file, path):
            samples += len(block)
            outline.add(block)
            ripple.add(block)
    with path.open("rb") as raw:
        digest = hashlib.file_digest(raw, "sha256").hexdigest()[:24]
    return Probe(digest, round(samples * SECOND / rate), rate, outline.sketch(), ripple.sketch())


def _try_probe(path: Path) -> Probe | Unreadable:
    try:
        return probe_file(path)
    except Unreadable as problem:
        return problem


def stamp_of(path: Path) -> str:
    """The change time is in it because tools can set the modification time back."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{path} {status.st_ino}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"


def _load(memo: Path) -> dict[str, Probe]:
    try:
        with np.load(memo) as stored:
            columns = [stored[name].tolist() for name in Probe._fields[:-2]]
            return dict(
                zip(
                    stored["stamp"].tolist(),
                    map(Probe, *columns, stored["outline"], stored["ripple"]),
                    strict=True,
                )
            )
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
        return {}


def _save(memo: Path, known: dict[str, Probe]) -> None:
    content = io.BytesIO()
    columns = {name: [getattr(probe, name) for probe in known.values()] for name in Probe._fields}
    np.savez(content, allow_pickle=False, stamp=list(known), **columns)
    memo.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(memo, content.getvalue())
