"""Each use of the test split: the shortlist that was frozen, and its scores."""

from dataclasses import dataclass

from sedstudy.data.summary import Coverage
from sedstudy.metrics.resampling import Resamples
from sedstudy.store.ledger import ConfirmationPlan
from sedstudy.store.outputs import Decoding


@dataclass(frozen=True)
class FrozenRun:
    """A run as it was put forward for testing."""

    trial: int
    seed: int | None
    """Of a confirmation run. The search's own run has None, as in `study.result`."""
    weights: str
    """Their digest."""
    decoding: Decoding


@dataclass(frozen=True)
class Shortlist:
    """The runs that one use scores. It is written before any of them is scored."""

    frozen: str
    """When."""
    search_trials: int
    confirmation: ConfirmationPlan | None
    runs: list[FrozenRun]
    coverage: Coverage | None = None
    """How many of the listed test clips could be scored."""


@dataclass(frozen=True)
class TestedRun:
    """One run's scores on the test split."""

    trial: int
    seed: int | None
    metrics: dict[str, float]
    without_post_processing: dict[str, float]
    per_class: dict[str, dict[str, float]]
    resamples: Resamples | None = None
    decoding: Decoding | None = None


@dataclass(frozen=True)
class Use:
    """One use of the test split."""

    number: int
    """Counted from 1."""
    shortlist: Shortlist
    results: list[TestedRun]
    """Empty if the scoring was interrupted."""
    ensembles: list[TestedRun]
    """For each confirmed trial, the mean of its confirmation runs' scores. These have no seed."""
