"""Keeps an Optuna journal in step with the search's records, for optuna-dashboard and Optuna's API.

Nothing is decided from the journal. Whenever it disagrees with the records, it is written anew.
"""

import json
import warnings
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from sedstudy.config.space import Space
from sedstudy.search.optuna_trials import as_running_trial, state_of
from sedstudy.search.pareto import Objectives
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import RunRecord
from sedstudy.store.study_folder import StudyFolder

STUDY_NAME = "sedstudy"


class Journal:
    """Optuna's copy of a search. Open it only while holding the study's lock."""

    def __init__(
        self, folder: StudyFolder, space: Space, objectives: Objectives, ledger: Ledger
    ) -> None:
        self.folder = folder
        self.path = folder.journal
        self.axes = space.axes
        self.objectives = objectives
        self.ledger = ledger
        self._states: list[TrialState] = []
        # A killed launch leaves Optuna's own lock behind.
        Path(f"{self.path}.lock").unlink(missing_ok=True)
        if self._open_if_it_agrees():
            self._catch_up()
        else:
            self._rebuild()

    def mirror(self, trial: RunRecord) -> None:
        """Brings one trial up to date."""
        if trial.trial == len(self._states):
            self._add(trial)
        state = state_of(trial)
        if state == self._states[trial.trial]:
            return
        if self._states[trial.trial] == TrialState.RUNNING:
            self._finish(trial, state)
        else:
            # Optuna cannot reopen a trial that is tried again.
            self._rebuild()

    def _open_if_it_agrees(self) -> bool:
        """A journal that only lags behind the records agrees with them."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if not content.endswith(b"\n"):
            return False
        try:
            # Optuna passes over a torn last line, and the next write would bury it.
            json.loads(content.splitlines()[-1])
            self._open()
        except (ValueError, KeyError):
            return False
        copies = self._storage.get_all_trials(self._study_id, deepcopy=False)
        self._states = [copy.state for copy in copies]
        return len(copies) <= len(self.ledger.trials) and all(map(self._agrees, copies))

    def _agrees(self, copy: FrozenTrial) -> bool:
        trial = self.ledger.trials[copy.number]
        if copy.user_attrs.get("chosen") != trial.chosen:
            return False
        if copy.state == TrialState.RUNNING:
            return True
        return (copy.state, copy.values) == (state_of(trial), self._values(trial))

    def _open(self) -> None:
        self._storage = optuna.storages.JournalStorage(JournalFileBackend(str(self.path)))
        study = optuna.create_study(
            storage=self._storage,
            study_name=STUDY_NAME,
            directions=list(self.objectives.values()),
            load_if_exists=True,
        )
        if study.metric_names is None:
            with warnings.catch_warnings(action="ignore"):
                study.set_metric_names(list(self.objectives))
        self._study_id = self._storage.get_study_id_from_name(STUDY_NAME)

    def _rebuild(self) -> None:
        self.folder.set_journal_aside()
        self._states = []
        self._open()
        self._catch_up()

    def _catch_up(self) -> None:
        for trial in self.ledger.trials:
            self.mirror(trial)

    def _add(self, trial: RunRecord) -> None:
        template = as_running_trial(trial, self.axes)
        template.user_attrs = {
            "baseline": trial.is_baseline,
            "chosen": trial.chosen,
            "parameters": trial.parameters,
        }
        self._storage.create_new_trial(self._study_id, template)
        self._states.append(TrialState.RUNNING)

    def _finish(self, trial: RunRecord, state: TrialState) -> None:
        storage = self._storage
        trial_id = storage.get_trial_id_from_study_id_trial_number(self._study_id, trial.trial)
        if trial.failure:
            storage.set_trial_user_attr(trial_id, "failure", trial.failure.message)
        elif trial.metrics:
            storage.set_trial_user_attr(trial_id, "metrics", trial.metrics)
        storage.set_trial_state_values(trial_id, state, self._values(trial))
        self._states[trial.trial] = state

    def _values(self, trial: RunRecord) -> list[float] | None:
        if trial.state != "complete":
            return None
        return [trial.metrics[name] for name in self.objectives]
