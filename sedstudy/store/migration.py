"""Turns what format 1 stored into today's records. Nothing else knows that older formats exist.

It only reads. In format 1 Optuna's journal was the record of the search, a confirmation run was
known by its folder's name, and a trial that was tried again took a new number.
"""

import datetime
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedstudy.errors import InputError
from sedstudy.store import layout
from sedstudy.store.json_files import Damaged, as_record, read_optional, read_record
from sedstudy.store.ledger import ConfirmationPlan, Launch, Ledger
from sedstudy.store.manifest import FORMAT_VERSION, Manifest
from sedstudy.store.run_folder import ERROR, RESULT, SETTINGS, RunFolder
from sedstudy.store.runs import Attempt, Failure, Rung, RunRecord, configuration_of

LATER_OPTIONS: dict[str, Any] = {
    "input.scaling": "dcase",
    "train.repeat_small_sources": False,
    "train.event_share": 0.0,
    "train.weak_unit": "window",
    "train.start_at_prior": False,
    "train.compile": False,
    "optimizer.muon": False,
    "optimizer.muon_lr_scale": 2.0,
    "eval.model": "student",
    "eval.psds_classes": [],
    "eval.ranking_classes": [],
    "eval.cross_validate_thresholds": False,
}
"""The options that are new since format 1 or have a new default, at the values that it had."""

_TYPE_DEFAULT = re.compile(r"the default (\S+) of (.+)")
# Optuna's codes for the journal's operations, and for a trial's states.
_CREATE_TRIAL, _SET_STATE, _SET_ATTRIBUTE = 4, 6, 8
_STATES = {0: "running", 1: "complete", 2: "pruned", 3: "failed"}

Stored = dict[str, Any]


def is_outdated(stored: Any, path: Path) -> bool:
    """Whether what was read from `path` has an earlier format.

    Raises:
        InputError: If it is not sedstudy's, or is from a later release.
    """
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} was not written by sedstudy. Choose another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path.parent} has study format {version}, and this sedstudy reads up to "
            f"{FORMAT_VERSION}. Upgrade sedstudy."
        )
    return version < FORMAT_VERSION


def migrate(folder: Path, stored: Stored) -> tuple[Manifest, Ledger]:
    """Reads a study of format 1, given the content of its manifest.

    Raises:
        InputError: If the folder is damaged.
    """
    try:
        launches = read_optional(folder / layout.LAUNCHES, list[Stored]) or []
        manifest = _manifest(folder, stored, launches)
        return manifest, _ledger(folder, manifest, launches)
    except (KeyError, TypeError, IndexError) as error:
        raise Damaged(folder, f"is damaged ({type(error).__name__}: {error})") from None


def migrate_single_run(folder: Path, stored: Stored) -> Stored:
    """Completes the description of a format 1 run from `sedstudy train`."""
    settings = read_optional(folder / SETTINGS, Stored)
    result = read_optional(folder / RESULT, Stored)
    embeddings = {}
    if settings and result and result["embedding_origin"]:
        embeddings[settings["embeddings.source"]] = _origins(result["embedding_origin"])
    return stored | {
        "format_version": FORMAT_VERSION,
        "settings": LATER_OPTIONS | settings if settings else {},
        "defaults": LATER_OPTIONS,
        "split": {},
        "embeddings": embeddings,
        "plugins": {},
    }


def migrate_model(stored: Stored) -> Stored:
    """Completes the description of a format 1 model."""
    origin = stored["embedding_origin"]
    return stored | {
        "settings": LATER_OPTIONS | stored["settings"],
        "embedding_origins": _origins(origin) if origin else [],
    }


def _origins(origin: str) -> list[str]:
    """The earliest releases stored an encoder's bare digest.

    Where the checkpoint lacks its mask weight, that digest took in a random one and proves nothing.
    """
    return [origin] if "-" in origin else [origin, f"{origin}-whole", "*-without-mask"]


