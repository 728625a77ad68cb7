"""Reads and writes a study's folder. All of a study's files go through here."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedstudy.data.summary import DataSummary
from sedstudy.errors import InputError
from sedstudy.metrics.events import Truth
from sedstudy.metrics.opinion import Opinion
from sedstudy.store import layout, migration
from sedstudy.store.data_records import Annotators, ClipList, Grouping, StoredTruth
from sedstudy.store.held_out import Shortlist, TestedRun, Use
from sedstudy.store.json_files import Damaged, as_record, read_optional, read_record, write_record
from sedstudy.store.ledger import AblationPlan, ConfirmationPlan, Launch, Ledger
from sedstudy.store.manifest import Manifest
from sedstudy.store.run_folder import HISTORY, OFFICIAL, RECORD, RESULT, RunFolder
from sedstudy.store.runs import RunName, RunRecord


@dataclass(frozen=True)
class StudyFolder:
    """A folder that holds a study of any format, or is about to."""

    path: Path

    @classmethod
    def at(cls, path: str | Path) -> "StudyFolder":
        """Takes a path as a user wrote it."""
        return cls(Path(os.path.abspath(Path(path).expanduser())))

    @classmethod
    def open(cls, path: str | Path) -> "StudyFolder":
        """Like `at`, for a study that must exist.

        Raises:
            InputError: If there is no study.
        """
        folder = cls.at(path)
        if not folder.has_study():
            raise InputError(
                f"{path} is not a study folder: it has no {layout.MANIFEST}. "
                "Give the folder that 'launch' wrote."
            )
        return folder

    def has_study(self) -> bool:
        """Whether a launch has got as far as defining a study here."""
        return os.path.isfile(self.path / layout.MANIFEST)

    @property
    def journal(self) -> Path:
        """Optuna's copy of the search, which is rebuilt from the records if need be."""
        return self.path / layout.JOURNAL

    @property
    def report(self) -> Path:
        """The folder of the report."""
        return self.path / layout.REPORT

    def set_journal_aside(self) -> None:
        """Makes room for a new journal. The old may hold notes from optuna-dashboard."""
        if self.journal.exists():
            self.journal.rename(f"{self.journal}.replaced-{uuid.uuid4().hex[:8]}")

    def tensorboard(self, name: RunName) -> Path:
        """The folder of a run's TensorBoard events."""
        return self.path / layout.TENSORBOARD / layout.run_path(name).name

    def run(self, name: RunName) -> RunFolder:
        """The folder of a run."""
        return RunFolder(self.path / layout.run_path(name))

    def load(self) -> tuple[Manifest, Ledger]:
        """Reads the study in today's format, and changes nothing. It is safe beside a launch.

        Raises:
            InputError: If the study is from a later release, or records are missing or damaged.
        """
        path = self.path / layout.MANIFEST
        stored: Any = read_record(path, object)
        if migration.is_outdated(stored, path):
            manifest, ledger = migration.migrate(self.path, stored)
        else:
            manifest = as_record(stored, Manifest, path)
            ledger = self.read_ledger()
        for name in layout.DATA_FILES:
            if not (self.path / name).exists():
                raise Damaged(self.path / name, "is missing")
        return manifest, ledger

    def read_ledger(self) -> Ledger:
        """Reads the records of a folder in today's format.

        Raises:
            InputError: If a trial's record is missing, or a run does not belong to its trial.
        """
        # The trials come last, so that whatever a running launch adds meanwhile has its trial.
        ledger = Ledger(
            launches=read_optional(self.path / layout.LAUNCHES, list[Launch]) or [],
            confirmation=read_optional(self.path / layout.CONFIRMATION_PLAN, ConfirmationPlan),
            ablations=read_optional(self.path / layout.ABLATION_PLANS, list[AblationPlan]) or [],
        )
        for run in (*self._records_under(layout.CONFIRM), *self._records_under(layout.ABLATE)):
            ledger.add(run)
        trials = {run.trial: run for run in self._records_under(layout.TRIALS)}
        known = [run.trial + 1 for run in (*trials.values(), *ledger.reruns.values())]
        known += [launch.trials for launch in ledger.launches]
        for number in range(max(known, default=0)):
            if number not in trials:
                raise Damaged(self.path / layout.trial_path(number) / RECORD, "is missing")
            ledger.add(trials[number])
        for run in ledger.reruns.values():
            is_copy = run.configuration == ledger.trials[run.trial].configuration
            if not is_copy and run.purpose != "ablation":
                problem = f"is a run of other settings than this study's trial {run.trial}"
                raise Damaged(self.run(run.name).path, problem, "Move it out of the study.")
        return ledger

    def _records_under(self, name: str) -> list[RunRecord]:
        # A folder that was set aside has a suffix.
        paths = [path for path in self.path.glob(f"{name}/*/{RECORD}") if not path.parent.suffix]
        records = [read_record(path, RunRecord) for path in paths]
        return sorted(records, key=lambda run: run.name)

    def missing_outputs(self, ledger: Ledger) -> dict[RunName, Path]:
        """Finds the complete runs whose results are gone, each with a file that it lacks."""
        missing = {}
        for run in ledger:
            for name in (HISTORY, RESULT) if run.state == "complete" else ():
                path = self.run(run.name).path / name
                if not path.exists():
                    missing[run.name] = path
        return missing

    def upgrade(self, manifest: Manifest, ledger: Ledger) -> None:
        """Stores in today's format what `load` returned, unless it is so already.

        Earlier formats ignore what is written before the manifest, so a kill loses nothing.
        """
        path = self.path / layout.MANIFEST
        if not migration.is_outdated(read_record(path, object), path):
            return
        # An upgrade that was killed may have left records of runs that have changed since.
        for stale in self.path.glob(f"*/*/{RECORD}"):
            stale.unlink()
        for run in ledger:
            write_record(self.run(run.name).path / RECORD, run)
        if ledger.confirmation:
            self.save_confirmation(ledger.confirmation)
        self.save_manifest(manifest)

    def save_manifest(self, manifest: Manifest) -> None:
        """Writes the manifest. A new study exists from this moment."""
        write_record(self.path / layout.MANIFEST, manifest)

    def save_run(self, run: RunRecord) -> None:
        """Writes a run's record."""
        self.run(run.name).save_record(run)

    def save_launches(self, launches: Sequence[Launch]) -> None:
        """Writes the list of launches."""
        write_record(self.path / layout.LAUNCHES, launches)

    def save_confirmation(self, plan: ConfirmationPlan) -> None:
        """Writes the choice of finalists."""
        write_record(self.path / layout.CONFIRMATION_PLAN, plan)

    def save_ablations(self, plans: Sequence[AblationPlan]) -> None:
        """Writes every ablation's design."""
        write_record(self.path / layout.ABLATION_PLANS, plans)

    def save_data(
        self,
        clips: ClipList,
        split: dict[str, str],
        grouping: Grouping,
        summary: DataSummary,
        annotators: dict[str, Any] | None,
        validation: Truth,
    ) -> None:
        """Writes what a new study keeps about its data."""
        write_record(self.path / layout.CLIPS, clips)
        write_record(self.path / layout.SPLIT, split)
        write_record(self.path / layout.GROUPING, grouping)
        write_record(self.path / layout.SUMMARY, summary)
        write_record(self.path / layout.ANNOTATORS, annotators)
        write_record(self.path / layout.VALIDATION, StoredTruth.of(validation))

    def clips(self) -> ClipList:
        """Reads each part's clips, as their names and fingerprints."""
        return read_record(self.path / layout.CLIPS, ClipList)

    def split(self) -> dict[str, str]:
        """Reads the part of each recording that was split, by its digest."""
        return read_record(self.path / layout.SPLIT, dict[str, str])

    def grouping(self) -> Grouping | None:
        """Reads the further folds and the related clips. A migrated study has neither."""
        return read_optional(self.path / layout.GROUPING, Grouping)

    def data_summary(self) -> DataSummary:
        """Reads the data's counts and findings."""
        return read_record(self.path / layout.SUMMARY, DataSummary)

    def annotators(self) -> Annotators | None:
        """Reads how the annotators differ, if the data has any."""
        return read_record(self.path / layout.ANNOTATORS, Annotators | None)  # type: ignore[arg-type]

    def validation_truth(self) -> Truth:
        """Reads the validation split's labels."""
        return read_record(self.path / layout.VALIDATION, StoredTruth).truth()

    def opinions(self, name: RunName) -> list[Opinion] | None:
        """Reads what the official tools made of a run, if they have been asked."""
        return read_optional(self.run(name).path / OFFICIAL, list[Opinion])

    def save_opinions(self, name: RunName, opinions: Sequence[Opinion]) -> None:
        """Writes what the official tools made of a run."""
        write_record(self.run(name).path / OFFICIAL, opinions)

    def test_uses(self) -> list[Use]:
        """Reads every use of the test split, in order."""
        uses = []
        count = len(list(self.path.glob(f"{layout.TEST}/use-*/{layout.SHORTLIST}")))
        for number in range(1, count + 1):
            folder = self.path / layout.use_path(number)
            shortlist = read_record(folder / layout.SHORTLIST, Shortlist)
            results = read_optional(folder / layout.TEST_RESULTS, list[TestedRun])
            ensembles = read_optional(folder / layout.TEST_ENSEMBLES, list[TestedRun])
            uses.append(Use(number, shortlist, results or [], ensembles or []))
        return uses

    def save_shortlist(self, number: int, shortlist: Shortlist) -> None:
        """Begins a use of the test split."""
        write_record(self.path / layout.use_path(number) / layout.SHORTLIST, shortlist)

    def save_test_results(
        self, number: int, results: Sequence[TestedRun], ensembles: Sequence[TestedRun]
    ) -> None:
        """Ends a use of the test split."""
        write_record(self.path / layout.use_path(number) / layout.TEST_ENSEMBLES, ensembles)
        write_record(self.path / layout.use_path(number) / layout.TEST_RESULTS, results)
