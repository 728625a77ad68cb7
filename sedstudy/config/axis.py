"""One searched option."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sedstudy.options import Settings


@dataclass(frozen=True)
class Axis:
    """An option that the search varies, over either a list of values or a range.

    Attributes:
        name: The option's dotted name.
        values: The values to choose from. Empty if the axis is a range.
        low: The range's lower end, included. If it is an int, the range is of whole numbers.
        high: The range's upper end, included.
        log: Whether the range is on a log scale.
        when: For each option that this axis depends on, the values under which it is searched.
    """

    name: str
    values: Sequence[Any] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    when: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def is_integer(self) -> bool:
        """For a range, whether it is of whole numbers."""
        return isinstance(self.low, int)

    @property
    def choices(self) -> Sequence[Any] | None:
        """Every value that the axis can take, or None if it is continuous."""
        if self.values:
            return self.values
        if self.is_integer:
            return range(int(self.low), int(self.high) + 1)
        return None

    @property
    def examples(self) -> Sequence[Any]:
        """Values to check the axis with: all of a list, or both ends of a range."""
        return self.values or (self.low, self.high)

    def applies(self, settings: Settings) -> bool:
        """Whether a trial with these settings has this option and meets its `when`."""
        if self.name not in settings:
            return False
        return all(settings.get(name) in values for name, values in self.when.items())

    def contains(self, value: Any) -> bool:
        """Whether `value` is in the list, or is a number within the range."""
        if self.values:
            return value in self.values
        return isinstance(value, int | float) and self.low <= value <= self.high

    def draw(self, generator: random.Random) -> Any:
        """Draws one value at random."""
        if self.is_integer and self.log:
            value = math.exp(generator.uniform(math.log(self.low - 0.5), math.log(self.high + 0.5)))
            return min(max(round(value), self.low), self.high)
        if self.choices is not None:
            return generator.choice(self.choices)
        if self.log:
            value = math.exp(generator.uniform(math.log(self.low), math.log(self.high)))
            # Rounding can put the value just outside the range.
            return min(max(value, self.low), self.high)
        return generator.uniform(self.low, self.high)

    def to_mapping(self) -> dict[str, Any]:
        """The axis in the form that a space file gives it."""
        form: dict[str, Any]
        if self.values:
            form = {"values": list(self.values)}
        else:
            form = {"min": self.low, "max": self.high, "log": self.log}
        if self.when:
            form["when"] = {name: list(values) for name, values in self.when.items()}
        return form

    @classmethod
    def from_mapping(cls, name: str, form: Mapping[str, Any]) -> "Axis":
        """Reads back what `to_mapping` gave, without checking it."""
        return cls(
            name,
            values=form.get("values", ()),
            low=form.get("min", 0),
            high=form.get("max", 0),
            log=form.get("log", False),
            when=form.get("when", {}),
        )
