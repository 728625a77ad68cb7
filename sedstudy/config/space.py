"""The search space: from a choice on each axis to the settings that a trial trains."""

import dataclasses
import itertools
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sedstudy.config.axis import Axis
from sedstudy.config.catalogue import Catalogue
from sedstudy.config.space_file import Direction, StudySpec
from sedstudy.files import digest_of
from sedstudy.options import Idle, Settings

MAX_CELLS = 10_000
RANDOM_PROBES = 120

Choices = dict[str, Any]
"""A value for each axis that applies."""


@dataclass(frozen=True)
class Point:
    """One configuration in a space."""

    chosen: Choices
    settings: dict[str, Any]
    """Every option. One that cannot act is at its default, so that equal trials look equal."""
    idle: dict[str, Idle]

    @property
    def acting(self) -> Choices:
        """The choices that can act, as they are trained."""
        acting = {}
        for name in self.chosen:
            if name in self.settings and (name not in self.idle or self.idle[name].same_as):
                acting[name] = self.settings[name]
        return acting

    @property
    def identity(self) -> str:
        """Equal for points that train and score alike."""
        return digest_of(self.settings)


@dataclass(frozen=True)
class SpaceSummary:
    """What `check` shows of a space, and what a study keeps for its status."""

    axes: dict[str, dict[str, Any]]
    dropped: dict[str, str]
    """Why each axis that cannot act was dropped."""
    baseline: Choices
    size: int | None
    """How many different settings there are, unless a range is continuous or they are too many."""
    trials: int | None
    """How many the search will run, if that is known."""
    objectives: dict[str, Direction]


@dataclass(frozen=True)
class Space:
    """The fixed options, the axes and the baseline."""

    catalogue: Catalogue
    fixed: dict[str, Any]
    axes: Sequence[Axis]
    baseline_choices: dict[str, Any]
    included: Mapping[str, Choices] = field(default_factory=dict)
    """Configurations to run first, by name, each as its changes from the baseline."""
    find_idle: Callable[[Settings], dict[str, Idle]] = lambda _: {}
    dropped: Mapping[str, str] = field(default_factory=dict)

    def point(self, chosen: Mapping[str, Any]) -> Point:
        """Completes some choices with the fixed options and the defaults."""
        settings = self.catalogue.complete(self.fixed | dict(chosen))
        idle = self.find_idle(settings)
        if idle:
            acting = {name: value for name, value in settings.items() if name not in idle}
            acting |= {name: why.same_as for name, why in idle.items() if why.same_as}
            settings = self.catalogue.complete(acting)
        return Point(dict(chosen), settings, idle)

    @property
    def baseline(self) -> Point:
        """The configuration that the others are compared with."""
        settings = self.catalogue.complete(self.fixed | self.baseline_choices)
        on_axes = {axis.name: settings[axis.name] for axis in self.axes if axis.applies(settings)}
        return dataclasses.replace(self.point(self.baseline_choices), chosen=on_axes)

    def named_points(self) -> dict[str, Point]:
        """The included configurations, by name."""
        start = self.baseline_choices | self.baseline.chosen
        return {name: self.point(start | changes) for name, changes in self.included.items()}

    def choose(self, pick: Callable[[Axis], Any]) -> Choices:
        """Asks `pick` for a value on each axis that applies after the choices before it."""
        chosen: Choices = {}
        for axis in self.axes:
            if self._applies(axis, chosen):
                chosen[axis.name] = pick(axis)
        return chosen

    def draw(self, generator: random.Random) -> Choices:
        """Chooses at random on every axis."""
        return self.choose(lambda axis: axis.draw(generator))

    def cells(self) -> list[Point] | None:
        """Lists every different point, unless there are more than `MAX_CELLS` combinations."""
        if any(axis.choices is None for axis in self.axes):
            return None
        every = self._combinations(self.axes, {}, lambda axis: axis.choices or ())
        combinations = list(itertools.islice(every, MAX_CELLS + 1))
        if len(combinations) > MAX_CELLS:
            return None
        distinct: dict[str, Point] = {}
        for point in map(self.point, combinations):
            distinct.setdefault(point.identity, point)
        return list(distinct.values())

    def combinations_of(self, names: Collection[str]) -> Iterator[Choices]:
        """Yields each mixture of listed values that trials can have on the named axes."""
        needed = set(names)
        for axis in reversed(self.axes):
            if axis.name in needed:
                needed.update(axis.when)
        axes = [axis for axis in self.axes if axis.name in needed]
        every = self._combinations(axes, {}, lambda axis: axis.choices or [axis.high])
        return itertools.islice(every, MAX_CELLS)

    def probes(self) -> list[Choices]:
        """Gives the baseline, then seeded choices among the axes' values and ends, for checks."""
        generator = random.Random(0)
        distinct = {}
        for _ in range(RANDOM_PROBES):
            chosen = self.choose(lambda axis: generator.choice(axis.examples))
            distinct[digest_of(chosen)] = chosen
        return [self.baseline_choices, *distinct.values()]

    def given_data(self, find_idle: Callable[[Settings], dict[str, Idle]]) -> "Space":
        """Returns the space without the axes that cannot act in any trial."""
        space = dataclasses.replace(self, find_idle=find_idle)
        probes = space.probes()[1:]
        reasons = {axis.name: space._why_dead(axis, probes) for axis in self.axes}
        dropped = {name: reason for name, reason in reasons.items() if reason}
        kept = [axis for axis in self.axes if axis.name not in dropped]
        return dataclasses.replace(space, axes=kept, dropped=dropped)

    def summary(self, spec: StudySpec) -> SpaceSummary:
        """Describes the space, and the search that `spec` asks for."""
        cells = self.cells()
        named = (self.baseline, *self.named_points().values())
        size = None if cells is None else len({point.identity for point in (*cells, *named)})
        return SpaceSummary(
            axes={axis.name: axis.to_mapping() for axis in self.axes},
            dropped=dict(self.dropped),
            baseline=self.baseline.acting,
            size=size,
            trials=min(filter(None, (size, spec.budget.trials)), default=None),
            objectives=spec.objectives,
        )

    def _why_dead(self, axis: Axis, probes: list[Choices]) -> str | None:
        reasons = []
        for probe, values in itertools.product(probes, itertools.product(*axis.when.values())):
            # Conditions on searched options are made to hold, so that a rare one is not missed.
            conditions = zip(axis.when, values, strict=True)
            chosen = probe | {
                name: value for name, value in conditions if self._can_be(name, value)
            }
            if not self._applies(axis, chosen):
                continue
            points = [self.point(chosen | {axis.name: value}) for value in axis.examples]
            idle = [point.idle[axis.name].reason for point in points if axis.name in point.idle]
            if not idle or len({point.identity for point in points}) > 1:
                return None
            reasons += idle
        return reasons[0] if reasons else "no trial meets its condition or chooses its type"

    def _can_be(self, name: str, value: Any) -> bool:
        return any(axis.name == name and axis.contains(value) for axis in self.axes)

    def _applies(self, axis: Axis, chosen: Choices) -> bool:
        return axis.applies(self.catalogue.complete(self.fixed | chosen))

    def _combinations(
        self, axes: Sequence[Axis], chosen: Choices, values_of: Callable[[Axis], Sequence[Any]]
    ) -> Iterator[Choices]:
        if not axes:
            yield chosen
        elif self._applies(axes[0], chosen):
            for value in values_of(axes[0]):
                yield from self._combinations(axes[1:], chosen | {axes[0].name: value}, values_of)
        else:
            yield from self._combinations(axes[1:], chosen, values_of)
