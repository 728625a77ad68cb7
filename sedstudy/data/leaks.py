"""Finds clips that share a stretch of one recording, whatever their names, formats or offsets."""

import io
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import joblib
import numpy as np

from sedstudy.cache import cache_root
from sedstudy.data import same_audio
from sedstudy.data.audio import read_stretch
from sedstudy.data.dataset import Clip, majority
from sedstudy.data.probing import Probe
from sedstudy.files import digest_of, write_atomically
from sedstudy.metrics.events import SECOND, Ints

VERSION = 1
LAG_TOLERANCE = 12
"""In milliseconds, between hashes that count as having one lag."""
MIN_VOTES = 2
"""Landmarks whose hashes match at one lag."""
MAX_CANDIDATES = 6
"""For each clip. Mixtures that share a source would otherwise all be compared."""
SHARED_SOURCE_VOTES = 8
MIN_SHARED_EVENT = 0.5
"""In seconds. Annotators place an event's ends less exactly than that."""
SAME_GAIN_TOLERANCE = 0.06
MIN_OVERLAP = 1.5
"""In seconds, unless that is more than nearly all of the shorter clip."""
NEARLY_ALL = 0.9
COMPARED_SECONDS = 60


class _Candidate(NamedTuple):
    first: int
    second: int
    lag: float
    """In seconds: the time in the first clip at which the second begins."""
    match_time: float
    """A time in the first clip at which they match."""
    votes: int

    @property
    def pair(self) -> tuple[int, int]:
        return self.first, self.second


def sharing_pairs(
    clips: Sequence[Clip], sides: Sequence[int], probes: Mapping[str, Probe]
) -> list[tuple[int, int]]:
    """Finds the pairs of clips on different sides that share audio. Silence is shared by none.

    Args:
        clips: All clips to look among.
        sides: A number for each clip. Clips with the same number are not compared.
        probes: By digest.

    Returns:
        Pairs of indexes into `clips`, the lower first.
    """
    key = digest_of([VERSION, [clip.fingerprint for clip in clips], list(sides)])
    memo = cache_root() / "probes" / f"{key}.npz"
    try:
        with np.load(memo) as stored:
            return [(first, second) for first, second in stored["pairs"].tolist()]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        pairs = sorted({*_equal_files(clips, sides), *_overlapping(clips, sides, probes)})
    content = io.BytesIO()
    np.savez(content, pairs=np.array(pairs, dtype=np.int64).reshape(-1, 2))
    memo.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(memo, content.getvalue())
    return pairs


def _equal_files(clips: Sequence[Clip], sides: Sequence[int]) -> list[tuple[int, int]]:
    """Pairs each copy of a file with the first copy on each other side."""
    firsts: dict[str, dict[int, int]] = {}
    for index, clip in enumerate(clips):
        by_side = firsts.setdefault(clip.digest, {})
        # Under `split` every clip is a side of its own, and a few links join any number of copies.
        if not clip.is_silent and len(by_side) <= MAX_CANDIDATES:
            by_side.setdefault(sides[index], index)
    return [
        (min(index, other), max(index, other))
        for index, clip in enumerate(clips)
        for side, other in firsts[clip.digest].items()
        if side != sides[index]
    ]


def _overlapping(
    clips: Sequence[Clip], sides: Sequence[int], probes: Mapping[str, Probe]
) -> list[tuple[int, int]]:
    from sedstudy.data.landmarks import matching_hashes

    landmarks = [probes[clip.digest].landmarks for clip in clips]
    candidates = [
        candidate
        for candidate in _lags(matching_hashes(landmarks, np.array(sides)))
        if clips[candidate.first].digest != clips[candidate.second].digest
        and _overlaps_enough(clips, candidate)
    ]
    candidates = _likeliest(clips, candidates)
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        likenesses = list(pool.map(lambda candidate: _compare(clips, candidate), candidates))
    compared = list(zip(candidates, likenesses, strict=True))
    same_pairs = {one.pair for one, likeness in compared if likeness.is_same}

    # A clip that matches another well, and is not the same audio, is a mixture of shared sources.
    source_gains: dict[int, list[float | None]] = {}
    for one, likeness in compared:
        if one.votes >= SHARED_SOURCE_VOTES and one.pair not in same_pairs:
            for index in one.pair:
                source_gains.setdefault(index, []).append(likeness.gain)
    pairs = []
    for one, likeness in compared:
        gains = [*source_gains.get(one.first, ()), *source_gains.get(one.second, ())]
        if likeness.is_same and (not gains or _is_more_than_a_source(clips, one, likeness, gains)):
            pairs.append(one.pair)
    return pairs


