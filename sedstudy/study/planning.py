"""Everything that is read and checked before anything trains."""

import dataclasses
import functools
import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedstudy.config.parameters import read_space
from sedstudy.config.space import Space
from sedstudy.config.space_file import SpaceFile, StudySpec
from sedstudy.data import demo
from sedstudy.data.dataset import Dataset
from sedstudy.data.loading import StoredChoice, load_dataset
from sedstudy.errors import InputError
from sedstudy.features.cache import Helpers
from sedstudy.features.embeddings import EmbeddingOptions
from sedstudy.features.inputs import input_options, prepare_inputs
from sedstudy.features.mel import MelOptions
from sedstudy.metrics.names import better_direction, settings_of, threshold_metric
from sedstudy.options import allow_imports_from, is_plugin
from sedstudy.progress import Progress
from sedstudy.store.manifest import Definition
from sedstudy.training.catalogue import BUILT_IN, catalogue_for, find_idle
from sedstudy.training.own_trainer import TRAINER
from sedstudy.training.trial_data import TrialData


@dataclass(frozen=True)
class Plan:
    """A space file, joined to the data that it is to be searched on."""

    file: SpaceFile
    space: Space
    dataset: Dataset
    notes: list[str]

    @property
    def spec(self) -> StudySpec:
        """The space file's keys."""
        return self.file.spec

    @property
    def plugin_folder(self) -> Path:
        """Where plug-ins that are not installed are looked for."""
        return self.file.resolve(self.spec.plugins)

    @property
    def plugins(self) -> list[str]:
        """Every plug-in that a trial may use, as `module:Class`."""
        kinds = {kind for slot in self.space.catalogue.slots for kind in self.values_of(slot.key)}
        return sorted(filter(is_plugin, kinds))

    @property
    def has_own_trainer(self) -> bool:
        """Whether `trainer.type` takes the place of the built-in trainer."""
        return TRAINER.key in self.space.baseline.settings

    def values_of(self, name: str) -> list[Any]:
        """Lists the values that an option may have, the baseline's first. Of a range, its ends."""
        values = [self.space.baseline.settings[name]]
        values += [own[name] for own in self.space.included.values() if name in own]
        axis = next((axis for axis in self.space.axes if axis.name == name), None)
        if axis:
            values += axis.examples
        if axis is None or axis.when:
            values.append(self.space.catalogue.complete(self.space.fixed)[name])
        return list(dict.fromkeys(values))

    def input_options(self) -> list[tuple[MelOptions, EmbeddingOptions]]:
        """Lists every kind of features and embeddings that a trial may need."""
        if self.has_own_trainer:
            return []
        settings = self.space.baseline.settings
        names = [name for name in settings if name.startswith(("features.", "embeddings."))]
        found = []
        for values in itertools.product(*map(self.values_of, names)):
            chosen = dict(zip(names, values, strict=True))
            try:
                found.append(input_options(self.space.point(chosen).settings))
            except ValueError:
                # The space was checked, so this is a mixture that its conditions rule out.
                continue
        return list(dict.fromkeys(found))

    def trial_data(
        self, progress: Progress, baseline_only: bool = False, helpers: Helpers | None = None
    ) -> TrialData:
        """Computes the features that are not cached yet. The test clips stay out of it."""
        parts = {**self.dataset.parts, "test": []}
        dataset = dataclasses.replace(self.dataset, parts=parts, findings=[], split={})
        wanted = self.input_options()
        if baseline_only and wanted:
            wanted = [input_options(self.space.baseline.settings)]
        groups = list(parts.values())
        known = {clip.path for clips in groups for clip in clips}
        in_folds = [clip for fold in dataset.other_folds for own in fold.values() for clip in own]
        if further := {clip.path: clip for clip in in_folds if clip.path not in known}:
            groups.append(list(further.values()))
        inputs = {options: prepare_inputs(options, groups, progress, helpers) for options in wanted}
        search_seed = self.space.baseline.settings["train.seed"]
        return TrialData(
            dataset, inputs, list(self.spec.objectives), search_seed, self.plugin_folder
        )

    def announce(self, progress: Progress) -> None:
        """Tells the user the data's findings and the notes on the space."""
        for note in (*self.dataset.findings, *self.notes):
            progress.note(str(note))


