"""Each shipped space, shrunk to a tiny network but with its own axes."""

import hashlib
import itertools

import pytest
from recordings import HEADER, noise
from studies import TINY, Quiet, launch_here, plan_for, read_study, train

from sedstudy import api
from sedstudy.config.space_file import shipped_spaces
from sedstudy.store.run_folder import RunFolder

SPACES = list(shipped_spaces())


def test_the_spaces_that_ship():
    assert {
        "demo.yaml",
        "quick.yaml",
        "dcase_full.yaml",
        "balancing_paper.yaml",
        "crowd_paper.yaml",
        "dcase_modern.yaml",
    } <= set(SPACES)


@pytest.mark.parametrize("name", SPACES)
def test_every_searched_option_changes_what_is_trained_or_scored(
    name, corpus, tmp_path, tiny_encoder
):
    searched = {axis.name: axis for axis in read_study(name, ())[1].axes}
    shrunk = TINY | {
        "train.epochs": 1,
        "train.steps_per_epoch": 6,
        "model.frequency_pools": [2],
        "train.precision": "fp32",
    }
    overrides = {key: value for key, value in shrunk.items() if key not in searched}
    overrides |= {"eval.psds_classes": [], "eval.ranking_classes": []}
    if "embeddings.source" in searched:
        overrides["embeddings.source"] = {"values": ["none", tiny_encoder]}
    plan = plan_for(name, corpus, overrides)
    space, data, outcomes = plan.space, plan.trial_data(Quiet()), {}
    assert not space.dropped

    def outcome(chosen):
        settings, identity = space.point(chosen).settings, space.point(chosen).identity
        if identity not in outcomes:
            train(settings, data, tmp_path / identity)
            outcomes[identity] = hashlib.sha256(
                RunFolder(tmp_path / identity).validation_output().scores.values.tobytes()
            ).digest()
        return outcomes[identity]

    for axis in space.axes:
        around = next(
            probe
            for probe in [space.baseline.chosen, *space.probes()[1:]]
            if axis.name in space.point(probe).acting
        )
        assert len({outcome(around | {axis.name: value}) for value in axis.examples}) == len(
            axis.examples
        ), axis.name


@pytest.mark.parametrize("name", ["balancing_paper.yaml", "balancing_quick.yaml"])
def test_the_balancing_grid_has_sixteen_cells_and_its_baseline_is_one(name, corpus):
    space = plan_for(name, corpus).space
    assert (
        len(space.cells())
        == len({point.identity for point in (*space.cells(), space.baseline)})
        == 16
    )


def test_dcase_full_starts_from_the_published_recipe(corpus):
    space = plan_for("dcase_full.yaml", corpus).space
    assert space.baseline.settings == space.catalogue.complete({})


def test_dcase2024_completes_on_placeholders_in_its_layout(folder, tmp_path):
    def part(audio, table, names, rows):
        for name in names:
            folder.audio(f"root/audio/{audio}/{name}", noise(next(seeds), 2))
        if table:
            folder.text(f"root/metadata/{table}", *rows)

    seeds = itertools.count()
    desed = {
        "train/synthetic21_train/soundscapes": None,
        "train/strong_label_real": "train/audioset_strong.tsv",
        "validation/synthetic21_validation/soundscapes": None,
        "validation/validation": None,
    }
    names = ["a.wav", "b.wav"]
    for audio, table in desed.items():
        part(
            audio, table or f"{audio}.tsv", names, [HEADER, "a.wav\t0\t1\tDog", "b.wav\t1\t2\tCat"]
        )
    part(
        "train/weak",
        "train/weak.tsv",
        names,
        ["filename\tevent_labels", "a.wav\tDog", "b.wav\tCat"],
    )
    part("train/unlabel_in_domain", None, names, [])
    for name in ("maestro_real_train", "maestro_real_validation"):
        chunks = [
            f"{name}_{take}-00000{start}-00100{start}.wav" for take in (0, 1) for start in (0, 1)
        ]
        marks = ("0\t1\tcar\t0.9", "1\t2\tcar\t0.2", "1\t2\tpeople talking\t0.6")
        rows = [f"{chunk}\t{mark}" for chunk in chunks for mark in marks]
        part(name, f"{name}.tsv", chunks, [f"{HEADER}\tconfidence", *rows])

    short = {"train.epochs": 1, "train.steps_per_epoch": 1, "budget.trials": 2, "ablate": None}
    short["confirm"] = {"top": 1, "seeds": 2}
    study = launch_here("dcase2024.yaml", folder.path / "root", tmp_path / "study", short)
    assert list(study.comparisons.objective) == ["psds1", "mpauc"]
    per_class = study.result(0)["per_class"]
    assert (set(per_class["psds1"]), set(per_class["mpauc"])) == (
        {"Cat", "Dog"},
        {"car", "people talking"},
    )
    assert [study.data.parts[role].clips for role in ("strong", "validation", "test")] == [6, 4, 6]
    assert api.test(study.folder.path, progress=Quiet())["comparisons"]