def _is_level(gain: float | None) -> bool:
    return gain is not None and abs(gain - 1) < SAME_GAIN_TOLERANCE


def _is_more_than_a_source(
    clips: Sequence[Clip],
    candidate: _Candidate,
    likeness: same_audio.Likeness,
    source_gains: Sequence[float | None],
) -> bool:
    """Two mixtures agree too where they overlap in nothing but a background that they share.

    They are one recording if one holds the other, if they agree in a labelled event, or if they
    have one level. Where sources always have that level, labels know better, if there are any.
    """
    start, end = _overlap(clips, candidate)
    shorter = min(clips[index].duration for index in candidate.pair) / SECOND
    if end - start > NEARLY_ALL * shorter:
        return True
    measured = [gain for gain in source_gains if gain is not None]
    level_is_usual = 2 * sum(map(_is_level, measured)) > len(measured)
    are_labelled = all(clips[index].annotations for index in candidate.pair)
    if _is_level(likeness.gain) and not (level_is_usual and are_labelled):
        return True
    for index, shift in ((candidate.first, 0), (candidate.second, candidate.lag)):
        for event in majority(list(clips[index].annotations.values())):
            onset = max(event.onset / SECOND + shift, start)
            if min(event.offset / SECOND + shift, end) - onset > MIN_SHARED_EVENT:
                return True
    return False


def _lags(matches: Ints) -> list[_Candidate]:
    """Finds every lag at which several landmarks of two clips match. A loop gives more than one."""
    if not len(matches):
        return []
    first, second, first_times, second_times = matches.T
    lags = first_times - second_times
    order = np.lexsort((first_times, lags, second, first))
    first, second, first_times, lags = np.stack([first, second, first_times, lags])[:, order]

    same_pair = (np.diff(first) == 0) & (np.diff(second) == 0)
    continues = np.append(False, same_pair & (np.diff(lags) <= LAG_TOLERANCE))
    # One landmark makes several hashes, and has one vote.
    is_new_landmark = ~continues | np.append(True, np.diff(first_times) != 0)
    starts = np.flatnonzero(~continues)
    votes = np.add.reduceat(is_new_landmark.astype(np.int64), starts)
    middles = (starts + np.append(starts[1:], len(lags))) // 2

    enough = votes >= MIN_VOTES
    rows = middles[enough]
    columns = first[rows], second[rows], lags[rows] / 1000, first_times[rows] / 1000, votes[enough]
    return list(map(_Candidate, *(column.tolist() for column in columns)))


def _overlap(clips: Sequence[Clip], candidate: _Candidate) -> tuple[float, float]:
    """From when to when both clips have audio, in seconds of the first."""
    first_end = clips[candidate.first].duration / SECOND
    second_end = candidate.lag + clips[candidate.second].duration / SECOND
    return max(candidate.lag, 0), min(first_end, second_end)


def _overlaps_enough(clips: Sequence[Clip], candidate: _Candidate) -> bool:
    start, end = _overlap(clips, candidate)
    shorter = min(clips[candidate.first].duration, clips[candidate.second].duration) / SECOND
    return end - start >= min(MIN_OVERLAP, NEARLY_ALL * shorter)


def _likeliest(clips: Sequence[Clip], candidates: list[_Candidate]) -> list[_Candidate]:
    """Keeps the candidates that are among the few with the densest votes for either clip."""

    def seconds_per_vote(candidate: _Candidate) -> float:
        start, end = _overlap(clips, candidate)
        return min(end - start, COMPARED_SECONDS) / candidate.votes

    seen: Counter[int] = Counter()
    kept = []
    for candidate in sorted(candidates, key=seconds_per_vote):
        if min(seen[candidate.first], seen[candidate.second]) < MAX_CANDIDATES:
            kept.append(candidate)
        seen.update(candidate.pair)
    return kept


def _compare(clips: Sequence[Clip], candidate: _Candidate) -> same_audio.Likeness:
    start, end = _overlap(clips, candidate)
    start = max(start, min(candidate.match_time - COMPARED_SECONDS / 2, end - COMPARED_SECONDS))
    length = round(min(end - start, COMPARED_SECONDS) * same_audio.RATE)
    stretches = []
    for index, seconds in ((candidate.first, start), (candidate.second, start - candidate.lag)):
        begin = round(seconds * same_audio.RATE)
        stretches.append(read_stretch(clips[index].path, same_audio.RATE, begin, begin + length))
    return same_audio.compare_stretches(*stretches)
