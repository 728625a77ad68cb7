"""All of a trial's options."""

import dataclasses
import keyword
from collections.abc import Mapping
from typing import Any

from sedstudy.config.catalogue import Catalogue
from sedstudy.data.dataset import Dataset
from sedstudy.features.embeddings import EmbeddingOptions
from sedstudy.features.mel import MelOptions
from sedstudy.models.attention import ATTENTION
from sedstudy.models.augmentations import AUGMENTATIONS, CUSTOM_AUGMENTATION
from sedstudy.models.crnn import NETWORK
from sedstudy.models.crowd import CROWD
from sedstudy.models.losses import STRONG_LOSS, WEAK_LOSS
from sedstudy.models.pooling import POOLING
from sedstudy.models.scaling import InputOptions
from sedstudy.options import Idle, Settings, Situation, option
from sedstudy.scoring.postprocessing import POST
from sedstudy.training import options
from sedstudy.training.options import CommandOptions, RunOptions, ScoringOptions
from sedstudy.training.own_trainer import TRAINER

CATALOGUE = Catalogue(
    sections={
        "features": MelOptions,
        "embeddings": EmbeddingOptions,
        "input": InputOptions,
        "train": options.TrainOptions,
        "optimizer": options.OptimizerOptions,
        "loss.strong": options.StrongOptions,
        "loss.weak": options.WeakOptions,
        "loss.consistency": options.ConsistencyOptions,
        "eval": options.EvalOptions,
        **{prefix: part.Options for prefix, part in AUGMENTATIONS.items()},
    },
    slots=[NETWORK, ATTENTION, POOLING, STRONG_LOSS, WEAK_LOSS, CROWD, CUSTOM_AUGMENTATION, POST],
)


BUILT_IN = "built_in"
_SCRIPT_VALUE = bool | int | float | str | list[Any] | None


def catalogue_for(given: Mapping[str, Any]) -> Catalogue:
    """Gives the catalogue that fits a trial's settings, or a space file's `parameters`.

    A user's trainer has its own options, and none of the built-in trainer's.
    """
    if given.get(TRAINER.key, BUILT_IN) == BUILT_IN:
        return CATALOGUE
    fields = []
    for name, value in given.items() if given[TRAINER.key] == "command" else ():
        prefix, _, field = name.partition(".")
        is_free = field.isidentifier() and field not in ("type", "command", "timeout")
        if prefix == TRAINER.prefix and is_free and not keyword.iskeyword(field):
            # A script declares nothing, so its baseline has each axis's first value.
            if isinstance(value, dict):
                listed = value.get("values")
                value = listed[0] if listed and isinstance(listed, list) else value.get("min")
            fields.append((field, _SCRIPT_VALUE, option(value, "")))
    script_options = dataclasses.make_dataclass("Options", fields, bases=(CommandOptions,))
    slot = dataclasses.replace(
        TRAINER, built_in={"command": type("Command", (), {"Options": script_options})}
    )
    return Catalogue({"train": RunOptions, "eval": ScoringOptions}, [slot, POST])


def plugins_in(settings: Settings) -> list[str]:
    """Lists the plug-ins that a trial's settings choose, without importing them."""
    return catalogue_for(settings).plugins_in(settings)


def situation_of(settings: Settings, dataset: Dataset) -> Situation:
    """Gathers the facts that decide whether each of a trial's options can act."""
    parts = dataset.parts
    return Situation(
        settings=settings,
        has_frame_labels=bool(parts["strong"] or parts["crowd"]),
        has_weak_clips=bool(parts["weak"]),
        has_unlabeled_clips=bool(parts["unlabeled"]),
        annotators=len(dataset.annotators),
        classes=len(dataset.classes),
    )


def find_idle(settings: Settings, dataset: Dataset) -> dict[str, Idle]:
    """Finds the options of a trial that cannot act on a dataset."""
    return catalogue_for(settings).idle_options(situation_of(settings, dataset))
