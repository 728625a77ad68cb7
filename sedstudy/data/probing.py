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
import scipy
from numpy.typing import NDArray

from sedstudy.data.audio import Samples, Unreadable, mono_blocks, open_audio
from sedstudy.data.limits import MAX_RECORDING_HOURS
from sedstudy.errors import InputError
from sedstudy.files import cache_root, digest_of, write_atomically
from sedstudy.metrics.events import SECOND
from sedstudy.progress import Progress

VERSION = 1
FILES_PER_SAVE = 5000
SKETCH_SLICES = 48
SKETCH_BANDS_HZ = (100, 250, 500, 800, 1200, 1700, 2400, 3400)
SKETCH_FRAME_SECONDS = 0.04
SKETCH_RANGE_DECIBELS = 50
SKETCH_SIZE = SKETCH_SLICES * (len(SKETCH_BANDS_HZ) - 1)


class Probe(NamedTuple):
    digest: str
    """Of the file's bytes."""
    duration: int
    sample_rate: int
    sketch: NDArray[np.float16]
    """A coarse spectrogram of unit length that survives resampling, re-encoding and gain. Zeros for silence."""


def probe_files(folder: Path, paths: Sequence[Path], progress: Progress) -> dict[Path, Probe | Unreadable]:
    memo = cache_root() / "probes" / f"{digest_of([VERSION, str(folder.resolve())])}.npz"
    known = _load(memo)
    stamps = {path: stamp_of(path) for path in paths}
    unknown = [path for path in stamps if stamps[path] not in known]
    problems: dict[Path, Unreadable] = {}
    if unknown:
        names = set(map(str, paths))
        current = set(stamps.values())
        known = {
            stamp: probe for stamp, probe in known.items() if stamp in current or stamp.rpartition(" ")[0] not in names
        }
        pool = ThreadPoolExecutor(joblib.cpu_count())
        try:
            with progress.task(f"Reading audio in {folder.name}", len(unknown)) as advance:
                for done, (path, probe) in enumerate(zip(unknown, pool.map(_try_probe, unknown), strict=True), start=1):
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
            raise InputError(f"{path}: longer than the limit of {MAX_RECORDING_HOURS} hours. Cut it into parts.")
        frame = max(round(SKETCH_FRAME_SECONDS * rate), 2)
        samples, energies, rest = 0, [], np.zeros(0, dtype=np.float32)
        for block in mono_blocks(file, path):
            samples += len(block)
            rest = np.concatenate([rest, block])
            whole = len(rest) // frame * frame
            energies.append(_band_energies(rest[:whole].reshape(-1, frame), rate))
            rest = rest[whole:]
    with path.open("rb") as raw:
        digest = hashlib.file_digest(raw, "sha256").hexdigest()[:24]
    return Probe(digest, round(samples * SECOND / rate), rate, _sketch(np.concatenate(energies)))


def _try_probe(path: Path) -> Probe | Unreadable:
    try:
        return probe_file(path)
    except Unreadable as problem:
        return problem


def _band_energies(frames: Samples, rate: int) -> NDArray[np.float64]:
    spectrum = scipy.fft.rfft(frames * np.hanning(frames.shape[1]).astype(np.float32))
    edges = np.minimum(np.rint(np.array(SKETCH_BANDS_HZ) * frames.shape[1] / rate).astype(int), spectrum.shape[1] - 1)
    power = np.abs(spectrum[:, : edges[-1] + 1]).astype(np.float64) ** 2
    return np.add.reduceat(power, edges, axis=1)[:, :-1]


def _sketch(energies: NDArray[np.float64]) -> NDArray[np.float16]:
    if len(energies) < 2 or not energies.any():
        return np.zeros(SKETCH_SIZE, dtype=np.float16)
    running = np.vstack([np.zeros(energies.shape[1]), energies.cumsum(0)])
    cuts = np.linspace(0, len(energies), SKETCH_SLICES + 1)
    slices = np.diff([np.interp(cuts, np.arange(len(running)), band) for band in running.T])
    levels = np.log(np.maximum(slices, slices.max() * 10 ** (-SKETCH_RANGE_DECIBELS / 10)))
    levels -= levels.mean(1, keepdims=True)
    return (levels / (np.linalg.norm(levels) + 1e-3)).ravel().astype(np.float16)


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
            columns = [stored[name].tolist() for name in Probe._fields[:-1]]
            return dict(zip(stored["stamp"].tolist(), map(Probe, *columns, stored["sketch"]), strict=True))
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
        return {}


def _save(memo: Path, known: dict[str, Probe]) -> None:
    content = io.BytesIO()
    columns = {name: [getattr(probe, name) for probe in known.values()] for name in Probe._fields}
    np.savez(content, allow_pickle=False, stamp=list(known), **columns)
    memo.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(memo, content.getvalue())
