"""One searched option."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sedstudy.options import Settings


@dataclass(frozen=True)
class Axis:
    """Either `values`, or the range from `low` to `high`, whole numbers if they are."""

    name: str
    values: Sequence[Any] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    when: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def is_integer(self) -> bool:
        return isinstance(self.low, int)

    @property
    def choices(self) -> Sequence[Any] | None:
        """Every value that it can take, unless it is continuous."""
        return self.values or (
            range(int(self.low), int(self.high) + 1) if self.is_integer else None
        )

    @property
    def examples(self) -> Sequence[Any]:
        return self.values or (self.low, self.high)

    def applies(self, settings: Settings) -> bool:
        return self.name in settings and all(
            settings.get(name) in values for name, values in self.when.items()
        )

    def contains(self, value: Any) -> bool:
        return (
            value in self.values
            if self.values
            else isinstance(value, int | float) and self.low <= value <= self.high
        )

    def draw(self, generator: random.Random) -> Any:
        if self.choices is not None:
            return generator.choice(self.choices)
        if self.log:
            return min(
                max(math.exp(generator.uniform(math.log(self.low), math.log(self.high))), self.low),
                self.high,
            )
        return generator.uniform(self.low, self.high)

    def to_mapping(self) -> dict[str, Any]:
        """As a space file writes it."""
        form = (
            {"values": list(self.values)}
            if self.values
            else {"min": self.low, "max": self.high, "log": self.log}
        )
        return form | (
            {"when": {name: list(values) for name, values in self.when.items()}}
            if self.when
            else {}
        )

    @classmethod
    def from_mapping(cls, name: str, form: Mapping[str, Any]) -> "Axis":
        low, high = form.get("min", 0), form.get("max", 0)
        return cls(
            name, form.get("values", ()), low, high, form.get("log", False), form.get("when", {})
        )
