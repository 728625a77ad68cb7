"""A figure described once, for both the page and the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

# Okabe and Ito's colours.
# A series also differs in its symbol or dash, so colour is never the only cue.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#000000"
GREY = "#8C8C8C"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")
CORNERS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
CROWDED = 0.06
"""Points within this share of both axes would write their labels over each other."""
DASHES = ("solid", "dash", "dot", "dashdot")

Numbers = Sequence[float | None]
"""None breaks a line."""
Margins = Sequence[tuple[float, float]]
"""How far each point's error bar reaches below and above it."""


@dataclass(frozen=True)
class Series:
    """One entry of a legend: points that share a style, drawn as symbols, a line or both."""

    name: str
    x: Numbers
    y: Numbers
    colour: str = BLUE
    symbol: str | None = None
    """Set to mark each point."""
    dash: str | None = None
    """Set to draw a line."""
    width: float = 1.5
    size: float = 9
    shape: Literal["linear", "steps"] = "linear"
    x_margin: Margins | None = None
    y_margin: Margins | None = None
    trials: Sequence[int] | None = None
    """The trial that each point opens on the page."""
    hover: Sequence[Sequence[str]] | None = None
    """For each point, the lines of text that the page shows under the pointer."""
    labels: Sequence[str] | None = None
    """The text written beside each point."""

    @property
    def points(self) -> list[tuple[float, float]]:
        """The (x, y) of each point, without the gaps that break a line."""
        pairs = zip(self.x, self.y, strict=True)
        return [(x, y) for x, y in pairs if x is not None and y is not None]


@dataclass(frozen=True)
class Chart:
    """What a figure shows, apart from the library that draws it."""

    name: str
    """Its file name."""
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    rows: Sequence[str] = ()
    """Names for y = 0, 1, ..., from the top."""
    marks: Sequence[float] = field(default_factory=list)
    """The x of each vertical line."""
    x_range: tuple[float, float] | None = None
    for_paper: bool = True

    @property
    def drawn(self) -> list[Series]:
        """The series that are not empty."""
        return [series for series in self.series if len(series.x)]

    def label_sides(self) -> dict[tuple[float, float], tuple[int, int]]:
        """Chooses a corner for each point's label, so that close points use different corners.

        Returns:
            For each labelled point, (right, up). Each is 1, or -1 for left or down.
        """
        points = []
        labelled = []
        for series in self.series:
            points += series.points
            if series.labels:
                labelled += series.points
        all_x, all_y = zip(*points, strict=True)
        near_x = CROWDED * (max(all_x) - min(all_x))
        near_y = CROWDED * (max(all_y) - min(all_y))
        sides: dict[tuple[float, float], tuple[int, int]] = {}
        for x, y in sorted(labelled, reverse=True):
            neighbours = sum(
                abs(x - other_x) <= near_x and abs(y - other_y) <= near_y
                for other_x, other_y in sides
            )
            sides[x, y] = CORNERS[neighbours % len(CORNERS)]
        return sides
