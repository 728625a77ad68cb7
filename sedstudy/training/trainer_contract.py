"""The contract that a user's trainer must keep: it trains, predicts and resumes."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from sedstudy.data.dataset import TRAINING_ROLES
from sedstudy.errors import InputError
from sedstudy.options import Settings
from sedstudy.training.base import LabelledEvent, TrainerClip
from sedstudy.training.own_trainer import OwnTrainer

CLIPS_PER_ROLE = 4
TOLERANCE = 1e-3


def made_up_clips(classes: Sequence[str]) -> dict[str, list[TrainerClip]]:
    """Noise with one event each, for a check that has no dataset."""

    def noise(rate: int) -> list[np.ndarray]:
        return [np.random.default_rng(0).normal(0, 0.1, 4 * rate).astype(np.float32)]

    events = [LabelledEvent(1, 2, classes[0])]
    clip = TrainerClip("noise", None, 4, classes, noise, events, classes[:1], {"": events})
    return {role: [clip] * CLIPS_PER_ROLE for role in TRAINING_ROLES}


def check_trainer(
    settings: Settings, classes: Sequence[str], clips: Mapping[str, Sequence[TrainerClip]]
) -> None:
    """Trains two epochs on a few clips, once straight through and once with a resume between.

    Raises:
        InputError: If the class breaks the contract.
    """
    few = {role: own[:CLIPS_PER_ROLE] for role, own in clips.items()}
    labelled = next(own[0] for own in few.values() if own)
    probe = [dataclasses.replace(labelled, events=(), tags=(), annotations={}, unknown=())]
    settings = {**settings, "train.epochs": max(settings["train.epochs"], 2)}
    try:
        first = OwnTrainer(settings, classes, few)
        first.train_epoch(1)
        second = OwnTrainer(settings, classes, few)
        second.load_weights(first.weights())
        problem = _difference(first, second, probe, "all that predict needs")
        # A GPU's arithmetic varies from run to run, and training would magnify that.
        if problem is None and first.context.device.type == "cpu":
            first.train_epoch(2)
            second.train_epoch(2)
            problem = _difference(first, second, probe, "all that training goes on from")
    except Exception as error:
        problem = f"it raised {type(error).__name__}: {error}"
    if problem:
        kind = settings["trainer.type"]
        raise InputError(f"trainer.type: '{kind}' breaks its contract: {problem}.")


def _difference(
    first: OwnTrainer, second: OwnTrainer, clips: Sequence[TrainerClip], needed: str
) -> str | None:
    one, other = (trainer.predict(clips).scores.values for trainer in (first, second))
    if np.allclose(one, other, atol=TOLERANCE, equal_nan=True):
        return None
    return (
        f"a copy that is loaded from its state_dict predicts otherwise. The state must hold "
        f"{needed}, such as the optimizer, the schedule and any generator of its own, and "
        "predict must draw no random numbers"
    )
