"""Checks that a space and its data can be trained together."""

import dataclasses
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from sedstudy.config.space import MAX_CELLS, Space
from sedstudy.config.space_file import SpaceFile
from sedstudy.data.band import refuse_events_above
from sedstudy.data.dataset import Finding, fold_name
from sedstudy.data.loading import StoredChoice, check_votes
from sedstudy.data.summary import summarise
from sedstudy.errors import InputError, count, some_of, suggestion
from sedstudy.execution.cards import refuse_unseen_cards
from sedstudy.execution.resources import Node, Share, plan_share, this_machine
from sedstudy.features.embeddings import ARRAYS, NONE
from sedstudy.features.encoder import Encoder
from sedstudy.features.inputs import check_arrays
from sedstudy.metrics.events import ticks
from sedstudy.models.base import Sizes
from sedstudy.options import Settings, Slot, is_plugin
from sedstudy.progress import Progress
from sedstudy.scoring.postprocessing import POST
from sedstudy.study.automatic import resolved
from sedstudy.study.ceiling import ceiling_of
from sedstudy.study.estimating import estimate
from sedstudy.study.planning import Plan, join_data, space_of
from sedstudy.study.power import power_of
from sedstudy.training.catalogue import CATALOGUE, catalogue_for, situation_of
from sedstudy.training.command import COMMAND, GIVEN, parameters_of, unknown_placeholders
from sedstudy.training.contracts import check_contract
from sedstudy.training.own_trainer import TRAINER, training_clips
from sedstudy.training.trainer_contract import check_trainer, made_up_clips
from sedstudy.training.windows import MAX_WINDOWS_OF_WEAK_CLIP

_LOSS_WEIGHTS = ("loss.strong.weight", "loss.weak.weight", "loss.weak.from_strong")


def make_plan(
    file: SpaceFile,
    space: Space,
    data: str | Path | None,
    progress: Progress,
    stored: StoredChoice | None = None,
) -> Plan:
    """Joins a space to its data, and runs every check that needs both.

    Raises:
        InputError: If some trial could not be trained or scored.
    """
    plan = join_data(file, space, data, progress, stored)
    if plan.has_own_trainer:
        _check_own_trainer(plan)
    else:
        _check_built_in_trainer(plan, is_new=stored is None)
    _check_annotators(plan)
    _check_scored_classes(plan)
    _check_cross_validation(plan)
    return plan


def _check_built_in_trainer(plan: Plan, is_new: bool) -> None:
    if is_new:
        # A study that has begun goes on as it is.
        _check_something_is_learned(plan)
        tops = [mel.max_hz or mel.sample_rate / 2 for mel, _ in plan.input_options()]
        refuse_events_above(plan.dataset, max(tops))
    if ARRAYS in plan.values_of("embeddings.source"):
        check_arrays(clip for clips in plan.dataset.parts.values() for clip in clips)
    for slot in CATALOGUE.slots:
        _check_plugins(plan, slot)
    _note_long_weak_clips(plan)


def _check_own_trainer(plan: Plan) -> None:
    space = plan.space
    settings = space.baseline.settings
    _check_plugins(plan, POST)
    if settings[TRAINER.key] == COMMAND:
        keys = ("parameters", "trainer.command")
        if not settings["trainer.command"]:
            message = "trainer.type command needs trainer.command, a list of arguments."
            raise plan.file.document.error(keys, message)
        for name in parameters_of(settings).keys() & GIVEN:
            message = f"sedstudy fills in {{{name}}} itself. Give trainer.{name} another name."
            raise plan.file.document.error(("parameters", f"trainer.{name}"), message)
        if unknown := unknown_placeholders(settings):
            message = (
                f"nothing fills in {{{unknown[0]}}}. Add trainer.{unknown[0]} to 'parameters'."
            )
            raise plan.file.document.error(keys, message)
    for kind in filter(is_plugin, plan.values_of(TRAINER.key)):
        settings = space.point(space.baseline_choices | {TRAINER.key: kind}).settings
        check_trainer(settings, plan.dataset.classes, training_clips(plan.dataset))


