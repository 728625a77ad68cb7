"""Decoding audio files. FFmpeg, through PyAV, reads every format."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from sedstudy.errors import InputError
from sedstudy.metrics.events import SECOND

BLOCK_VALUES = 1 << 20
CUT_TOLERANCE_SECONDS = 0.1
CANCELLED_SHARE = 0.1
"""Channels cancel if their mean has under this share of the power that unrelated ones leave."""
FAR_OUTSIDE_FULL_SCALE = 8

_OPTIONS = {
    # FFmpeg would otherwise follow a playlist, whatever its suffix, to other files and hosts.
    "format_whitelist": "wav,w64,flac,aiff,au,caf,ogg,mp3,mov,aac,asf,wv,amr,matroska",
    "protocol_whitelist": "file",
    # A WAV's first packets are searched for other codecs, which takes longer than decoding it.
    "max_probe_packets": "1",
    "max_size": "16384",
}

Samples = NDArray[np.float32]


class Unreadable(InputError):
    """One audio file cannot be used. The others may be."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}.")
        self.reason = reason


class AudioFacts(NamedTuple):
    """What one pass through a file tells."""

    duration: int
    sample_rate: int
    is_silent: bool
    is_cut: bool
    """Whether it is shorter than its header says."""
    channels_cancel: bool
    is_too_loud: bool

    @property
    def faults(self) -> list[str]:
        """The kinds of `AUDIO_FAULTS` that it has."""
        flags = (self.is_cut, self.channels_cancel, self.is_too_loud)
        return [kind for kind, found in zip(AUDIO_FAULTS, flags, strict=True) if found]


AUDIO_FAULTS = {
    "cut_short": "shorter than the header says, and used at the real length",
    "channels_cancel": "with channels that cancel, so their mean is nearly silent",
    "too_loud": "with samples far outside full scale, which is -1 to 1",
}


