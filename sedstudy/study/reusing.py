"""Takes the runs that another study has already trained."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sedstudy import __version__
from sedstudy.errors import count
from sedstudy.files import digest_of
from sedstudy.progress import Progress
from sedstudy.store.manifest import Manifest
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.runs import RunRecord
from sedstudy.store.study_folder import StudyFolder


class EarlierRuns:
    """The complete runs of other studies on the same data and code, by their settings.

    Args:
        folders: The other studies.
        manifest: This study's.
        plugins: The digest of each plug-in file that this launch runs.
        progress: Is told what each study offers.

    Raises:
        InputError: If a folder holds no study.
    """

    def __init__(
        self,
        folders: Sequence[str | Path],
        manifest: Manifest,
        plugins: Mapping[str, str],
        progress: Progress,
    ) -> None:
        self.manifest = manifest
        self._runs: dict[str, list[tuple[RunRecord, RunFolder, Manifest]]] = {}
        for path in folders:
            folder = StudyFolder.open(path)
            other, ledger = folder.load()
            if reason := _why_incomparable(manifest, other):
                progress.note(f"No run of {path} can be reused: {reason}.")
                continue
            releases = [launch.versions.get("sedstudy") for launch in ledger.launches]
            usable = [
                run
                for run in ledger
                if run.state == "complete"
                and folder.run(run.name).has_result()
                and all(releases[attempt.launch] == __version__ for attempt in run.attempts)
                and all(plugins.get(name, own) == own for name, own in run.plugins.items())
            ]
            for run in usable:
                found = (run, folder.run(run.name), other)
                self._runs.setdefault(digest_of(run.settings), []).append(found)
            progress.note(f"{path} has {count(len(usable), 'complete run')} of this data and code.")

    def __call__(self, wanted: RunRecord) -> RunFolder | None:
        """Finds the folder of a run that training `wanted` would only repeat."""
        settings = wanted.settings
        is_tuned = settings["eval.thresholds"] == "tuned" or settings["post.type"] != "median"
        objectives = list(self.manifest.space.objectives)
        for run, folder, other in self._runs.get(digest_of(settings), ()):
            # A run that helped to choose a configuration is no evidence for it.
            has_chosen = run.purpose in ("search", "race") and wanted.purpose == "confirmation"
            is_scored = all(name in run.metrics for name in objectives)
            is_tuned_otherwise = is_tuned and list(other.space.objectives) != objectives
            if is_scored and not (has_chosen or is_tuned_otherwise):
                return folder
        return None


def _why_incomparable(own: Manifest, other: Manifest) -> str | None:
    if (own.data_fingerprint, own.classes) != (other.data_fingerprint, other.classes):
        return "it has other data"
    shared = own.embeddings.keys() & other.embeddings.keys()
    if any(own.embeddings[source] != other.embeddings[source] for source in shared):
        return "it has other embeddings"
    if own.space.split != other.space.split:
        return "it has another split"
    has_folds = "folds" in (own.space.split or {})
    if has_folds and own.space.option("train.seed") != other.space.option("train.seed"):
        return "its seeds fall on other folds"
    if own.space.option("trainer.type") == "command":
        return "sedstudy cannot tell whether the script has changed"
    return None
