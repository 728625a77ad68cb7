"""The search space: from a choice on each axis to the settings that a trial trains."""

import dataclasses
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sedstudy.config.axis import Axis
from sedstudy.config.catalogue import Catalogue
from sedstudy.files import digest_of
from sedstudy.options import Settings

MAX_CELLS = 10_000
RANDOM_PROBES = 120


@dataclass(frozen=True)
class Idle:
    """Why an option cannot act in a trial. With `same_as`, only its present value cannot: it trains as that one."""

    reason: str
    same_as: Any = None


@dataclass(frozen=True)
class Point:
    chosen: dict[str, Any]
    """A value for each axis that applies."""
    settings: dict[str, Any]
    idle: dict[str, Idle]

    @property
    def acting(self) -> dict[str, Any]:
        """The choices as they are trained."""
        return {
            name: self.settings[name]
            for name in self.chosen
            if name in self.settings and (name not in self.idle or self.idle[name].same_as)
        }

    @property
    def identity(self) -> str:
        """Equal for points that train and score alike."""
        return digest_of(self.settings)


@dataclass(frozen=True)
class Space:
    catalogue: Catalogue
    fixed: dict[str, Any]
    axes: Sequence[Axis]
    baseline_choices: dict[str, Any]
    find_idle: Callable[[Settings], dict[str, Idle]] = lambda _: {}
    dropped: Mapping[str, str] = field(default_factory=dict)

    def point(self, chosen: Mapping[str, Any]) -> Point:
        settings = self.catalogue.complete(self.fixed | dict(chosen))
        idle = self.find_idle(settings)
        acting = {name: value for name, value in settings.items() if name not in idle}
        acting |= {name: why.same_as for name, why in idle.items() if why.same_as}
        return Point(dict(chosen), self.catalogue.complete(acting) if idle else settings, idle)

    @property
    def baseline(self) -> Point:
        settings = self.catalogue.complete(self.fixed | self.baseline_choices)
        on_axes = {axis.name: settings[axis.name] for axis in self.axes if axis.applies(settings)}
        return dataclasses.replace(self.point(self.baseline_choices), chosen=on_axes)

    def choose(self, pick: Callable[[Axis], Any]) -> dict[str, Any]:
        """Asks `pick` for a value on each axis that applies after the choices before it."""
        chosen: dict[str, Any] = {}
        for axis in self.axes:
            if self._applies(axis, chosen):
                chosen[axis.name] = pick(axis)
        return chosen

    def draw(self, generator: random.Random) -> dict[str, Any]:
        return self.choose(lambda axis: axis.draw(generator))

    def cells(self) -> list[Point] | None:
        """Every different point, unless there are more than `MAX_CELLS` combinations."""
        if any(axis.choices is None for axis in self.axes):
            return None
        combinations = list(itertools.islice(self._combinations({}, 0), MAX_CELLS + 1))
        if len(combinations) > MAX_CELLS:
            return None
        distinct: dict[str, Point] = {}
        for point in map(self.point, combinations):
            distinct.setdefault(point.identity, point)
        return list(distinct.values())

    def probes(self) -> list[dict[str, Any]]:
        """The baseline, and seeded choices among the axes' values and ends, for checking the space."""
        generator = random.Random(0)
        drawn = (
            self.choose(lambda axis: generator.choice(axis.examples)) for _ in range(RANDOM_PROBES)
        )
        return [self.baseline_choices, *{digest_of(chosen): chosen for chosen in drawn}.values()]

    def given_data(self, find_idle: Callable[[Settings], dict[str, Idle]]) -> "Space":
        """The space without the axes that cannot act in any trial."""
        space = dataclasses.replace(self, find_idle=find_idle)
        probes = space.probes()[1:]
        reasons = {axis.name: space._why_dead(axis, probes) for axis in self.axes}
        dropped = {name: reason for name, reason in reasons.items() if reason}
        return dataclasses.replace(
            space, axes=[axis for axis in self.axes if axis.name not in dropped], dropped=dropped
        )

    def _why_dead(self, axis: Axis, probes: list[dict[str, Any]]) -> str | None:
        reasons = []
        for probe in probes:
            # Conditions on searched options are made to hold, so that a rare one is not missed.
            for values in itertools.product(*axis.when.values()):
                met = {
                    name: value
                    for name, value in zip(axis.when, values, strict=True)
                    if self._can_be(name, value)
                }
                if self._applies(axis, probe | met):
                    points = [
                        self.point(probe | met | {axis.name: value}) for value in axis.examples
                    ]
                    idle = [
                        point.idle[axis.name].reason for point in points if axis.name in point.idle
                    ]
                    if not idle or len({point.identity for point in points}) > 1:
                        return None
                    reasons += idle
        return reasons[0] if reasons else "no trial meets its condition or chooses its type"

    def _can_be(self, name: str, value: Any) -> bool:
        return any(axis.name == name and axis.contains(value) for axis in self.axes)

    def _applies(self, axis: Axis, chosen: dict[str, Any]) -> bool:
        return axis.applies(self.catalogue.complete(self.fixed | chosen))

    def _combinations(self, chosen: dict[str, Any], position: int) -> Iterator[dict[str, Any]]:
        if position == len(self.axes):
            yield chosen
        elif self._applies(axis := self.axes[position], chosen):
            for value in axis.choices or ():
                yield from self._combinations(chosen | {axis.name: value}, position + 1)
        else:
            yield from self._combinations(chosen, position + 1)