def _manifest(folder: Path, stored: Stored, launches: list[Stored]) -> Manifest:
    defaults = dict(LATER_OPTIONS)
    type_defaults: dict[str, Stored] = {}
    for key, value in stored["space"]["defaults"].items():
        if of_type := _TYPE_DEFAULT.fullmatch(key):
            type_defaults.setdefault(of_type[2], {})[of_type[1]] = value
        else:
            defaults[key] = value
    # Format 1 pooled the runs of all versions of a plug-in.
    plugins: dict[str, list[str]] = {}
    for launch in launches:
        for module, digest in launch["plugins"].items():
            if digest not in plugins.setdefault(module, []):
                plugins[module].append(digest)
    changes = {
        "format_version": FORMAT_VERSION,
        "space": stored["space"] | {"defaults": defaults, "type_defaults": type_defaults},
        "embeddings": {name: _origins(origin) for name, origin in stored["embeddings"].items()},
        "plugins": plugins,
        "keeps_clips": True,
    }
    return as_record(stored | changes, Manifest, folder / layout.MANIFEST)


def _ledger(folder: Path, manifest: Manifest, launches: list[Stored]) -> Ledger:
    ledger = Ledger(launches=as_record(launches, list[Launch], folder / layout.LAUNCHES))
    excused = {number for launch in launches for number in launch.get("blameless", ())}
    plan = read_optional(folder / layout.CONFIRMATION_PLAN, Stored)
    confirmations = sorted(folder.glob(f"{layout.CONFIRM}/*-seed*/{SETTINGS}"))
    started = [path.parent.name for path in folder.glob(f"{layout.TRIALS}/*/{SETTINGS}")]
    entries = _read_journal(folder / layout.JOURNAL)

    expected = [int(name) + 1 for name in started if name.isdigit()]
    expected.append(plan["search_trials"] if plan else 0)
    if len(entries) < max(expected):
        problem = f"holds {len(entries)} of the study's {max(expected)} trials"
        exists = (folder / layout.JOURNAL).exists()
        raise Damaged(folder / layout.JOURNAL, problem if exists else "is missing")

    for number, entry in enumerate(entries):
        has_settings = (folder / layout.trial_path(number) / SETTINGS).exists()
        if entry.state == "running" and not has_settings and number == len(entries) - 1:
            # It was proposed and never started, so the search will propose it again.
            break
        trial = _trial(folder, number, entry, manifest)
        trial.attempts[-1].excused = number in excused
        ledger.add(trial)
        if "repeats" in entry.attributes:
            _link_repeat(folder, trial, ledger.trials[entry.attributes["repeats"]], entries)
    for path in confirmations:
        _add_confirmation(ledger, RunFolder(path.parent))
    for run in ledger:
        run.plugins = {module: digests[-1] for module, digests in manifest.plugins.items()}
    if plan:
        chosen_from = ledger.trials[: plan["search_trials"]]
        plan["complete_trials"] = sum(trial.state == "complete" for trial in chosen_from)
        ledger.confirmation = as_record(plan, ConfirmationPlan, folder / layout.CONFIRMATION_PLAN)
    return ledger


@dataclass
class _JournalEntry:
    attributes: Stored
    notes: Stored
    state: Any = "running"
    ended: float = 0.0


