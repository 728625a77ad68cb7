"""Optuna's journal: the one record of the search's trials. Only the launching process writes it."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from sedstudy.errors import InputError
from sedstudy.search.jobs import DIVERGED
from sedstudy.search.pareto import Objectives

STUDY_NAME = "sedstudy"

optuna.logging.set_verbosity(optuna.logging.ERROR)


@dataclass
class Trial:
    number: int
    frozen: FrozenTrial
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def state(self) -> str:
        """A diverged trial is failed here. Optuna has it as pruned, which its samplers learn from."""
        names = {
            TrialState.COMPLETE: "complete",
            TrialState.PRUNED: "pruned",
            TrialState.FAIL: "failed",
        }
        state = names.get(self.frozen.state, "running")
        return "failed" if state == "pruned" and self.failure else state

    @property
    def chosen(self) -> dict[str, Any]:
        return self.attributes["chosen"]

    @property
    def is_baseline(self) -> bool:
        return self.attributes["baseline"]

    @property
    def metrics(self) -> dict[str, float]:
        """Of a complete trial's last epoch."""
        return self.attributes.get("metrics", {})

    @property
    def failure(self) -> dict[str, Any] | None:
        return self.attributes.get("failure")

    def rung(self, index: int) -> dict[str, Any] | None:
        """Its `epoch`, the objectives' `values`, and whether the trial `went_on`."""
        return self.attributes.get(f"rung_{index}")

    @property
    def rungs(self) -> dict[str, dict[str, Any]]:
        """All that it reached, by their attributes' names."""
        return {name: value for name, value in self.attributes.items() if name.startswith("rung_")}


def standing_trials(trials: Sequence[Trial]) -> list[Trial]:
    """The trials, without those failed ones that a later trial repeats."""
    repeated = {trial.attributes.get("repeats") for trial in trials}
    return [trial for trial in trials if trial.number not in repeated]


def read_trials(path: Path) -> list[Trial]:
    """Safe beside a running launch."""
    if not path.exists():
        return []
    return _trials_in(_open_storage(path))


class Journal:
    """Open it only while holding the study's lock."""

    def __init__(self, path: Path, objectives: Objectives) -> None:
        _repair(path)
        self.objectives = objectives
        self._storage = _open_storage(path)
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=STUDY_NAME,
            directions=list(objectives.values()),
            load_if_exists=True,
        )
        if self._study.metric_names is None:
            with warnings.catch_warnings(
                action="ignore", category=optuna.exceptions.ExperimentalWarning
            ):
                self._study.set_metric_names(list(objectives))
        self._study_id = self._storage.get_study_id_from_name(STUDY_NAME)
        self.trials = _trials_in(self._storage)

    def add(self, template: FrozenTrial, attributes: Mapping[str, Any]) -> Trial:
        """One write, so that a kill never leaves a trial half made."""
        template.user_attrs = dict(attributes)
        frozen = self._storage.get_trial(self._storage.create_new_trial(self._study_id, template))
        self.trials.append(Trial(frozen.number, frozen, dict(attributes)))
        return self.trials[-1]

    def record(self, trial: Trial, name: str, value: Any) -> None:
        self._storage.set_trial_user_attr(self._id(trial), name, value)
        trial.attributes[name] = value

    def complete(self, trial: Trial, metrics: dict[str, float]) -> None:
        self.record(trial, "metrics", metrics)
        self._finish(trial, TrialState.COMPLETE, [metrics[name] for name in self.objectives])

    def prune(self, trial: Trial) -> None:
        self._finish(trial, TrialState.PRUNED)

    def fail(self, trial: Trial, kind: str, message: str) -> None:
        self.record(trial, "failure", {"kind": kind, "message": message})
        self._finish(trial, TrialState.PRUNED if kind == DIVERGED else TrialState.FAIL)

    def _finish(self, trial: Trial, state: TrialState, values: list[float] | None = None) -> None:
        self._storage.set_trial_state_values(self._id(trial), state, values)
        trial.frozen = self._storage.get_trial(self._id(trial))

    def _id(self, trial: Trial) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, trial.number)


def _open_storage(path: Path) -> optuna.storages.JournalStorage:
    try:
        return optuna.storages.JournalStorage(JournalFileBackend(str(path)))
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path} is damaged before its last line ({error}). Restore it from a copy."
        ) from None


def _trials_in(storage: optuna.storages.JournalStorage) -> list[Trial]:
    if STUDY_NAME not in {study.study_name for study in storage.get_all_studies()}:
        return []
    trials = storage.get_all_trials(storage.get_study_id_from_name(STUDY_NAME), deepcopy=False)
    if foreign := [trial.number for trial in trials if "chosen" not in trial.user_attrs]:
        raise InputError(
            f"Trial {foreign[0]} in the journal was added by another program. Restore the journal from a copy."
        )
    return [Trial(trial.number, trial, dict(trial.user_attrs)) for trial in trials]


def _repair(path: Path) -> None:
    """Clears what a killed writer leaves: Optuna's lock, and a torn last line, which the next write would bury."""
    path.with_name(path.name + ".lock").unlink(missing_ok=True)
    content = path.read_bytes() if path.exists() else b""
    last_start = content.rfind(b"\n", 0, len(content) - 1) + 1
    try:
        whole = not content or (content.endswith(b"\n") and json.loads(content[last_start:]))
    except ValueError:
        whole = False
    if not whole:
        with path.open("r+b") as file:
            file.truncate(last_start)
