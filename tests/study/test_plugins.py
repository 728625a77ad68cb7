import random
from dataclasses import dataclass, make_dataclass

import pytest
import torch
from studies import launch_here, plan_for, write_space

from sedstudy import api
from sedstudy.errors import InputError
from sedstudy.models.augmentations import Augmentation
from sedstudy.models.crowd import CrowdLayer
from sedstudy.models.losses import Loss
from sedstudy.models.pooling import Mean, Pooling
from sedstudy.scoring.postprocessing import PostProcessor


class WrongShape(Pooling):
    def forward(self, probabilities, weights):
        return probabilities.mean(2)


class ReadsPadding(Pooling):
    def forward(self, probabilities, weights):
        return probabilities.mean(1)


class Detached(Mean):
    def forward(self, probabilities, weights):
        return super().forward(probabilities, weights).detach()


class HiddenState(Mean):
    calls = 0

    def forward(self, probabilities, weights):
        self.calls += 1
        return super().forward(probabilities, weights) / self.calls


class LogOfZero(Loss):
    def forward(self, probabilities, targets, weights):
        return -(weights * targets * probabilities.log()).mean()


class Logits(CrowdLayer):
    def forward(self, logits, annotators):
        return logits


class OwnChance(Augmentation):
    def forward(self, batch, _):
        return type(batch)(**vars(batch) | {"decibels": batch.decibels + random.random()})


class AcrossClips(PostProcessor):
    def process(self, scores, tags, choice):
        return scores / scores.mean()


class Raises(Pooling):
    def forward(self, probabilities, weights):
        return torch.no_such_function()


@pytest.mark.parametrize(
    ("key", "part", "reason"),
    [
        ("pooling.type", WrongShape, "shaped"),
        ("pooling.type", ReadsPadding, "padding"),
        ("pooling.type", Detached, "no gradient"),
        ("pooling.type", HiddenState, "cannot be resumed"),
        ("pooling.type", Raises, "raised AttributeError"),
        ("loss.weak.type", LogOfZero, "not finite"),
        ("crowd.type", Logits, "between 0 and 1"),
        ("augment.custom.type", OwnChance, "cannot be resumed"),
        ("post.type", AcrossClips, "one clip changes another"),
    ],
)
def test_a_broken_contract_is_named(key, part, reason):
    with pytest.raises(InputError, match=f"{part.__name__}' breaks its contract: .*{reason}"):
        api.check_plugin(key, f"{__name__}:{part.__name__}")


def test_a_launch_refuses_it_before_any_trial(command, corpus, tmp_path):
    space = write_space(
        tmp_path,
        {"pooling.type": {"values": ["mean", f"{__name__}:ReadsPadding"]}},
        budget={"trials": 2},
    )
    code, _, err = command(
        "launch", "--space", space, "--data", corpus, "--out", tmp_path / "study"
    )
    assert code == 2 and "ReadsPadding" in err and not (tmp_path / "study").exists()


class Scales(Mean):
    @dataclass
    class Options:
        scales: tuple[int, ...] = (1, 2)


def test_a_plug_ins_defaults_are_part_of_the_study(corpus, tmp_path, monkeypatch):
    space = write_space(tmp_path, {"pooling.type": f"{__name__}:Scales"})
    study = launch_here(space, corpus, tmp_path / "study", report=False)
    assert study.settings(0) == plan_for(space, corpus).space.baseline.settings
    monkeypatch.setattr(
        Scales, "Options", make_dataclass("Options", [("scales", tuple[int, ...], (3,))])
    )
    with pytest.raises(InputError, match=r"pooling.scales of .* was \[1, 2\] and is now \[3\]"):
        launch_here(space, corpus, tmp_path / "study", report=False)
