"""What one full decoding tells about each audio file, remembered until the file changes."""

import io
import os
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from sedstudy.cache import cache_root
from sedstudy.data.audio import AudioFacts, Unreadable, open_audio, resampled
from sedstudy.data.limits import MAX_RECORDING_HOURS
from sedstudy.errors import InputError
from sedstudy.files import digest_of, file_digest, write_atomically
from sedstudy.metrics.events import HOUR, Ints
from sedstudy.progress import Progress

VERSION = 3
FILES_PER_SAVE = 5000


class Probe(NamedTuple):
    """All that the checks need of one file."""

    digest: str
    """Of the file's bytes."""
    facts: AudioFacts
    landmarks: Ints


def probe_files(
    folder: Path, paths: Sequence[Path], progress: Progress
) -> dict[Path, Probe | Unreadable]:
    """Probes the files of one folder that have changed since they were last probed.

    Raises:
        InputError: If one is longer than the limit.
    """
    memo = cache_root() / "probes" / f"{digest_of([VERSION, str(folder.resolve())])}.npz"
    known = _load(memo)
    stamps = {path: _stamp_of(path) for path in paths}
    unknown = [path for path in stamps if stamps[path] not in known]
    problems: dict[Path, Unreadable] = {}
    if unknown:
        changed = set(map(str, unknown))
        known = {stamp: known[stamp] for stamp in known if stamp.rpartition(" ")[0] not in changed}
        pool = ThreadPoolExecutor(joblib.cpu_count())
        try:
            with progress.task(f"Reading audio in {folder.name}", len(unknown)) as advance:
                for index, probe in enumerate(pool.map(_try_probe, unknown)):
                    if isinstance(probe, Probe):
                        known[stamps[unknown[index]]] = probe
                    else:
                        problems[unknown[index]] = probe
                    if (index + 1) % FILES_PER_SAVE == 0 or index + 1 == len(unknown):
                        _save(memo, known)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return {path: problems.get(path) or known[stamp] for path, stamp in stamps.items()}


def probe_file(path: Path) -> Probe:
    """Decodes one file.

    Raises:
        Unreadable: If that fails.
        InputError: If it is longer than the limit.
    """
    # Imported here, so that a check which remembers every file does not wait for numba.
    from sedstudy.data import landmarks

    too_long = InputError(
        f"{path}: longer than the limit of {MAX_RECORDING_HOURS} hours. Cut it into parts."
    )
    with open_audio(path) as decoder:
        if decoder.header_seconds > MAX_RECORDING_HOURS * 3600:
            raise too_long
        blocks = resampled(decoder.mono_blocks(), decoder.rate, landmarks.RATE)
        found = landmarks.find_landmarks(blocks)
        facts = decoder.facts()
    if facts.duration > MAX_RECORDING_HOURS * HOUR:
        raise too_long
    return Probe(file_digest(path), facts, found)


def _try_probe(path: Path) -> Probe | Unreadable:
    try:
        return probe_file(path)
    except Unreadable as problem:
        return problem


def _stamp_of(path: Path) -> str:
    """The change time is in it because tools can set the modification time back."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{path} {status.st_ino}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"


def _load(memo: Path) -> dict[str, Probe]:
    try:
        with np.load(memo) as stored:
            facts = map(AudioFacts, *(stored[name].tolist() for name in AudioFacts._fields))
            landmarks = np.split(stored["landmarks"], stored["landmark_counts"].cumsum()[:-1])
            probes = map(Probe, stored["digests"].tolist(), facts, landmarks)
            return dict(zip(stored["stamps"].tolist(), probes, strict=True))
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
        return {}


def _save(memo: Path, known: dict[str, Probe]) -> None:
    if not known:
        return
    probes = list(known.values())
    facts = {name: [getattr(probe.facts, name) for probe in probes] for name in AudioFacts._fields}
    content = io.BytesIO()
    np.savez(
        content,
        allow_pickle=False,
        stamps=list(known),
        digests=[probe.digest for probe in probes],
        landmarks=np.concatenate([probe.landmarks for probe in probes]),
        landmark_counts=[len(probe.landmarks) for probe in probes],
        **facts,
    )
    memo.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(memo, content.getvalue())