def check_study(
    file: SpaceFile, data: str | Path | None, on_cluster: bool, timed: bool, progress: Progress
) -> dict[str, Any]:
    """Runs all that a launch checks, and summarises the data, the space and the resources.

    With `timed` it also estimates the study's cost on this machine.
    """
    share = local_share(file, on_cluster)
    file = resolved(file, data, share, progress)
    plan = make_plan(file, space_of(file), data, progress)
    check_budget(plan)
    for embedding in {embedding for _, embedding in plan.input_options()}:
        if embedding.source not in (NONE, ARRAYS):
            Encoder(embedding)
    return {
        "data": dataclasses.asdict(summarise(plan.dataset)),
        "space": dataclasses.asdict(plan.space.summary(plan.spec)),
        "resources": None if on_cluster else vars(share),
        "power": dataclasses.asdict(power_of(plan.dataset)),
        "ceiling": {} if plan.has_own_trainer else ceiling_of(plan),
        "estimate": dataclasses.asdict(estimate(plan, share, progress)) if timed else None,
        "notes": plan.notes,
    }


def local_share(file: SpaceFile, on_cluster: bool) -> Share:
    """Plans each run's share of this machine. For a cluster that is only a guess.

    Raises:
        InputError: If the machine cannot give what is asked, or has cards that torch cannot use.
    """
    machine = local_machine()
    if on_cluster:
        return plan_share(file.spec.resources, [machine], can_grow=True)
    refuse_unseen_cards(machine, file.spec.resources)
    return plan_share(file.spec.resources, [machine])


def local_machine() -> Node:
    """Describes this machine, with the cards that torch can use."""
    return this_machine(torch.cuda.device_count() if torch.cuda.is_available() else 0)


def check_budget(plan: Plan) -> None:
    """Checks that the search has an end.

    Raises:
        InputError: If it has none, or is a grid past the limit.
    """
    spec = plan.spec
    if spec.sampler.type == "grid":
        if plan.space.cells() is None:
            message = (
                f"the grid has more than the limit of {MAX_CELLS:,} cells. Use another sampler."
            )
            raise plan.file.document.error(("sampler",), message)
    elif plan.space.axes and not (spec.budget.trials or spec.budget.hours or spec.budget.within):
        message = "the search needs a budget, such as 'budget: {trials: 24}'."
        raise plan.file.document.error(("budget",), message)


def check_one_plugin(key: str, name: str, options: Mapping[str, Any]) -> None:
    """Runs the contract tests of one class, with the given options.

    Raises:
        InputError: If it breaks its contract.
    """
    if key == TRAINER.key:
        given = {key: name, **options}
        classes = ["first", "second", "third"]
        check_trainer(catalogue_for(given).checked(given), classes, made_up_clips(classes))
        return
    slots = {slot.key: slot for slot in CATALOGUE.slots}
    if key not in slots:
        raise InputError(f"'{key}' takes no plug-in. {suggestion(key, slots)}")
    settings = CATALOGUE.checked({key: name, **options})
    check_contract(slots[key], settings, contract_sizes(settings))


def contract_sizes(settings: Settings, classes: int = 3, annotators: int = 2) -> Sizes:
    """Makes the small sizes that contracts are tested at."""
    embedding = 0 if settings.get("embeddings.source", NONE) == NONE else 8
    return Sizes(classes, settings.get("features.mels", 1), max(annotators, 1), embedding, hidden=8)


