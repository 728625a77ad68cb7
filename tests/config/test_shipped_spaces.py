"""Each shipped space, shrunk to a tiny network but with its own axes."""

import hashlib

import pytest
from studies import TINY, Quiet, plan_for, read_study, train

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