def space_of(file: SpaceFile, stored: Definition | None = None) -> Space:
    """Reads the part of the plan that needs no data, and so fails fast.

    Args:
        file: The space file. Its `spec` is completed with the defaults that depend on it.
        stored: The study that is being resumed. What the file leaves unsaid stays as it was
            when that study began, whatever the defaults have become.

    Raises:
        InputError: If an objective, an option or a value is wrong.
    """
    spec = file.spec
    _check_objectives(file)
    # Other post-processing changes the scores' scale, which leaves 0.5 without a meaning.
    post_types = [
        section.get("post.type", "median") for section in (spec.parameters, spec.baseline)
    ]
    needs_tuning = threshold_metric(spec.objectives) or post_types != ["median", "median"]
    had_fixed_thresholds = stored is not None and "eval.thresholds" not in stored.fixed
    if needs_tuning and not had_fixed_thresholds:
        spec.parameters.setdefault("eval.thresholds", "tuned")
    if spec.parameters.get(TRAINER.key) == BUILT_IN:
        del spec.parameters[TRAINER.key]
    catalogue = catalogue_for(spec.parameters)
    if stored:
        _keep_stored_baseline(spec, stored)
        catalogue = catalogue.with_defaults(stored.defaults, stored.type_defaults)
        spec.sampler = stored.sampler.model_copy(update=spec.sampler.model_dump(exclude_unset=True))
        if stored.pruning and spec.pruning:
            said = spec.pruning.model_dump(exclude_unset=True)
            spec.pruning = stored.pruning.model_copy(update=said)
    allow_imports_from(file.resolve(spec.plugins))
    return read_space(file, catalogue)


def _keep_stored_baseline(spec: StudySpec, stored: Definition) -> None:
    """An option that was fixed and is now searched keeps its value in the baseline."""
    earlier = stored.fixed | stored.baseline
    for name, value in spec.parameters.items():
        if isinstance(value, dict) and name in earlier:
            spec.baseline.setdefault(name, earlier[name])


def _check_objectives(file: SpaceFile) -> None:
    for name, direction in file.spec.objectives.items():
        keys = ("objectives", name)
        try:
            settings_of(name)
        except InputError as error:
            raise file.document.error(keys, str(error)) from None
        if direction != better_direction(name):
            message = (
                f"to {direction} {name} finds the worst trial. Write {better_direction(name)}."
            )
            raise file.document.error(keys, message)


def join_data(
    file: SpaceFile,
    space: Space,
    data: str | Path | None,
    progress: Progress,
    stored: StoredChoice | None = None,
) -> Plan:
    """Loads the data, and drops the axes that cannot act on it.

    Raises:
        InputError: If the data cannot be used.
    """
    notes = list(file.notes)
    if data is None and file.spec.data == demo.NAME:
        notes.append(
            "The demo's corpus is synthetic and its annotators are simulated, so its scores say "
            "nothing about real audio."
        )
    dataset = dataset_of(file, data, progress, stored)
    space = space.given_data(functools.partial(find_idle, dataset=dataset))
    notes += [f"Dropped the axis {name}: {reason}." for name, reason in space.dropped.items()]
    notes += _idle_types(space)
    return Plan(file, space, dataset, notes)


def dataset_of(
    file: SpaceFile, data: str | Path | None, progress: Progress, stored: StoredChoice | None = None
) -> Dataset:
    """Loads the data as the space file asks.

    Raises:
        InputError: If the data cannot be used.
    """
    held_out = set(file.spec.held_out.split())
    return load_dataset(data_path(file, data), progress, stored, file.spec.layout, held_out)


def data_path(file: SpaceFile, data: str | Path | None) -> Path:
    """Finds the dataset: the one given, else the file's, else the environment's."""
    if data is not None:
        return Path(data)
    if file.spec.data == demo.NAME:
        return demo.demo_corpus()
    if file.spec.data is not None:
        path = file.resolve(file.spec.data)
        if not os.path.exists(path):
            message = (
                f"{path} does not exist. It is relative to the space file; --data overrides it."
            )
            raise file.document.error(("data",), message)
        return path
    if not os.environ.get("SEDSTUDY_DATA"):
        raise InputError(
            f"{file.path.name} names no data. Give --data PATH or set SEDSTUDY_DATA, "
            "or try --space demo.yaml."
        )
    return Path(os.environ["SEDSTUDY_DATA"])


def _idle_types(space: Space) -> list[str]:
    """Notes each type that the file fixes and that can act in no trial."""
    notes = []
    for slot in space.catalogue.slots:
        kind = space.fixed.get(slot.key, slot.default)
        if kind == slot.default:
            continue
        points = [space.point(chosen) for chosen in space.probes()]
        if all(slot.key in point.idle for point in points):
            notes.append(f"{slot.key} {kind} does nothing here: {points[0].idle[slot.key].reason}.")
    return notes
