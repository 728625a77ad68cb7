"""Everything that is read and checked before anything trains."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedstudy.api.arguments import Overrides, data_path
from sedstudy.config.parameters import read_space
from sedstudy.config.space import MAX_CELLS, Space
from sedstudy.config.space_file import SpaceFile, Study, load_space_file
from sedstudy.data import demo
from sedstudy.data.dataset import Dataset, Finding
from sedstudy.data.loading import check_votes, load_dataset
from sedstudy.errors import InputError, count, suggestion
from sedstudy.features.embeddings import ARRAYS, NONE, EmbeddingOptions
from sedstudy.features.inputs import check_arrays, input_options, prepare_inputs
from sedstudy.features.mel import MelOptions
from sedstudy.inference.postprocessing import POST
from sedstudy.metrics.events import ticks
from sedstudy.metrics.names import METRICS, better_direction, threshold_metric
from sedstudy.models.base import Sizes
from sedstudy.options import allow_imports_from, is_plugin
from sedstudy.progress import Progress
from sedstudy.training.catalogue import CATALOGUE, find_idle, supervised_branches
from sedstudy.training.contracts import check_contract
from sedstudy.training.trial_data import TrialData


@dataclass(frozen=True)
class Plan:
    file: SpaceFile
    space: Space
    dataset: Dataset
    notes: list[str]

    @property
    def study(self) -> Study:
        return self.file.study

    @property
    def plugin_folder(self) -> Path:
        return self.file.resolve(self.study.plugins)

    @property
    def plugins(self) -> list[str]:
        return sorted(
            {
                name
                for slot in CATALOGUE.slots
                for name in self.values_of(slot.key)
                if is_plugin(name)
            }
        )

    def values_of(self, name: str) -> list[Any]:
        """Each value of an option that a trial may have, the baseline's first. Of a range, its ends."""
        searched = [
            value for axis in self.space.axes if axis.name == name for value in axis.examples
        ]
        unconditional = any(axis.name == name and not axis.when for axis in self.space.axes)
        otherwise = [] if unconditional else [CATALOGUE.complete(self.space.fixed)[name]]
        return list(dict.fromkeys([self.space.baseline.settings[name], *searched, *otherwise]))

    def input_options(self) -> list[tuple[MelOptions, EmbeddingOptions]]:
        settings = self.space.baseline.settings
        names = [name for name in settings if name.startswith(("features.", "embeddings."))]
        found = []
        for values in itertools.product(*map(self.values_of, names)):
            try:
                found.append(
                    input_options(self.space.point(dict(zip(names, values, strict=True))).settings)
                )
            except ValueError:
                # The space was checked, so this is a mixture that its conditions rule out.
                continue
        return list(dict.fromkeys(found))

    def trial_data(self, progress: Progress, baseline_only: bool = False) -> TrialData:
        """Computes the features that are not cached yet. The test clips stay out of it."""
        dataset = dataclasses.replace(
            self.dataset, parts=self.dataset.parts | {"test": []}, findings=[], split={}
        )
        wanted = (
            [input_options(self.space.baseline.settings)] if baseline_only else self.input_options()
        )
        inputs = {
            options: prepare_inputs(options, list(dataset.parts.values()), progress)
            for options in wanted
        }
        return TrialData(dataset, inputs, list(self.study.objectives))


def read_study(space: str | Path, overrides: Overrides) -> tuple[SpaceFile, Space]:
    """The part of the plan that needs no data, and so fails fast."""
    file = load_space_file(space, overrides)
    for name, direction in file.study.objectives.items():
        if name not in METRICS:
            raise file.document.error(
                ("objectives", name), f"unknown metric '{name}'. {suggestion(name, METRICS)}"
            )
        if direction != better_direction(name):
            raise file.document.error(
                ("objectives", name),
                f"to {direction} {name} finds the worst trial. Write {better_direction(name)}.",
            )
    # Other post-processing changes the scores' scale, which leaves 0.5 without a meaning.
    if (
        threshold_metric(file.study.objectives)
        or file.study.parameters.get("post.type", "median") != "median"
    ):
        file.study.parameters.setdefault("eval.thresholds", "tuned")
    allow_imports_from(file.resolve(file.study.plugins))
    return file, read_space(file, CATALOGUE)