def _check_something_is_learned(plan: Plan) -> None:
    """Tries the baseline, and every mixture of loss weights that a trial can have."""
    space = plan.space
    for chosen in (space.baseline_choices, *space.combinations_of(_LOSS_WEIGHTS)):
        situation = situation_of(space.catalogue.complete(space.fixed | chosen), plan.dataset)
        if not (situation.strong_loss_acts or situation.weak_loss_acts):
            weights = [f"{name} {chosen[name]}" for name in _LOSS_WEIGHTS if name in chosen]
            where = f" in the trial with {' and '.join(weights)}" if weights else ""
            advice = " Leave that trial out with a 'when'." if weights else ""
            raise InputError(
                f"{plan.file.path}: no loss on labels has any weight with this data{where}, "
                f"so nothing would be learned.{advice}"
            )


def _check_plugins(plan: Plan, slot: Slot) -> None:
    """Tests each plug-in, with each of its searched options at each of its values or ends."""
    space = plan.space
    variants: list[dict[str, Any]] = [{}]
    for axis in space.axes:
        if axis.name.startswith(f"{slot.prefix}."):
            variants += [{axis.name: value} for value in axis.examples]
    tested: list[dict[str, Any]] = []
    for name, variant in itertools.product(filter(is_plugin, plan.values_of(slot.key)), variants):
        settings = space.catalogue.complete(space.fixed | variant | {slot.key: name})
        if settings not in tested:
            tested.append(settings)
            dataset = plan.dataset
            sizes = contract_sizes(settings, len(dataset.classes), len(dataset.annotators))
            check_contract(slot, settings, sizes)


def _check_annotators(plan: Plan) -> None:
    dataset = plan.dataset
    by_majority = plan.space.baseline.settings["eval.annotators"] == "majority"
    if dataset.has_annotators("validation") or dataset.has_annotators("test"):
        against = "their majority" if by_majority else "each annotator in turn"
        plan.notes.append(
            "The scored clips have several annotators. "
            f"Scores are against {against} (eval.annotators)."
        )
    if by_majority:
        check_votes(dataset)


def _check_scored_classes(plan: Plan) -> None:
    dataset = plan.dataset
    parts = {"validation": dataset.parts["validation"], "test": dataset.parts["test"]}
    parts |= {fold_name(at): own["validation"] for at, own in enumerate(dataset.other_folds, 1)}
    for option, part in itertools.product(("eval.psds_classes", "eval.ranking_classes"), parts):
        names = plan.space.baseline.settings[option]
        present = {dataset.classes[label] for clip in parts[part] for label in clip.tags}
        if names and present and not present.intersection(names):
            raise InputError(
                f"{option} names no class that has events in {part}. "
                f"{suggestion(names[0], sorted(present))}"
            )
        if present and (absent := [name for name in names if name not in present]):
            plan.notes.append(f"{option} has classes without events in {part}: {some_of(absent)}.")


def _check_cross_validation(plan: Plan) -> None:
    if plan.dataset.fewest_validation_recordings > 1:
        return
    where = (
        "chosen on some validation recordings and scored on the others, but "
        f"{plan.dataset.origin} has only one{' in a fold' if plan.dataset.other_folds else ''}. "
        "Cut it into parts"
    )
    for kind in plan.values_of(POST.key):
        settings = plan.space.catalogue.complete(plan.space.fixed | {POST.key: kind})
        if len(POST.build(settings, 0.1).choices()) > 1:
            raise InputError(f"post.type {kind} is {where}, or use post.type median.")
    if settings["eval.thresholds"] == "tuned" and settings["eval.cross_validate_thresholds"]:
        raise InputError(f"Tuned thresholds are {where}, or set eval.thresholds to 0.5.")


def _note_long_weak_clips(plan: Plan) -> None:
    dataset = plan.dataset
    limit = ticks(MAX_WINDOWS_OF_WEAK_CLIP * min(plan.values_of("train.clip_seconds")))
    if long := [clip.name for clip in dataset.parts["weak"] if clip.duration > limit]:
        message = (
            f"{count(len(long), 'weak clip')} longer than {MAX_WINDOWS_OF_WEAK_CLIP} windows, "
            "of which a step sees only that many"
        )
        dataset.findings.append(Finding("long_weak", str(dataset.origin), message, long))
