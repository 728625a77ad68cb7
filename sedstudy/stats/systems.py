"""Compares any systems with the first of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sedstudy.stats.comparisons import outcome_of
from sedstudy.stats.contrasts import independent_difference, paired_difference
from sedstudy.stats.intervals import Reading, RunScores, interval_of
from sedstudy.stats.levels import fixed_tail

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Compared:
    """The result of `compare`."""

    rows: list[dict[str, Any]]
    notes: list[str]

    @property
    def comparisons(self) -> "pd.DataFrame":
        """A row per system and metric: its difference from the first system, and the verdict."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def to_json(self) -> dict[str, Any]:
        """Puts it as `compare --json` prints it."""
        return {"comparisons": self.rows, "notes": self.notes}

    def _repr_html_(self) -> str:
        return self.comparisons.to_html(index=False)


@dataclass(frozen=True)
class Setting:
    """What is known about how the systems' runs came about."""

    paired: bool = False
    """Whether runs at equal places share a seed or a fold."""
    folds: int = 1
    rivals: int = 1
    """How many systems the compared ones were chosen from, on these same recordings."""


def compare_systems(
    systems: Mapping[str, Sequence[RunScores]], metrics: Sequence[str], setting: Setting
) -> Compared:
    """Gives intervals that all hold together 95% of the time."""
    against, *others = systems
    reference = systems[against]
    seeds_tail = fixed_tail(len(others) * len(metrics))
    recordings_tail = fixed_tail(max(len(others), setting.rivals) * len(metrics))
    rows = []
    for name in others:
        own = systems[name]
        reading = Reading(independent_difference(len(own), len(reference)), seeds_tail)
        if setting.paired:
            reading = Reading(paired_difference(len(own)), seeds_tail)
        for metric in metrics:
            runs = [*own, *reference]
            interval = interval_of(runs, metric, [reading], recordings_tail, setting.folds)
            outcome = dataclasses.asdict(outcome_of(own, reference, metric, interval))
            del outcome["missing_seeds"]
            outcome["against_mean"] = outcome.pop("baseline_mean")
            rows.append({"system": name, "against": against, "metric": metric} | outcome)
    notes = []
    if single := [name for name, runs in systems.items() if len(runs) == 1]:
        notes.append(
            f"Seeds are not covered, as there is only one run of {' and of '.join(single)}. "
            "The intervals hold for these trained models, and not for the methods behind them."
        )
    if any(row["recordings"] is None for row in rows):
        notes.append("Recordings are not covered, as there is only one.")
    return Compared(rows, notes)
