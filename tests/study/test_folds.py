"""Confirmation that rotates over folds."""

import pytest
from recordings import noise
from studies import Quiet, launch_here, plan_for, write_space

from sedstudy import api
from sedstudy.data.loading import load_dataset
from sedstudy.errors import InputError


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


def test_a_finalist_keeps_its_studys_test_recordings_out_when_the_data_has_grown(folder, tmp_path):
    first = write(folder, "{validation: 0.2, test: 0.3}")
    study = launch_here(write_space(tmp_path), folder.path, tmp_path / "study")
    finalist = study.folder.report / "finalists/trial-0000.yaml"
    assert plan_for(finalist, None).dataset.parts == first.parts

    grown = write(folder, "{validation: 0.2, test: 0.3}", clips=18)
    assert names(grown.parts["test"]) != names(first.parts["test"])
    kept = plan_for(finalist, None).dataset.parts
    assert names(kept["test"]) == names(first.parts["test"])
    assert len(kept["strong"]) + len(kept["validation"]) == 18 - len(kept["test"])


def test_renamed_groups_are_refused_since_their_draws_would_not_be_paired(folder, tmp_path):
    def name_sites(prefix):
        rows = [f"{index}.wav\t0\t1\towl\t{prefix}{index // 2}" for index in range(12)]
        folder.text("labels.tsv", "filename\tonset\toffset\tevent_label\tsite", *rows)

    for index in range(12):
        folder.audio(f"train/{index}.wav", noise(index))
    sources = "train: {strong: {audio: train, labels: labels.tsv}}"
    folder.text("dataset.yaml", sources, "split: {validation: 0.4, group: site}")
    name_sites("s")
    launch_here(write_space(tmp_path), folder.path, tmp_path / "study", report=False)
    name_sites("site")
    with pytest.raises(InputError, match="groups have other names"):
        launch_here(write_space(tmp_path), folder.path, tmp_path / "study", report=False)
