"""Finding and decoding audio files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from sedstudy.data.labels import AUDIO_SUFFIXES, without_audio_suffix
from sedstudy.data.tables import tidy
from sedstudy.errors import InputError
from sedstudy.metrics.events import SECOND

BLOCK_VALUES = 1 << 20

Samples = NDArray[np.float32]


class Unreadable(InputError):
    """One audio file cannot be used. The others may be."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}.")
        self.reason = reason


def files_under(folder: Path, suffixes: Sequence[str] = AUDIO_SUFFIXES) -> dict[str, Path]:
    """By name relative to the folder, in order. Hidden files, such as macOS's `._a.wav`, are passed over."""
    found: dict[str, Path] = {}
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and os.path.realpath(f"{parent}/{name}") not in seen
        )
        base = Path(parent)
        prefix = "".join(f"{part}/" for part in base.relative_to(folder).parts)
        found |= {
            tidy(prefix + name): base / name
            for name in files
            if name[0] != "." and name.lower().endswith(tuple(suffixes))
        }
    return dict(sorted(found.items()))


class AudioFolder:
    """Finds a listed name as it stands, else with another suffix, else in another subfolder if that leaves one file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = files_under(folder)
        self._by_ending: dict[str, list[str]] = {}
        for name in self.files:
            parts = without_audio_suffix(name).split("/")
            for ending in {
                "/" + "/".join(parts),
                *("/".join(parts[start:]) for start in range(len(parts))),
            }:
                self._by_ending.setdefault(ending, []).append(name)

    def candidates(self, name: str) -> list[str]:
        if name in self.files:
            return [name]
        stem = without_audio_suffix(name)
        # The table's path may start above the folder, as `audio/street/a.wav` does for the folder `audio`.
        below = f"/{stem}".partition(f"/{tidy(self.folder.name)}/")[2]
        return next(filter(None, map(self._by_ending.get, (f"/{stem}", stem, f"/{below}"))), [])


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path) as file:
            yield file
    except soundfile.SoundFileError as error:
        reason = (
            getattr(error, "error_string", str(error)).rstrip(".")
            if os.path.exists(path)
            else "no such file"
        )
        raise Unreadable(path, f"cannot be decoded ({reason})") from None


def mono_blocks(file: soundfile.SoundFile, path: Path) -> Iterator[Samples]:
    """The mean of the channels. It reads until the audio ends, since an MP3's header only estimates that."""
    mixer = np.full(file.channels, 1 / file.channels, dtype=np.float32)
    empty = True
    while len(block := file.read(BLOCK_VALUES // file.channels, dtype="float32", always_2d=True)):
        if not np.isfinite(block).all():
            raise Unreadable(path, "holds samples that are not finite")
        empty = False
        yield block[:, 0] if file.channels == 1 else np.einsum("sc,c->s", block, mixer)
    if empty:
        raise Unreadable(path, "holds no audio")


def resampled_blocks(path: Path, rate: int) -> Iterator[Samples]:
    with open_audio(path) as file:
        if file.samplerate == rate:
            yield from mono_blocks(file, path)
            return
        stream = soxr.ResampleStream(file.samplerate, rate, 1)
        yield from map(stream.resample_chunk, mono_blocks(file, path))
        yield stream.resample_chunk(np.zeros(0, dtype=np.float32), last=True)


def duration_of(path: Path) -> int:
    with open_audio(path) as file:
        return round(sum(map(len, mono_blocks(file, path))) * SECOND / file.samplerate)
