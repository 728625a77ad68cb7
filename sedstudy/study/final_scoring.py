"""Freezes the shortlist, then scores the test split. Nothing else reads that split's features."""

import functools
import itertools
from pathlib import Path

from sedstudy.analysis.held_out import shortlisted_runs
from sedstudy.analysis.study import Study
from sedstudy.data.dataset import Dataset
from sedstudy.data.summary import summarise
from sedstudy.errors import InputError, Unfinished
from sedstudy.features.embeddings import ARRAYS, NONE, EmbeddingOptions
from sedstudy.features.encoder import is_accepted_origin
from sedstudy.features.inputs import Inputs, input_options, prepare_inputs
from sedstudy.features.mel import MelOptions
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.inference.networks import load_detector, read_weights
from sedstudy.progress import Progress
from sedstudy.scoring.scorer import RawScores, Scorer, mean_of
from sedstudy.store import locking
from sedstudy.store.held_out import FrozenRun, Shortlist, TestedRun
from sedstudy.store.outputs import Decoding
from sedstudy.store.runs import RunRecord
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study import identity, plugin_versions
from sedstudy.study.decoding import tune_decoding
from sedstudy.training.command import CommandTrainer, ScriptFailed
from sedstudy.training.hardware import best_device
from sedstudy.training.own_trainer import OwnTrainer
from sedstudy.training.trial import make_trainer
from sedstudy.training.trial_data import TrialData


def score_test_split(folder: StudyFolder, data: str | Path | None, progress: Progress) -> int:
    """Scores the study's shortlist, unless that has been done, and returns the use's number.

    Raises:
        InputError: If the study is unfinished, or its data, encoder or plug-ins have changed.
    """
    with locking.exclusive(folder.path):
        study = Study(folder)
        runs = _finished_shortlist(study)
        if not all(folder.run(run.name).has_scores() for run in runs):
            raise InputError(
                "The script gave only numbers, so sedstudy cannot score the test split."
            )
        frozen = [_freeze(study, run) for run in runs]
        use = next((use for use in study.test_uses if _same(use.shortlist.runs, frozen)), None)
        if use and use.results:
            progress.note("This shortlist has been scored before, so this is the stored result.")
            return use.number

        plugin_versions.import_as_they_ran(study.manifest, runs)
        dataset = _test_data(study, data, progress)
        number = use.number if use else len(study.test_uses) + 1
        if use is None:
            shortlist = Shortlist(
                frozen=identity.now(),
                search_trials=len(study.records),
                confirmation=study.ledger.confirmation if study.is_confirmed else None,
                runs=frozen,
                coverage=summarise(dataset).parts["test"].coverage,
            )
            folder.save_shortlist(number, shortlist)
        if (uses := max(number, len(study.test_uses))) > 1:
            progress.note(
                "The study has changed since the test split was first scored. "
                f"The report shows all {uses} uses."
            )
        folder.save_test_results(number, *_score_all(study, runs, frozen, dataset, progress))
        return number


def _finished_shortlist(study: Study) -> list[RunRecord]:
    if not study.front_numbers:
        raise InputError(f"{study.folder.path} has no complete trial to test.")
    if study.state != "finished" or (study.manifest.confirm and not study.is_confirmed):
        raise InputError(
            f"{study.folder.path} is unfinished, and the test split is for the final shortlist. "
            "Launch it again to finish it, with a lower budget or --set confirm=null if need be."
        )
    return shortlisted_runs(study)


def _freeze(study: Study, run: RunRecord) -> FrozenRun:
    stored = study.folder.run(run.name)
    seed = None if run.purpose == "search" else run.seed
    return FrozenRun(run.trial, seed, stored.weights_digest(), stored.result().decoding)


def _same(first: list[FrozenRun], second: list[FrozenRun]) -> bool:
    return len(first) == len(second) and all(run in second for run in first)


def _test_data(study: Study, data: str | Path | None, progress: Progress) -> Dataset:
    manifest = study.manifest
    if "test" not in study.data.parts:
        raise InputError(f"{study.folder.path}: the study's dataset has no test split.")
    dataset = identity.reload_dataset(study.folder, manifest, data, progress)
    truth, _ = dataset.truth("test", manifest.space.option("eval.annotators"))
    if not truth.present:
        raise InputError(
            f"{dataset.origin}: the test split's truth has no event, so it cannot be scored."
        )
    return dataset


