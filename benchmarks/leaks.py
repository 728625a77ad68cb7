"""Plants overlaps in real audio, and counts how many the leak check finds and how many it invents.

    python benchmarks/leaks.py FOLDER [FOLDER ...] [--pairs 100] [--seed 0] [--gain 1]

Each folder holds independent recordings of at least 6 s. A recording is cut into two windows that
share 2 to 4 s, at any sample. The second is resampled, coded as MP3, or both.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sedstudy.data.audio import facts_of, read_stretch
from sedstudy.data.audio_files import files_under
from sedstudy.data.dataset import Clip
from sedstudy.data.leaks import sharing_pairs
from sedstudy.data.probing import probe_file

SILENCE = 2**-15
"""One step of 16 bits. An overlap below that holds nothing to leak."""
KINDS = {
    "exact": ("wav", None),
    "resampled": ("flac", 22_050),
    "mp3": ("mp3", None),
    "resampled mp3": ("mp3", 44_100),
}


def plant(path, kind, stem, random, gain):
    """Writes the two windows, unless the recording is too short or their overlap is silent."""
    rate = facts_of(path).sample_rate
    samples = read_stretch(path, rate, 0, 16 * rate)
    if len(samples) < 6 * rate:
        return None
    shared = int(random.uniform(2, 4) * rate)
    start = int(random.uniform(rate / 2, len(samples) - shared - rate / 2))
    if samples[start : start + shared].std() < SILENCE:
        return None
    suffix, other_rate = KINDS[kind]
    second = gain * samples[start:]
    if other_rate:
        second = soxr.resample(second, rate, other_rate)
    paths = Path(f"{stem}-first.wav"), Path(f"{stem}-second.{suffix}")
    soundfile.write(paths[0], samples[: start + shared], rate)
    soundfile.write(paths[1], second, other_rate or rate)
    return paths


def measure(folder, pairs, seed, gain, scratch):
    random = np.random.default_rng(seed)
    paths = []
    kinds = []
    for path in random.permutation(list(files_under(folder).values())):
        kind = list(KINDS)[len(kinds) % len(KINDS)]
        if len(kinds) < pairs and (
            planted := plant(path, kind, scratch / str(len(kinds)), random, gain)
        ):
            paths += planted
            kinds.append(kind)
    probes = [probe_file(path) for path in paths]
    clips = [
        Clip(path.name, path, probe.digest, *probe.facts[:2], {}, frozenset())
        for path, probe in zip(paths, probes, strict=True)
    ]
    found = set(sharing_pairs(clips, range(len(clips)), {one.digest: one for one in probes}))
    planted = {(2 * index, 2 * index + 1): kind for index, kind in enumerate(kinds)}
    hits = Counter(planted[pair] for pair in found & planted.keys())
    return {
        "planted": len(planted),
        "found_share": round(hits.total() / len(planted), 3),
        "by_kind": {kind: f"{hits[kind]} of {kinds.count(kind)}" for kind in KINDS},
        "other_pairs": len(found - planted.keys()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gain", type=float, default=1, help="of the second window")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SEDSTUDY_CACHE"] = scratch
            result = measure(folder, arguments.pairs, arguments.seed, arguments.gain, Path(scratch))
        print(json.dumps({"folder": str(folder)} | result), flush=True)
