"""A study as it stands on disk, as data frames."""

import dataclasses
import html
import json
import statistics
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from sedstudy.data.summary import DataSummary
from sedstudy.metrics.events import Truth
from sedstudy.metrics.names import METRICS
from sedstudy.scoring.stored_runs import StoredScores
from sedstudy.search import judging
from sedstudy.search.judging import Comparison
from sedstudy.search.pareto import Objectives, best_points, costs_of, pareto_ranks
from sedstudy.stats.comparisons import Outcome
from sedstudy.store import locking
from sedstudy.store.held_out import Use
from sedstudy.store.json_files import Damaged
from sedstudy.store.outputs import Epoch, RunResult
from sedstudy.store.runs import RunName, RunRecord
from sedstudy.store.study_folder import StudyFolder

_TRIAL_COLUMNS = {
    "trial": int,
    "state": str,
    "epochs": int,
    "seed": int,
    "seconds": float,
    "on_front": bool,
    "baseline": bool,
}
COLLAPSE_SHARE = 0.4
"""A run has collapsed if it scores under this share of its configuration's usual score."""
LEAST_USUAL_SCORE = 0.1
_LOSS_COLUMNS = ("strong_loss", "weak_loss", "consistency_loss")


class Study:
    """A snapshot of a study. Load it again to see what a running launch has added."""

    def __init__(self, folder: StudyFolder) -> None:
        """Reads the study's records.

        Raises:
            InputError: If files that its figures rest on are missing or damaged.
        """
        self.folder = folder
        self.manifest, self.ledger = folder.load()
        self.objectives: Objectives = self.manifest.space.objectives
        self.metrics = list(dict.fromkeys([*METRICS, *self.objectives]))
        self.axes = self.manifest.space.axis_list
        self.records = self.ledger.trials
        self.scores_of = StoredScores(folder)
        for path in folder.missing_outputs(self.ledger).values():
            way_out = "Restore it from a copy, or launch the study again to train that run anew."
            raise Damaged(path, "is missing", way_out)

    # The tables that the manual shows.

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row per search trial."""
        rows = [
            {
                "trial": trial.trial,
                "state": trial.state,
                "epochs": len(self.history(trial)),
                "seed": trial.seed,
                "seconds": round(self.seconds(trial), 2),
                "on_front": trial.trial in self.front_numbers,
                "baseline": trial.is_baseline,
            }
            for trial in self.records
        ]
        table = pd.DataFrame(rows, columns=list(_TRIAL_COLUMNS)).astype(_TRIAL_COLUMNS)
        for axis in self.axes:
            table[axis.name] = _uniform([trial.parameters.get(axis.name) for trial in self.records])
        latest = [self.latest_metrics(trial) for trial in self.records]
        return pd.concat([table, pd.DataFrame(latest, columns=self.metrics, dtype=float)], axis=1)

    @property
    def front(self) -> pd.DataFrame:
        """The rows of `trials` that no other complete trial beats on every objective."""
        return self.trials[self.trials["on_front"]]

    @property
    def curves(self) -> pd.DataFrame:
        """A row per epoch of every run of a trial. Epochs that were not scored have no metrics."""
        rows = []
        for run in self.ledger:
            if run.purpose == "ablation":
                continue
            for epoch in self.history(run):
                place = {"trial": run.trial, "seed": run.seed, "epoch": epoch.epoch}
                losses = {f"{branch}_loss": loss for branch, loss in epoch.losses.items()}
                rows.append(place | losses | (epoch.metrics or {}))
        losses_seen = (name for row in rows for name in row if name.endswith("_loss"))
        loss_columns = dict.fromkeys([*_LOSS_COLUMNS, *losses_seen])
        return pd.DataFrame(rows, columns=["trial", "seed", "epoch", *loss_columns, *self.metrics])

    @property
    def confirmation(self) -> pd.DataFrame:
        """A row per complete confirmation run."""
        rows = [
            {"trial": run.trial, "seed": run.seed, **run.metrics} for run in self.confirmation_runs
        ]
        return pd.DataFrame(rows, columns=["trial", "seed", *self.metrics])

    @property
    def comparisons(self) -> pd.DataFrame:
        """A row per finalist and objective: its difference from the baseline, and the verdict."""
        columns = ["trial", "objective", *(field.name for field in dataclasses.fields(Outcome))]
        return pd.DataFrame([one.row for one in self.comparison_records], columns=columns)

    @property
    def ablation(self) -> pd.DataFrame:
        """A row per change and objective of each ablated trial: its effect, and the verdict."""
        from sedstudy.analysis.ablation import ablations_of

        rows = [row for one in ablations_of(self) for row in one.rows]
        columns = ["trial", "change", "objective", "difference", "low", "high", "verdict"]
        return pd.DataFrame(rows, columns=[*columns, "seeds_low", "seeds_high"])

    @property
    def test(self) -> pd.DataFrame:
        """A row per run and use of the test split."""
        rows = []
        for use in self.test_uses:
            for run in use.results:
                seed = self.search_seed if run.seed is None else run.seed
                rows.append({"use": use.number, "trial": run.trial, "seed": seed, **run.metrics})
        return pd.DataFrame(rows, columns=["use", "trial", "seed", *self.metrics])

    def settings(self, trial: int) -> dict[str, Any]:
        """Gives every option of a trial."""
        return dict(self.records[trial].settings)

    def result(self, trial: int, seed: int | None = None) -> dict[str, Any]:
        """Gives a complete run's per-class scores, PSD-ROC curves, thresholds and post-processing.

        Without `seed` it is the search's run. The result is empty if there is no such run.
        """
        run = self.run(trial, seed)
        if run is None or run.state != "complete":
            return {}
        return dataclasses.asdict(self.result_of(run))

    # The runs.

    @property
    def search_seed(self) -> int:
        """The seed that all search trials share."""
        return self.manifest.space.option("train.seed")

    @property
    def baseline_number(self) -> int:
        """The trial that the others are compared with."""
        return self.ledger.baseline.trial if self.records else 0

    def run(self, trial: int, seed: int | None = None) -> RunRecord | None:
        """Finds a trial's run on a seed, or the search's own run if none is given."""
        if seed in (None, self.search_seed):
            return self.ledger.get(RunName(trial, self.search_seed, "search"))
        reruns = [run for run in self.ledger.reruns.values() if run.purpose != "ablation"]
        return next((run for run in reruns if (run.trial, run.seed) == (trial, seed)), None)

    @cached_property
    def has_scores(self) -> bool:
        """Whether the runs have frame scores. A script may give only numbers."""
        is_script = self.manifest.space.option("trainer.type") == "command"
        complete = self.ledger.complete_trials if is_script else []
        return all(self.folder.run(trial.name).has_scores() for trial in complete)

    def result_of(self, run: RunRecord) -> RunResult:
        """Reads a complete run's result."""
        return self.folder.run(run.name).result()

    @cached_property
    def _histories(self) -> dict[RunName, list[Epoch]]:
        return {run.name: self.folder.run(run.name).history() for run in self.ledger}

    def history(self, run: RunRecord) -> list[Epoch]:
        """Gives a run's epochs so far."""
        return self._histories[run.name]

    def own_epochs(self, run: RunRecord) -> list[Epoch]:
        """Gives the epochs whose time is to be counted for this run."""
        return self.history(run)[run.inherited_epochs :]

    def seconds(self, run: RunRecord) -> float:
        """Adds up the worker time that a run has taken."""
        return sum(sum(epoch.seconds.values()) for epoch in self.own_epochs(run))

    def latest_metrics(self, trial: RunRecord) -> dict[str, float]:
        """Gives a trial's final or latest scores. A failed trial has none."""
        if trial.state in ("complete", "failed"):
            return trial.metrics
        scored = [epoch.metrics for epoch in self.history(trial) if epoch.metrics]
        return scored[-1] if scored else {}

    @cached_property
    def front_numbers(self) -> list[int]:
        """The complete trials that no other beats on every objective."""
        complete = self.ledger.complete_trials
        ranks = pareto_ranks(costs_of([trial.metrics for trial in complete], self.objectives))
        return [trial.trial for trial, rank in zip(complete, ranks, strict=True) if rank == 0]

    @cached_property
    def failed_runs(self) -> list[RunRecord]:
        """The failed trials, then the failed runs that the later phases ask for."""
        names = [*self.planned_runs, *self.ablation_runs]
        runs = [*self.records, *filter(None, map(self.ledger.get, names))]
        return [run for run in runs if run.state == "failed"]

    def faulty_metrics(self, trial: int) -> list[str]:
        """Names the metrics on which an official tool differs, with no rule to explain it."""
        opinions = self.folder.opinions(self.records[trial].name) or []
        return [opinion.metric for opinion in opinions if opinion.status == "fault"]

    @cached_property
    def state(self) -> str:
        """`finished`, `running`, or `stopped` before its end."""
        launches = self.ledger.launches
        needed = [*self.records]
        if self.manifest.confirm:
            names = [name for name in self.planned_runs if name.purpose != "race"]
            needed += map(self.ledger.get, names)  # type: ignore[arg-type]
        all_ended = all(run is not None and run.state != "running" for run in needed)
        if launches and launches[-1].finished and all_ended:
            return "finished"
        return "running" if locking.is_locked(self.folder.path) else "stopped"

    # The confirmation.

    @property
    def planned_runs(self) -> list[RunName]:
        """The runs that the confirmation asks for, trial by trial."""
        return sorted(self.ledger.confirmation.runs) if self.ledger.confirmation else []

    @cached_property
    def confirmation_runs(self) -> list[RunRecord]:
        """The complete confirmation runs, by trial and seed."""
        runs = [run for run in self.ledger.reruns.values() if run.purpose == "confirmation"]
        return sorted((run for run in runs if run.state == "complete"), key=lambda run: run.name)

    @property
    def ablation_runs(self) -> list[RunName]:
        """The runs that the latest ablation asks for."""
        return self.ledger.ablations[-1].runs if self.ledger.ablations else []

    def fresh_runs(self, trial: int) -> list[RunRecord]:
        """The complete confirmation runs that the plan asks of a trial."""
        planned = [name for name in self.planned_runs if name[::2] == (trial, "confirmation")]
        return self.ledger.complete(planned)

    @cached_property
    def lost_a_seed(self) -> set[int]:
        """The trials with a failed confirmation run. Those that are left are the lucky ones."""
        return {run.trial for run in self.failed_runs if run.purpose == "confirmation"}

    @cached_property
    def is_confirmed(self) -> bool:
        """Whether the search as it now stands has had all its confirmation runs."""
        return self.ledger.is_confirmed

    @cached_property
    def comparison_records(self) -> list[Comparison]:
        """The rows of `comparisons`."""
        return judging.judge_on_validation(self.ledger, self.objectives, self.scores_of)

    @cached_property
    def recommended(self) -> int | None:
        """The trial to use: a confirmed winner, or else the baseline.

        Without a confirmation it is the search's best trial, and provisional. It is None until a
        trial is complete.
        """
        if not self.front_numbers:
            return None
        if self.is_confirmed:
            baseline = self.baseline_number
            trial = judging.recommend(self.comparison_records, baseline, self.objectives)
            if self.records[trial].state == "complete" or self.fresh_runs(trial):
                return trial
        front = [self.records[number].metrics for number in self.front_numbers]
        best = best_points(costs_of(front, self.objectives), self.objectives, 1)
        return self.front_numbers[best[0]]

    @property
    def front_and_recommended(self) -> list[int]:
        """A confirmed winner need not have been on the front of the search's single runs."""
        numbers = [*self.front_numbers, self.recommended]
        complete = {trial.trial for trial in self.ledger.complete_trials}
        return [number for number in dict.fromkeys(numbers) if number in complete]

    @cached_property
    def collapsed_runs(self) -> list[RunRecord]:
        """The runs that score far under the median of their configuration's other runs."""
        by_trial: dict[int, list[RunRecord]] = {}
        for run in self.ledger:
            if run.state == "complete" and run.purpose != "ablation":
                by_trial.setdefault(run.trial, []).append(run)
        repeated = [runs for runs in by_trial.values() if len(runs) > 2]
        return [run for runs in repeated for run in runs if self._has_collapsed(run, runs)]

    def _has_collapsed(self, run: RunRecord, runs: Sequence[RunRecord]) -> bool:
        for name, direction in self.objectives.items():
            usual = statistics.median(other.metrics[name] for other in runs if other is not run)
            is_far_under = usual > LEAST_USUAL_SCORE and run.metrics[name] < COLLAPSE_SHARE * usual
            if direction == "maximize" and is_far_under:
                return True
        return False

    def typical_run(self, trial: int) -> RunRecord:
        """The search's run, or if that is incomplete or collapsed, the middle fresh run."""
        searched = self.records[trial]
        fresh = self.fresh_runs(trial)
        if not fresh or (searched.state == "complete" and searched not in self.collapsed_runs):
            return searched
        first = next(iter(self.objectives))
        return sorted(fresh, key=lambda run: run.metrics[first])[len(fresh) // 2]

    def configuration_scores(self, trial: int) -> tuple[dict[str, float], int]:
        """A trial's means over its fresh seeds and their number, or its search scores and 0."""
        fresh = self.fresh_runs(trial)
        if len(fresh) < 2 or trial in self.lost_a_seed:
            return self.latest_metrics(self.typical_run(trial)), 0
        means = pd.DataFrame([run.metrics for run in fresh]).mean(skipna=False).dropna()
        return {str(name): float(mean) for name, mean in means.items()}, len(fresh)

    def _repr_html_(self) -> str:
        from sedstudy.analysis.finding import finding

        return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in finding(self))

    # The data.

    @cached_property
    def test_uses(self) -> list[Use]:
        """Every use of the test split."""
        return self.folder.test_uses()

    @cached_property
    def data(self) -> DataSummary:
        """The data's counts and findings."""
        return self.folder.data_summary()

    @cached_property
    def truth(self) -> Truth:
        """The validation split's labels."""
        return self.folder.validation_truth()

    @property
    def validation_name(self) -> str:
        """The validation split in words, which say so if it lacks some of its listed clips."""
        return f"validation{self.data.parts['validation'].coverage.caveat}"


def _uniform(values: Sequence[Any]) -> pd.Series:
    """A Parquet column has one type, so lists and mixtures become text."""
    kinds = {type(value) for value in values if value is not None}
    if not kinds:
        return pd.Series(values, dtype=float)
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        return pd.Series(values)
    return pd.Series([_as_text(value) for value in values])


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