class Mixer:
    """Turns a recording's blocks into mono, and keeps what they show of its faults."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.samples = 0
        self.peak = 0.0
        self._mean_power = 0.0
        self._unrelated_power = 0.0

    def mix(self, block: Samples) -> Samples:
        """Gives the mean of the channels of a (sample, channel) block."""
        channels = block.shape[1]
        # Unlike Python's, numpy's `max` keeps a NaN.
        self.peak = float(np.max([self.peak, block.max(), -block.min()]))
        self.samples += len(block)
        if channels == 1:
            return block[:, 0]
        mean = np.einsum("sc,c->s", block, np.full(channels, 1 / channels, dtype=np.float32))
        self._mean_power += float(np.einsum("s,s->", mean, mean))
        self._unrelated_power += float(np.einsum("sc,sc->", block, block)) / channels**2
        return mean

    def facts(self, is_cut: bool = False) -> AudioFacts:
        """Describes what has been mixed."""
        return AudioFacts(
            duration=round(self.samples * SECOND / self.rate),
            sample_rate=self.rate,
            is_silent=self.peak == 0,
            is_cut=is_cut,
            channels_cancel=self._mean_power < CANCELLED_SHARE * self._unrelated_power,
            is_too_loud=self.peak > FAR_OUTSIDE_FULL_SCALE,
        )


class Decoder:
    """An open audio file. Read its `mono_blocks` once, and then ask for its `facts`."""

    def __init__(self, path: Path, container: Any) -> None:
        if not container.streams.audio or not container.streams.audio[0].rate:
            raise Unreadable(path, "holds no audio")
        self.path = path
        self._container = container
        self._stream = container.streams.audio[0]
        self.rate: int = self._stream.rate
        self._mixer = Mixer(self.rate)
        self._ended_in_error = False

    @property
    def header_seconds(self) -> float:
        """The length that the header gives, or 0 if it gives none."""
        stream = self._stream
        name = self._container.format.name
        # Without an index, which also tells the encoder's delay, the length is only a guess.
        is_guess = name in ("mp3", "aac") and not stream.start_time
        return 0.0 if is_guess or not stream.duration else float(stream.duration * stream.time_base)

    def mono_blocks(self) -> Iterator[Samples]:
        """Yields the mean of the channels, in blocks.

        Raises:
            Unreadable: If the file holds no audio, or is damaged before its end.
        """
        waiting = av.AudioFifo()
        for frame in self._frames():
            frame.pts = None
            waiting.write(frame)
            if waiting.samples * frame.layout.nb_channels >= BLOCK_VALUES:
                yield self._mix(waiting.read())
        if waiting.samples:
            yield self._mix(waiting.read())
        if not self._mixer.samples:
            raise Unreadable(self.path, "holds no audio")

    def _frames(self) -> Iterator[Any]:
        started = False
        for packet in self._container.demux(self._stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                # Tags and a torn last packet are harmless. A hole would shift all later times.
                self._ended_in_error = started
                continue
            if frames and self._ended_in_error:
                raise Unreadable(self.path, "is damaged before its end")
            started = started or bool(frames)
            yield from frames

    def _mix(self, frame: Any) -> Samples:
        mean = self._mixer.mix(_floats_of(frame))
        if not np.isfinite(self._mixer.peak):
            raise Unreadable(self.path, "holds samples that are not finite")
        return mean

    def facts(self) -> AudioFacts:
        """Describes what has been read."""
        seconds = self._mixer.samples / self.rate
        is_cut = self.header_seconds > seconds + CUT_TOLERANCE_SECONDS
        return self._mixer.facts(is_cut or _promises_more_bytes(self.path))


def _floats_of(frame: Any) -> Samples:
    """(sample, channel), with full scale at 1.

    FFmpeg's own converter starts threads for each file, which last until a garbage collection.
    """
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(-1, frame.layout.nb_channels)
    floats: Samples = values.astype(np.float32, order="C")
    if values.dtype.kind != "f":
        floats /= 2 ** (frame.format.bits - 1)
    return floats - 1 if values.dtype.kind == "u" else floats


def _promises_more_bytes(path: Path) -> bool:
    """FFmpeg corrects the length of a WAV that was cut, so only its first bytes still tell."""
    with path.open("rb") as file:
        start = file.read(8)
        missing = int.from_bytes(start[4:], "little") - os.fstat(file.fileno()).st_size
    # A writer that cannot seek back gives about the largest size that fits.
    is_unknown = start[7:] in (b"\x7f", b"\x80", b"\xff")
    return start.startswith(b"RIFF") and missing > 64 and not is_unknown


@contextmanager
def open_audio(path: Path) -> Iterator[Decoder]:
    """Opens an audio file of any format.

    Raises:
        Unreadable: If it is missing or cannot be decoded.
    """
    address = f"file:{path.absolute()}"
    try:
        with av.open(address, options=_OPTIONS, metadata_errors="ignore") as container:
            yield Decoder(path, container)
    except InputError:
        raise
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", error) if os.path.exists(path) else "no such file"
        raise Unreadable(path, f"cannot be decoded ({reason})") from None


def resampled(blocks: Iterable[Samples], from_rate: int, to_rate: int) -> Iterator[Samples]:
    """Changes the rate of a stream of mono blocks."""
    if from_rate == to_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(from_rate, to_rate, 1)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.zeros(0, dtype=np.float32), last=True)


def resampled_blocks(path: Path, rate: int) -> Iterator[Samples]:
    """Yields a file's mono samples at a rate, in blocks."""
    with open_audio(path) as decoder:
        yield from resampled(decoder.mono_blocks(), decoder.rate, rate)


def read_stretch(path: Path, rate: int, start: int, stop: int) -> Samples:
    """Reads the samples from `start` up to `stop` at a rate, or as many of them as there are."""
    kept = []
    position = 0
    for block in resampled_blocks(path, rate):
        kept.append(block[max(start - position, 0) : stop - position].copy())
        position += len(block)
        if position >= stop:
            break
    return np.concatenate(kept)


def facts_of(path: Path) -> AudioFacts:
    """Decodes a whole file, to learn its real length and its faults."""
    with open_audio(path) as decoder:
        for _ in decoder.mono_blocks():
            pass
        return decoder.facts()
