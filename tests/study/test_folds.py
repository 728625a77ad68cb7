"""Confirmation that rotates over folds."""

import pytest
from recordings import noise
from studies import Quiet, launch_here, write_space

from sedstudy import api
from sedstudy.data.loading import load_dataset


def write(folder, split, clips=15):
    for index in range(clips):
        folder.audio(f"train/{index}.wav", noise(index))
    folder.audio("extra/copy.wav", noise(3))
    sources = f"{{strong: {folder.listed('train')}, unlabeled: {{audio: extra}}}}"
    folder.text("dataset.yaml", f"train: {sources}", f"split: {split}")
    return load_dataset(folder.path, Quiet())


def names(clips):
    return {clip.name for clip in clips}


def test_every_recording_outside_the_test_split_is_validated_on_once(folder):
    dataset = write(folder, "{folds: 4, test: 0.2}")
    folds = [dataset.parts, *dataset.other_folds]
    rest = {f"{index}.wav" for index in range(15)} - names(dataset.parts["test"])
    assert sorted(clip.name for fold in folds for clip in fold["validation"]) == sorted(rest)
    for fold in folds:
        assert names(fold["strong"]) == rest - names(fold["validation"])
        assert bool(fold["unlabeled"]) == ("3.wav" in names(fold["strong"]))


def test_a_written_share_is_obeyed_and_check_proposes_folds(folder):
    assert len(write(folder, "{validation: 0.2}").parts["validation"]) == 3
    power = api.check("quick.yaml", folder.path, progress=Quiet())["power"]
    assert power["recordings"] == 3 and power["rare_classes"] == {"owl": 3}
    assert "folds: 5" in " ".join(power["notes"])
    assert len(write(folder, "{validation: 0.4, folds: 4}").parts["validation"]) == 6
    wider = api.check("quick.yaml", folder.path, progress=Quiet())["power"]
    assert wider["recordings"] == 15
    assert wider["smallest_difference"] < power["smallest_difference"] / 2


def test_each_confirmation_run_is_scored_on_its_own_fold(folder, tmp_path):
    write(folder, "{folds: 3, test: 0.2}")
    axes = {"optimizer.lr": {"values": [0.01, 0.02]}, "train.epochs": 1}
    space = write_space(tmp_path, axes, sampler={"type": "grid"}, confirm={"top": 1, "seeds": 2})
    study = launch_here(space, folder.path, tmp_path / "study")
    resampled = [str(study.scores_of(run).resamples.recordings) for run in study.fresh_runs(0)]
    assert resampled == ["4"] * 3 and set(study.comparisons.recordings) == {12}

    path = api.export(study.folder.path, 1, tmp_path / "all.safetensors", seeds="all")
    model = api.load_model(path)
    assert (len(model.description.members), model.description.validation) == (3, {})
    tested = api.test(study.folder.path, progress=Quiet())
    assert [one["recordings"] for one in tested["comparisons"]] == pytest.approx([3, 3])
