"""Clips that share a stretch of one recording, and clips that only seem to."""

import numpy as np
import pytest
import soxr
from recordings import HEADER, RATE, named, noise
from studies import Quiet

from sedstudy.data.loading import load_dataset


def leaks_in(folder):
    folder.audio("train/other.wav", noise(99))
    folder.two_parts()
    return len(named(folder.check(), "leak"))


@pytest.mark.parametrize(("suffix", "rate"), [("wav", RATE), ("flac", 22050), ("mp3", 44100)])
@pytest.mark.parametrize("start", [1, 12_345, 63_999])
def test_windows_that_overlap_by_two_seconds_or_more(folder, suffix, rate, start):
    recording = noise(0, 18)
    folder.audio("train/first.wav", recording[: 10 * RATE])
    folder.audio(
        f"validation/second.{suffix}", soxr.resample(recording[start:], RATE, rate) / 2, rate
    )
    assert leaks_in(folder) == 1


def test_an_excerpt_from_the_middle_of_a_long_recording(folder):
    recording = noise(0, 200)
    folder.audio("train/long.wav", recording)
    folder.audio("validation/excerpt.wav", recording[1_200_003:][: 3 * RATE])
    assert leaks_in(folder) == 1


def test_a_stretch_that_is_spliced_into_another_recording(folder):
    folder.audio("train/a.wav", noise(0, 8))
    montage = np.concatenate([noise(1, 3), noise(0, 8)[20_001:][:18_000], noise(2, 3)])
    folder.audio("validation/montage.wav", montage)
    assert leaks_in(folder) == 1


@pytest.mark.parametrize("decibels", [6, 20, 40])
def test_mixtures_that_share_a_sound_over_different_backgrounds(folder, decibels):
    for seed, name in enumerate(("train/a.wav", "validation/b.wav")):
        mixture = noise(seed, 8) / 10 ** (decibels / 20)
        mixture[(2 + seed) * RATE :][: 3 * RATE] += 4 * noise(7, 3)
        folder.audio(name, mixture)
    assert leaks_in(folder) == 0


def test_mixtures_that_share_a_background_under_different_sounds(folder):
    for seed, name in enumerate(("train/a.wav", "validation/b.wav")):
        mixture = noise(7, 10)
        mixture[(1 + 6 * seed) * RATE :][:RATE] += 3 * noise(seed, 1)
        folder.audio(name, mixture)
    assert leaks_in(folder) == 0


@pytest.mark.parametrize("kind", ["offset", "hum"])
def test_a_shared_offset_or_hum_is_no_leak(folder, kind):
    time = np.arange(4 * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * 50 * harmonic * time) / harmonic for harmonic in range(1, 12)) / 6
    for seed in range(60):
        part = "validation" if seed < 20 else "train"
        folder.audio(f"{part}/{seed}.wav", noise(seed) / 30 + (0.3 if kind == "offset" else hum))
    assert leaks_in(folder) == 0


def split(folder, request):
    source = folder.listed("train")
    folder.text("dataset.yaml", f"train: {{strong: {source}}}", f"split: {request}")
    return load_dataset(folder.path, Quiet()).parts


def recordings_in(clips):
    return {clip.name.partition("_")[0] for clip in clips}


def test_a_split_keeps_overlapping_windows_together(folder):
    for seed in range(6):
        recording = noise(seed, 16)
        for start in (0, 4, 8):
            folder.audio(f"train/rec{seed}_{start}.wav", recording[start * RATE :][: 8 * RATE])
    parts = split(folder, "{validation: 0.33}")
    assert (len(parts["strong"]), len(parts["validation"])) == (12, 6)
    assert recordings_in(parts["strong"]).isdisjoint(recordings_in(parts["validation"]))


def test_silent_files_are_split_like_any_others(folder):
    for index in range(50):
        folder.audio(f"train/{index}.wav", noise(index, 1) * (index < 15))
    parts = split(folder, "{validation: 0.2, test: 0.2}")
    assert [len(parts[role]) for role in ("strong", "validation", "test")] == [30, 10, 10]


@pytest.mark.parametrize("group", ["{pattern: '^(site\\d)_'}", "site"])
def test_groups_from_a_pattern_or_from_a_column_of_label_files(folder, group):
    for index in range(16):
        name = f"site{index % 4}_{index}"
        folder.audio(f"audio/{name}.wav", noise(index, 1))
        folder.text(f"labels/{name}.tsv", f"{HEADER}\tsite", f"{name}.wav\t0\t1\towl\t{index % 4}")
    source = "train: {strong: {audio: audio, labels: labels}}"
    folder.text("dataset.yaml", source, f"split: {{validation: 0.25, group: {group}}}")
    assert folder.check()["parts"]["validation"]["clips"] == 4
    assert len(recordings_in(load_dataset(folder.path, Quiet()).parts["validation"])) == 1
    folder.text("dataset.yaml", source, "split: {validation: 0.25, group: {pattern: farm}}")
    assert "the pattern 'farm', which site0_0.wav lacks" in folder.check(refused=True)
