"""A figure described once, for both the page and the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

# Okabe and Ito's colours. A series also differs in its symbol or dash, so colour is never the only cue.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
    "#8C8C8C",
)
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")
CORNERS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
CROWDED = 0.06
"""Points within this share of both axes would write their labels over each other."""
DASHES = ("solid", "dash", "dot", "dashdot")

Numbers = Sequence[float | None]
"""None breaks a line."""


@dataclass(frozen=True)
class Series:
    name: str
    x: Numbers
    y: Numbers
    colour: str = BLUE
    symbol: str | None = None
    dash: str | None = None
    """Set to draw a line."""
    width: float = 1.5
    size: float = 9
    shape: Literal["linear", "steps"] = "linear"
    x_margin: Sequence[float] | None = None
    y_margin: Sequence[float] | None = None
    hover: Sequence[Sequence[str]] | None = None
    """Each point's lines."""
    labels: Sequence[str] | None = None

    @property
    def points(self) -> list[tuple[float, float]]:
        return [
            (x, y) for x, y in zip(self.x, self.y, strict=True) if x is not None and y is not None
        ]


@dataclass(frozen=True)
class Chart:
    name: str
    """Its file name."""
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    rows: Sequence[str] = ()
    """Names for y = 0, 1, ..., from the top."""
    marks: Sequence[float] = field(default_factory=list)
    """Vertical lines."""
    x_range: tuple[float, float] | None = None
    for_paper: bool = True

    @property
    def drawn(self) -> list[Series]:
        return [series for series in self.series if len(series.x)]

    def label_sides(self) -> dict[tuple[float, float], tuple[int, int]]:
        """For each labelled point, the corner (right or left, up or down) that its neighbours have left free."""
        points = [point for series in self.series for point in series.points]
        width, height = (max(values) - min(values) for values in zip(*points, strict=True))
        sides: dict[tuple[float, float], tuple[int, int]] = {}
        for x, y in sorted(
            (point for series in self.series if series.labels for point in series.points),
            reverse=True,
        ):
            near = sum(
                abs(x - other[0]) <= CROWDED * width and abs(y - other[1]) <= CROWDED * height
                for other in sides
            )
            sides[x, y] = CORNERS[near % len(CORNERS)]
        return sides