def make_plan(
    file: SpaceFile,
    space: Space,
    data: str | Path | None,
    progress: Progress,
    stored_split: Mapping[str, str] | None = None,
) -> Plan:
    notes = []
    if data is None and file.study.data == demo.NAME:
        notes.append(
            "The demo's corpus is synthetic and its annotators are simulated, so its scores say nothing about "
            "real audio."
        )
    dataset = load_dataset(data_path(file, data), progress, stored_split)
    space = space.given_data(functools.partial(find_idle, dataset=dataset))
    notes += [f"Dropped the axis {name}: {reason}." for name, reason in space.dropped.items()]
    for key in (
        slot.key
        for slot in CATALOGUE.slots
        if space.fixed.get(slot.key, slot.default) != slot.default
    ):
        points = [space.point(chosen) for chosen in space.probes()]
        if all(key in point.idle for point in points):
            notes.append(
                f"{key} {space.fixed[key]} does nothing here: {points[0].idle[key].reason}."
            )
    plan = Plan(file, space, dataset, notes)
    if not any(supervised_branches(space.baseline.settings, dataset)):
        raise InputError(
            f"{file.path}: no loss on labels has any weight with this data, so nothing would be learned."
        )
    if ARRAYS in plan.values_of("embeddings.source"):
        check_arrays(clip for clips in dataset.parts.values() for clip in clips)
    _check_plugins(plan)
    if dataset.has_annotators("validation") or dataset.has_annotators("test"):
        against = {"majority": "their majority", "each": "each annotator in turn"}[
            space.baseline.settings["eval.annotators"]
        ]
        notes.append(
            f"The scored clips have several annotators. Scores are against {against} (eval.annotators)."
        )
    if space.baseline.settings["eval.annotators"] == "majority":
        check_votes(dataset)
    _check_cross_validation(plan)
    seconds = min(plan.values_of("train.clip_seconds"))
    if long := [
        clip.name for clip in dataset.parts["weak"] if clip.duration >= ticks(1.5 * seconds)
    ]:
        message = (
            f"{count(len(long), 'weak clip')} longer than train.clip_seconds, whose every window gets the whole "
            "clip's tags"
        )
        dataset.findings.append(Finding("long_weak", str(dataset.origin), message, long))
    return plan


def _check_cross_validation(plan: Plan) -> None:
    if len({clip.digest for clip in plan.dataset.parts["validation"]}) > 1:
        return
    for kind in plan.values_of(POST.key):
        if (
            len(POST.build(CATALOGUE.complete(plan.space.fixed | {POST.key: kind}), 0.1).choices())
            > 1
        ):
            raise InputError(
                f"post.type {kind} is chosen on some validation recordings and scored on the others, but "
                f"{plan.dataset.origin} has only one. Cut it into parts, or use post.type median."
            )


def check_budget(plan: Plan) -> None:
    study = plan.study
    if study.sampler.type == "grid" and plan.space.cells() is None:
        raise plan.file.document.error(
            ("sampler",),
            f"the grid has more than the limit of {MAX_CELLS:,} cells. Use another sampler.",
        )
    if (
        study.sampler.type != "grid"
        and not (study.budget.trials or study.budget.hours)
        and plan.space.axes
    ):
        raise plan.file.document.error(
            ("budget",), "the search needs a budget, such as 'budget: {trials: 24}'."
        )


def contract_sizes(settings: Mapping[str, Any], classes: int = 3, annotators: int = 2) -> Sizes:
    embedding = 0 if settings["embeddings.source"] == NONE else 8
    return Sizes(classes, settings["features.mels"], max(annotators, 1), embedding, hidden=8)


def _check_plugins(plan: Plan) -> None:
    """Each plug-in, with each of its searched options at each of its values or ends."""
    space = plan.space
    for slot in CATALOGUE.slots:
        variants = [
            {},
            *(
                {axis.name: value}
                for axis in space.axes
                if axis.name.startswith(f"{slot.prefix}.")
                for value in axis.examples
            ),
        ]
        for name in filter(is_plugin, plan.values_of(slot.key)):
            distinct: list[dict[str, Any]] = []
            for variant in variants:
                settings = CATALOGUE.complete(space.fixed | variant | {slot.key: name})
                if settings not in distinct:
                    distinct.append(settings)
                    check_contract(
                        slot,
                        settings,
                        contract_sizes(
                            settings, len(plan.dataset.classes), len(plan.dataset.annotators)
                        ),
                    )