def _read_journal(path: Path) -> list[_JournalEntry]:
    """Replays the journal's lines. A killed launch may have left the last one torn."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    entries = []
    for index, line in enumerate(lines):
        try:
            operation = json.loads(line)
        except ValueError:
            if index == len(lines) - 1:
                break
            raise Damaged(path, f"is damaged in line {index + 1}") from None
        if operation["op_code"] == _CREATE_TRIAL:
            entries.append(_JournalEntry(operation["user_attrs"], operation["system_attrs"]))
        elif operation["op_code"] == _SET_ATTRIBUTE:
            entries[operation["trial_id"]].attributes |= operation["user_attr"]
        elif operation["op_code"] == _SET_STATE and operation["state"]:
            entry = entries[operation["trial_id"]]
            entry.state = _STATES[operation["state"]]
            ended = datetime.datetime.fromisoformat(operation["datetime_complete"])
            entry.ended = ended.timestamp()
    return entries


def _settings(run: RunFolder) -> Stored:
    return dict(sorted((LATER_OPTIONS | read_record(run.path / SETTINGS, Stored)).items()))


def _trial(folder: Path, number: int, entry: _JournalEntry, manifest: Manifest) -> RunRecord:
    attributes = entry.attributes
    run_folder = RunFolder(folder / layout.trial_path(number))
    trial = RunRecord(
        trial=number,
        purpose="search",
        settings=_settings(run_folder),
        chosen=attributes["chosen"],
        parameters=attributes["parameters"],
        is_baseline=attributes["baseline"],
        data=manifest.data_fingerprint,
        state=entry.state,
        attempts=[Attempt(launch=0)],
        ended=entry.ended,
        sampler_notes=entry.notes,
    )
    for name, rung in attributes.items():
        if name.startswith("rung_"):
            trial.rungs[int(name.removeprefix("rung_"))] = Rung(**rung)
    if trial.state == "complete":
        trial.metrics = attributes["metrics"]
    elif trial.state != "running" and attributes.get("failure"):
        trial.state = "failed"
        trial.attempts[-1].failure = _failure(run_folder) or Failure(**attributes["failure"])
    elif not all(rung.went_on for rung in trial.rungs.values()):
        trial.state = "pruned"
    return trial


def _failure(run: RunFolder) -> Failure | None:
    if not (run.path / ERROR).exists():
        return None
    heading, _, details = (run.path / ERROR).read_text("utf-8").strip().partition("\n\n")
    kind, _, message = heading.partition(":")
    content = {"kind": kind, "message": message.strip(), "details": details}
    return as_record(content, Failure, run.path / ERROR)


def _link_repeat(
    folder: Path, repeat: RunRecord, earlier: RunRecord, entries: list[_JournalEntry]
) -> None:
    """Marks the failed trial that `repeat` went on from, and counts the epochs that it took over.

    An epoch that was trained again took another time, which is the only trace of it.
    """

    def epochs_of(number: int) -> set[tuple[int, float]]:
        history = RunFolder(folder / layout.trial_path(number)).history()
        return {(epoch.epoch, epoch.seconds["train"]) for epoch in history}

    earlier.superseded = True
    repeat.attempts[:0] = earlier.attempts
    trained_before = set()
    number = repeat.trial
    while "repeats" in entries[number].attributes:
        number = entries[number].attributes["repeats"]
        trained_before |= epochs_of(number)
    repeat.inherited_epochs = len(epochs_of(repeat.trial) & trained_before)


def _add_confirmation(ledger: Ledger, folder: RunFolder) -> None:
    """Takes in a confirmation run, unless its settings are not those of the trial that it names."""
    named = re.fullmatch(r"(\d+)-seed(\d+)", folder.path.name)
    if not named or int(named[1]) >= len(ledger.trials):
        return
    trial = ledger.trials[int(named[1])]
    if configuration_of(_settings(folder)) != trial.configuration:
        return
    run = trial.again("confirmation", int(named[2]))
    run.attempts = [Attempt(launch=0, failure=_failure(folder))]
    history = folder.history()
    # The last epoch is in the history just before the result is written.
    was_closed = len(history) == run.epochs and not any(folder.path.glob(".writer-*"))
    if folder.has_result() or (was_closed and not run.attempts[0].failure):
        run.state = "complete"
        run.metrics = (history[-1].metrics if history else folder.result().metrics) or {}
    elif run.attempts[0].failure:
        run.state = "failed"
    ledger.add(run)