def _score_all(
    study: Study,
    runs: list[RunRecord],
    frozen: list[FrozenRun],
    dataset: Dataset,
    progress: Progress,
) -> tuple[list[TestedRun], list[TestedRun]]:
    """Gives the scores of each run, and of each confirmed trial's ensemble."""
    forward = _Forward(study, dataset, progress)
    results = []
    ensembles = []
    decodings = {run.name: entry.decoding for run, entry in zip(runs, frozen, strict=True)}
    with progress.task("Scoring the test split", len(runs)) as advance:
        for trial, own in itertools.groupby(runs, key=lambda run: run.trial):
            fresh = []
            outputs = []
            for run in own:
                raw, scorer = forward(run)
                seed = None if run.purpose == "search" else run.seed
                results.append(_tested(trial, seed, scorer, raw, decodings[run.name]))
                if seed is not None:
                    fresh.append(run)
                    outputs.append(raw)
                advance(1)
            if len(fresh) > 1:
                decoding = tune_decoding(study, fresh, dataset).decoding
                ensembles.append(_tested(trial, None, scorer, mean_of(outputs), decoding))
    return results, ensembles


class _Forward:
    """Runs a stored run over the test clips, whatever its trainer."""

    def __init__(self, study: Study, dataset: Dataset, progress: Progress) -> None:
        self.study = study
        self.dataset = dataset
        self.clips = dataset.parts["test"]
        self.progress = progress
        self._inputs = functools.cache(self._prepare_inputs)

    def __call__(self, run: RunRecord) -> tuple[RawScores, Scorer]:
        has_own_trainer = "trainer.type" in run.settings
        raw, frame_seconds = self._own(run) if has_own_trainer else self._built_in(run)
        objectives = list(self.study.objectives)
        frames = raw.scores.frames
        return raw, Scorer(self.dataset, "test", run.settings, frames, frame_seconds, objectives)

    def _built_in(self, run: RunRecord) -> tuple[RawScores, float]:
        stored = self.study.folder.run(run.name)
        detector = load_detector(run.settings, stored.result().sizes, stored.weights, best_device())
        framing = Framing.of(run.settings, detector.network.time_pool)
        inputs = self._inputs(input_options(run.settings))
        recordings = [inputs[clip] for clip in self.clips]
        return score_recordings(detector, framing, recordings), framing.frame_seconds

    def _prepare_inputs(self, options: tuple[MelOptions, EmbeddingOptions]) -> Inputs:
        inputs = prepare_inputs(options, [self.clips], self.progress)
        source = options[1].source
        accepted = self.study.manifest.embeddings.get(source, [])
        # The test clips have arrays of their own, so only an encoder can be compared.
        is_encoder = source not in (NONE, ARRAYS)
        if is_encoder and not is_accepted_origin(inputs.embedding_origin or "", accepted):
            raise InputError(
                f"The encoder '{source}' has other weights than the study was trained with."
            )
        return inputs

    def _own(self, run: RunRecord) -> tuple[RawScores, float]:
        study = self.study
        stored = study.folder.run(run.name)
        space_folder = Path(study.manifest.plugin_folder)
        data = TrialData(self.dataset, {}, list(study.objectives), study.search_seed, space_folder)
        trainer = make_trainer(run.settings, data.for_seed(run.seed), stored)
        if isinstance(trainer, OwnTrainer):
            trainer.load_weights(read_weights(stored.weights))
            return trainer.score(self.clips), trainer.frame_seconds
        assert isinstance(trainer, CommandTrainer)
        try:
            raw = trainer.predict(self.clips)
        except ScriptFailed as error:
            raise Unfinished(f"Scoring {run.name} on the test split failed. {error}") from None
        if isinstance(raw, dict):
            raise Unfinished(f"The script wrote no score files for {run.name} on the test split.")
        return raw, trainer.frame_seconds


def _tested(
    trial: int, seed: int | None, scorer: Scorer, raw: RawScores, decoding: Decoding
) -> TestedRun:
    scored = scorer.with_frozen(raw, decoding)
    return TestedRun(
        trial=trial,
        seed=seed,
        metrics=scored.evaluation.metrics,
        without_post_processing=scorer.unprocessed(raw),
        per_class=scored.evaluation.per_class,
        resamples=scorer.resamples(scored),
        decoding=decoding,
    )
