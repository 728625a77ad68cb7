"""What is sent to every worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sedstudy.data.dataset import Dataset
from sedstudy.features.embeddings import EmbeddingOptions
from sedstudy.features.inputs import Inputs
from sedstudy.features.mel import MelOptions
from sedstudy.store.outputs import Decoding
from sedstudy.store.runs import fold_of


@dataclass(frozen=True)
class TrialData:
    """What all trials of a study share. Its dataset has no test clips."""

    dataset: Dataset
    inputs: Mapping[tuple[MelOptions, EmbeddingOptions], Inputs]
    objectives: Sequence[str]
    search_seed: int = 0
    space_folder: Path = Path()
    """Where plug-ins and scripts are."""
    precision: str = "auto"
    """What `train.precision: auto` stands for in this study."""
    decoding: Decoding | None = None
    """Set if the validation clips are trained on. The run then has this decoding and no scores."""

    def for_seed(self, seed: int) -> "TrialData":
        """The data of the run with this seed, which under `split.folds` decides its fold."""
        fold = fold_of(seed, self.search_seed, self.dataset.fold_count)
        if not fold:
            return self
        return replace(
            self, dataset=replace(self.dataset, parts=self.dataset.other_folds[fold - 1])
        )
