"""`test`: freezes the shortlist, then scores the test split. Nothing else reads that split's features."""

import hashlib
from pathlib import Path
from typing import Any

from sedstudy.analysis.held_out import describe_use, frozen_runs, shortlisted_runs
from sedstudy.analysis.study import Study
from sedstudy.api import identity
from sedstudy.data.dataset import Dataset
from sedstudy.data.loading import load_dataset
from sedstudy.errors import InputError
from sedstudy.features.embeddings import is_same_origin
from sedstudy.features.inputs import input_options, prepare_inputs
from sedstudy.files import read_json, write_json
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.inference.model import load_detector
from sedstudy.inference.scoring import Decoding, Scorer
from sedstudy.models.base import Sizes
from sedstudy.options import allow_imports_from, is_plugin
from sedstudy.progress import Progress
from sedstudy.report.writing import write_report
from sedstudy.search.jobs import Run
from sedstudy.store.run_folder import WEIGHTS
from sedstudy.store.study_folder import StudyFolder
from sedstudy.training.catalogue import CATALOGUE
from sedstudy.training.hardware import best_device


def test(
    folder: str | Path, data: str | Path | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """For a shortlist that was scored before, returns the stored result. `data` is for a dataset that has moved."""
    progress, store = progress or Progress(), StudyFolder.open(folder)
    with store.exclusive():
        study = Study(store)
        shortlist = _shortlist(study)
        uses = store.test_uses()
        use = next((use for use in uses if frozen_runs(use) == shortlist), None)
        if use and (use / "results.json").exists():
            progress.note("This shortlist has been scored before, so this is the stored result.")
            return describe_use(study, use)
        dataset = _test_data(study, data, progress)
        if use is None:
            use = store.path / "test" / f"use-{len(uses) + 1:03d}"
            plan = study.confirmation_plan if study.is_confirmed else None
            frozen = {
                "frozen": identity.now(),
                "search_trials": len(study.records),
                "confirmation": plan,
                "runs": list(shortlist.values()),
            }
            write_json(use / "shortlist.json", frozen)
        if len(store.test_uses()) > 1:
            progress.note(
                "The study has changed since the test split was first scored. "
                f"The report shows all {len(store.test_uses())} uses."
            )
        write_json(use / "results.json", _score(study, list(shortlist.values()), dataset, progress))
    write_report(study := Study(store))
    return describe_use(study, use)


def _shortlist(study: Study) -> dict[Run, dict[str, Any]]:
    if not study.front_numbers:
        raise InputError(f"{study.folder.path} has no complete trial to test.")
    if study.state != "finished" or (study.manifest["confirm"] and not study.is_confirmed):
        raise InputError(
            f"{study.folder.path} is unfinished, and the test split is for the final shortlist. "
            "Launch it again to finish it, "
            "with a lower budget or --set confirm=null if need be."
        )
    shortlist = {}
    for run in shortlisted_runs(study):
        weights = hashlib.sha256((study.folder.run(*run).path / WEIGHTS).read_bytes()).hexdigest()[
            :24
        ]
        shortlist[run] = {
            **run._asdict(),
            "weights": weights,
            "decoding": study.result(*run)["decoding"],
        }
    return shortlist


def _test_data(study: Study, data: str | Path | None, progress: Progress) -> Dataset:
    if "test" not in study.data["parts"]:
        raise InputError(f"{study.folder.path}: the study's dataset has no test split.")
    if data is None and not Path(study.manifest["data"]).exists():
        raise InputError(
            f"The study's data is no longer at {study.manifest['data']}. Give its place with --data."
        )
    dataset = load_dataset(
        Path(data or study.manifest["data"]), progress, read_json(study.folder.data_file("split"))
    )
    if changes := list(identity.data_changes(study.folder, dataset)):
        raise InputError(f"{dataset.origin} is not the study's dataset: {'; '.join(changes)}.")
    if not dataset.truth("test", study.option("eval.annotators"))[0].present:
        raise InputError(
            f"{dataset.origin}: the test split's truth has no event, so nothing can be scored on it."
        )
    return dataset


def _score(
    study: Study, shortlist: list[dict[str, Any]], dataset: Dataset, progress: Progress
) -> list[dict[str, Any]]:
    runs = [study.folder.run(entry["trial"], entry["seed"]) for entry in shortlist]
    stored = [run.settings() or {} for run in runs]
    if any(
        is_plugin(settings.get(slot.key, "")) for settings in stored for slot in CATALOGUE.slots
    ):
        allow_imports_from(Path(study.manifest["plugin_folder"]))
    all_settings = list(map(CATALOGUE.complete, stored))
    clips, results = dataset.parts["test"], []
    inputs = {
        options: prepare_inputs(options, [clips], progress)
        for options in dict.fromkeys(map(input_options, all_settings))
    }
    with progress.task("Scoring the test split", len(runs)) as advance:
        for entry, run, settings in zip(shortlist, runs, all_settings, strict=True):
            result, own_inputs = run.result() or {}, inputs[input_options(settings)]
            same_origin = is_same_origin(result["embedding_origin"], own_inputs.embedding_origin)
            if settings["embeddings.source"] != "arrays" and not same_origin:
                raise InputError(
                    f"The encoder '{settings['embeddings.source']}' has other weights than the study was trained with."
                )
            detector = load_detector(
                settings, Sizes(**result["sizes"]), run.path / WEIGHTS, best_device()
            )
            framing = Framing.of(settings, detector.network.time_pool)
            raw = score_recordings(detector, framing, [own_inputs[clip] for clip in clips])
            scorer = Scorer(dataset, "test", settings, raw.scores.frames, framing.frame_seconds)
            decoding = Decoding(**entry["decoding"])
            evaluation = scorer.with_frozen(raw, decoding).evaluation
            results.append(
                {
                    "trial": entry["trial"],
                    "seed": entry["seed"],
                    "metrics": evaluation.metrics,
                    "without_post_processing": scorer.unprocessed(raw),
                    "per_class": evaluation.per_class,
                }
            )
            advance(1)
    return results
