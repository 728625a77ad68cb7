"""All of a trial's options."""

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
from sedstudy.options import Idle, Settings, Situation
from sedstudy.scoring.postprocessing import POST
from sedstudy.training import options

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
    return CATALOGUE.idle_options(situation_of(settings, dataset))
