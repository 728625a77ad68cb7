"""What is sent to every worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sedstudy.data.dataset import Dataset
from sedstudy.features.embeddings import EmbeddingOptions
from sedstudy.features.inputs import Inputs
from sedstudy.features.mel import MelOptions


@dataclass(frozen=True)
class TrialData:
    """What all trials of a study share. Its dataset has no test clips."""

    dataset: Dataset
    inputs: Mapping[tuple[MelOptions, EmbeddingOptions], Inputs]
    objectives: Sequence[str]
