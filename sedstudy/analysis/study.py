"""A study as it stands on disk, as data frames."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from sedstudy.analysis.intervals import Comparison, SeedScores, compare_with_baseline
from sedstudy.config.axis import Axis
from sedstudy.files import read_json
from sedstudy.metrics.events import Truth
from sedstudy.metrics.names import METRICS
from sedstudy.search.confirming import is_settled
from sedstudy.search.jobs import Run
from sedstudy.search.journal import Trial, read_trials, standing_trials
from sedstudy.search.pareto import Objectives, costs_of, pareto_ranks
from sedstudy.store.run_folder import OFFICIAL, Record
from sedstudy.store.study_folder import StudyFolder


class Study:
    """A snapshot: load it again to see what a running launch has added."""

    def __init__(self, folder: StudyFolder) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = folder.manifest()
        self.objectives: Objectives = self.manifest["space"]["objectives"]
        self.axes = [
            Axis.from_mapping(name, form) for name, form in self.manifest["space"]["axes"].items()
        ]
        self.records: list[Trial] = read_trials(folder.journal)
        self.launches: list[dict[str, Any]] = read_json(folder.launches, [])
        self.confirmation_plan: dict[str, Any] = read_json(folder.confirmation_plan, {})

    def option(self, name: str) -> Any:
        """Of an option that is not searched."""
        space = self.manifest["space"]
        return space["fixed"].get(name, space["defaults"].get(name))

    @property
    def search_seed(self) -> int:
        return self.option("train.seed")

    @property
    def baseline_number(self) -> int:
        return next((trial.number for trial in reversed(self.records) if trial.is_baseline), 0)

    @cached_property
    def standing(self) -> list[Trial]:
        return standing_trials(self.records)

    @cached_property
    def state(self) -> str:
        """`finished`, `running`, or `stopped` before its end."""
        if self.launches and self.launches[-1].get("finished") and not self._has_waiting_runs():
            return "finished"
        return "running" if self.folder.is_live() else "stopped"

    def _has_waiting_runs(self) -> bool:
        """A launch plans its first runs before Ray is up, and is recorded only after."""
        planned = [self.folder.run(*run) for run in self.planned_runs if self.manifest["confirm"]]
        return any(trial.state == "running" for trial in self.records) or any(
            not run.is_complete() and run.error() is None for run in planned
        )

    @cached_property
    def front_numbers(self) -> list[int]:
        complete = [trial for trial in self.records if trial.state == "complete"]
        ranks = pareto_ranks(costs_of([trial.metrics for trial in complete], self.objectives))
        return [trial.number for trial, rank in zip(complete, ranks, strict=True) if rank == 0]

    @cached_property
    def histories(self) -> dict[Run, list[Record]]:
        runs = [
            *(Run(trial.number) for trial in self.records),
            *(Run(*key) for key in self.folder.confirmations()),
        ]
        return {run: self.folder.run(*run).history() for run in runs}

    @cached_property
    def trained(self) -> dict[Run, list[Record]]:
        """The histories, without the epochs that a repeat took over from the trials that it repeats."""
        trained = dict(self.histories)
        for trial in self.records:
            run, earlier = Run(trial.number), trial
            while "repeats" in earlier.attributes:
                earlier = self.records[earlier.attributes["repeats"]]
                taken_over = set(map(_epoch_mark, self.histories[Run(earlier.number)]))
                trained[run] = [
                    record for record in trained[run] if _epoch_mark(record) not in taken_over
                ]
        return trained

    def seconds(self, run: Run) -> float:
        return sum(sum(record["seconds"].values()) for record in self.trained[run])

    def latest_metrics(self, trial: Trial) -> dict[str, float]:
        """A complete trial's final scores, a pruned or running trial's latest, and none of a failed one."""
        if trial.state in ("complete", "failed"):
            return trial.metrics if trial.state == "complete" else {}
        return next(
            (
                record["metrics"]
                for record in reversed(self.histories[Run(trial.number)])
                if "metrics" in record
            ),
            {},
        )

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row per search trial."""
        rows = [
            {
                "trial": trial.number,
                "state": trial.state,
                "epochs": len(self.histories[Run(trial.number)]),
                "seed": self.search_seed,
                "seconds": round(self.seconds(Run(trial.number)), 2),
                "on_front": trial.number in self.front_numbers,
                "baseline": trial.is_baseline,
            }
            for trial in self.records
        ]
        types = {
            "trial": int,
            "state": str,
            "epochs": int,
            "seed": int,
            "seconds": float,
            "on_front": bool,
            "baseline": bool,
        }
        table = pd.DataFrame(rows, columns=list(types)).astype(types)
        for axis in self.axes:
            table[axis.name] = _uniform(
                [trial.attributes["parameters"].get(axis.name) for trial in self.records]
            )
        metrics = pd.DataFrame(
            [self.latest_metrics(trial) for trial in self.records], columns=METRICS, dtype=float
        )
        return pd.concat([table, metrics], axis=1)

    @property
    def front(self) -> pd.DataFrame:
        return self.trials[self.trials["on_front"]]

    @property
    def curves(self) -> pd.DataFrame:
        """A row per epoch of every run. Metrics are empty for the epochs that were not scored."""
        rows = [
            {
                "trial": run.trial,
                "seed": self.search_seed if run.seed is None else run.seed,
                "epoch": record["epoch"],
            }
            | {f"{branch}_loss": loss for branch, loss in record["losses"].items()}
            | record.get("metrics", {})
            for run, history in self.histories.items()
            for record in history
        ]
        return pd.DataFrame(
            rows,
            columns=[
                "trial",
                "seed",
                "epoch",
                "strong_loss",
                "weak_loss",
                "consistency_loss",
                *METRICS,
            ],
        )

    @cached_property
    def confirmation_scores(self) -> SeedScores:
        finished = {key for key, run in self.folder.confirmations().items() if run.is_complete()}
        return {
            key: self.folder.confirmation(*key).history()[-1]["metrics"] for key in sorted(finished)
        }

    @property
    def confirmation(self) -> pd.DataFrame:
        """A row per finished confirmation run."""
        rows = [
            {"trial": trial, "seed": seed, **metrics}
            for (trial, seed), metrics in self.confirmation_scores.items()
        ]
        return pd.DataFrame(rows, columns=["trial", "seed", *METRICS])

    @property
    def planned_runs(self) -> list[Run]:
        plan = self.confirmation_plan
        return (
            [
                Run(trial, seed)
                for trial in (plan["baseline"], *plan["finalists"])
                for seed in plan["seeds"]
            ]
            if plan
            else []
        )

    @property
    def plan_is_current(self) -> bool:
        """Whether the finalists were chosen from the search as it now stands."""
        return self.confirmation_plan.get("search_trials") == len(self.records)

    @cached_property
    def lost_a_seed(self) -> set[int]:
        """The runs that these trials have left are the lucky ones."""
        return {run.trial for run in self.planned_runs if self.folder.run(*run).error()}

    @cached_property
    def is_confirmed(self) -> bool:
        return self.plan_is_current and all(
            is_settled(self.folder, run) for run in self.planned_runs
        )

    def compare(
        self, scores: SeedScores, plan: dict[str, Any] | None, seen: Iterable[int] = ()
    ) -> list[Comparison]:
        """Trials that were `seen` on the same data before count as rivals too."""
        if not plan:
            return []
        rivals = len(
            {*seen, *(trial for trial, _ in scores)}
            - {trial.number for trial in self.records if trial.is_baseline}
        )
        return compare_with_baseline(
            scores, plan["baseline"], plan["finalists"], plan["seeds"], self.objectives, rivals
        )

    @cached_property
    def comparison_records(self) -> list[Comparison]:
        return self.compare(self.confirmation_scores, self.confirmation_plan)

    @property
    def comparisons(self) -> pd.DataFrame:
        """A row per finalist and objective: its paired difference from the baseline, with the interval and verdict."""
        return pd.DataFrame(
            map(vars, self.comparison_records),
            columns=[field.name for field in dataclasses.fields(Comparison)],
        )

    @property
    def test(self) -> pd.DataFrame:
        """A row per run and use of the test split."""
        rows = [
            {
                "use": number,
                "trial": run["trial"],
                "seed": self.search_seed if run["seed"] is None else run["seed"],
                **run["metrics"],
            }
            for number, use in enumerate(self.folder.test_uses(), start=1)
            for run in read_json(use / "results.json", [])
        ]
        return pd.DataFrame(rows, columns=["use", "trial", "seed", *METRICS])

    @cached_property
    def failures(self) -> list[dict[str, Any]]:
        """`unsettled` marks a confirmation run that the next launch tries again."""
        failed = [
            {
                "run": str(Run(trial.number)),
                "text": self.folder.trial(trial.number).error()
                or (trial.failure or {}).get("message", ""),
                "unsettled": False,
            }
            for trial in self.records
            if trial.state == "failed"
        ]
        errors = {run: self.folder.run(*run).error() for run in self.planned_runs}
        return failed + [
            {"run": str(run), "text": text, "unsettled": not is_settled(self.folder, run)}
            for run, text in errors.items()
            if text
        ]

    @cached_property
    def data(self) -> dict[str, Any]:
        return read_json(self.folder.data_file("summary"))

    @cached_property
    def truth(self) -> Truth:
        """Of the validation split."""
        return Truth.from_json(read_json(self.folder.data_file("validation")))

    def settings(self, trial: int) -> dict[str, Any]:
        return self.folder.trial(trial).settings() or {}

    def result(self, trial: int, seed: int | None = None) -> dict[str, Any]:
        """Per-class scores, PSD-ROC curves, thresholds and post-processing of a complete run."""
        return self.folder.run(trial, seed).result() or {}

    def official(self, trial: int) -> list[dict[str, Any]] | None:
        return read_json(self.folder.trial(trial).path / OFFICIAL)


def _epoch_mark(record: Record) -> tuple[int, float]:
    """An epoch that was trained again took another time."""
    return record["epoch"], record["seconds"]["train"]


def _uniform(values: Sequence[Any]) -> pd.Series:
    """A Parquet column has one type, so lists and mixtures become text."""
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        return pd.Series(values, dtype=None if kinds else float)
    return pd.Series(
        [
            value if value is None or isinstance(value, str) else json.dumps(value)
            for value in values
        ]
    )
