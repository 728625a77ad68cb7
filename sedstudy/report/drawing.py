"""Draws a chart for the page with Plotly, and for the paper with Matplotlib."""

import html
import io
import textwrap
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from sedstudy.report.chart import GREY, Chart, Series

ROW_LABEL_WIDTH = 30
LEGEND_WIDTH = 84
_MARKERS = {
    "circle": "o",
    "square": "s",
    "diamond": "D",
    "triangle-up": "^",
    "triangle-down": "v",
    "star": "*",
    "x": "x",
}
_CORNERS = {
    (1, 1): "top right",
    (-1, 1): "top left",
    (1, -1): "bottom right",
    (-1, -1): "bottom left",
}
_LINES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", None: "none"}
_PAPER_STYLE: Any = {
    "font.size": 8,
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "sedstudy",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.solid_capstyle": "butt",
}


def _as_text(text: str, width: int = 1000) -> str:
    """Plotly reads tags in its texts."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(text, width))


def _sides(series: Series, chart: Chart) -> list[tuple[int, int]]:
    return list(map(chart.label_sides().__getitem__, series.points)) if series.labels else []


def _row_lines(chart: Chart) -> int:
    return max((len(textwrap.wrap(row, ROW_LABEL_WIDTH)) for row in chart.rows), default=1)


def for_page(chart: Chart) -> dict[str, Any]:
    """The page draws the legend itself, as text that wraps on any screen."""
    x_axis: dict[str, Any] = {
        "title": {"text": _as_text(chart.x_label)},
        "zeroline": False,
        "automargin": True,
        "range": chart.x_range,
    }
    y_axis: dict[str, Any] = {
        "title": {"text": _as_text(chart.y_label), "standoff": 8},
        "zeroline": False,
        "automargin": True,
    }
    if chart.rows:
        names = [_as_text(row, ROW_LABEL_WIDTH) for row in chart.rows]
        y_axis |= {
            "tickvals": list(range(len(names))),
            "ticktext": names,
            "range": [len(names) - 0.5, -0.5],
            "showgrid": False,
        }
    line = {
        "type": "line",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": GREY, "width": 1},
        "layer": "above",
    }
    layout = {
        "xaxis": x_axis,
        "yaxis": y_axis,
        "shapes": [line | {"x0": mark, "x1": mark} for mark in chart.marks],
        "height": 70 + len(chart.rows) * (16 + 14 * _row_lines(chart)) if chart.rows else 380,
        "margin": {"l": 10, "r": 15, "t": 15, "b": 55},
        "showlegend": False,
        "hovermode": "closest",
        "font": {"family": "system-ui, sans-serif"},
    }
    return {"data": [_trace(series, chart) for series in chart.drawn], "layout": layout}


def _trace(series: Series, chart: Chart) -> dict[str, Any]:
    parts = {"lines": series.dash, "markers": series.symbol, "text": series.labels}
    trace: dict[str, Any] = {
        "x": series.x,
        "y": series.y,
        "name": _as_text(series.name),
        "mode": "+".join(part for part, wanted in parts.items() if wanted),
        "line": {
            "color": series.colour,
            "width": series.width,
            "dash": series.dash,
            "shape": "hv" if series.shape == "steps" else "linear",
        },
        "marker": {"color": series.colour, "size": series.size, "symbol": series.symbol},
        "hoverlabel": {"namelength": -1},
    }
    if series.labels:
        trace |= {
            "text": [_as_text(label) for label in series.labels],
            "textposition": [_CORNERS[side] for side in _sides(series, chart)],
            "cliponaxis": False,
        }
    if series.hover:
        trace |= {
            "hovertext": [
                "<br>".join(_as_text(line, 60) for line in lines) for lines in series.hover
            ],
            "hoverinfo": "text",
        }
    for key, margins in (("error_x", series.x_margin), ("error_y", series.y_margin)):
        if margins:
            trace[key] = {"array": margins, "color": series.colour, "thickness": 1, "width": 0}
    return trace


def for_paper(chart: Chart) -> dict[str, bytes]:
    """By file suffix. It has no title, which a paper puts in the caption."""
    with matplotlib.rc_context(_PAPER_STYLE), warnings.catch_warnings(action="ignore"):
        names = [textwrap.fill(series.name, LEGEND_WIDTH) for series in chart.drawn]
        columns = max(min(LEGEND_WIDTH // (max(map(len, names)) + 8), 4), 1)
        legend_height = (
            0.16 * sum(name.count("\n") + 1 for name in names) / columns if len(names) > 1 else 0
        )
        height = 0.6 + len(chart.rows) * (0.12 + 0.11 * _row_lines(chart)) if chart.rows else 3.2
        figure = Figure(figsize=(5, height + legend_height), layout="constrained")
        axes = figure.subplots()
        handles = [_plot(axes, series, chart) for series in chart.drawn]
        for mark in chart.marks:
            axes.axvline(mark, color=GREY, linewidth=0.6, zorder=0)
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        if all(isinstance(x, int) for series in chart.series for x, _ in series.points):
            axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        if chart.rows:
            axes.set_yticks(
                range(len(chart.rows)), [textwrap.fill(row, ROW_LABEL_WIDTH) for row in chart.rows]
            )
            axes.set_ylim(len(chart.rows) - 0.5, -0.5)
        if len(names) > 1:
            figure.legend(
                handles, names, loc="outside lower left", ncols=columns, frameon=False, fontsize=7
            )
        files = {}
        for suffix, undated in (("pdf", "CreationDate"), ("svg", "Date")):
            figure.savefig(content := io.BytesIO(), format=suffix, metadata={undated: None})
            files[suffix] = content.getvalue()
        return files


def _plot(axes: Any, series: Series, chart: Chart) -> Any:
    x, y = np.array(series.x, dtype=float), np.array(series.y, dtype=float)
    if series.x_margin or series.y_margin:
        axes.errorbar(
            x,
            y,
            series.y_margin,
            series.x_margin,
            fmt="none",
            ecolor=series.colour,
            elinewidth=0.6,
            alpha=0.6,
        )
    for label, (right, up), *point in zip(
        series.labels or (), _sides(series, chart), x, y, strict=False
    ):
        alignment = {"ha": "left" if right > 0 else "right", "va": "bottom" if up > 0 else "top"}
        axes.annotate(
            label, point, (3 * right, 2 * up), textcoords="offset points", fontsize=7, **alignment
        )
    style = {
        "color": series.colour,
        "linewidth": series.width * 0.7,
        "markersize": series.size * 0.55,
    }
    steps = "steps-post" if series.shape == "steps" else "default"
    return axes.plot(
        x,
        y,
        linestyle=_LINES[series.dash],
        marker=_MARKERS.get(series.symbol or ""),
        drawstyle=steps,
        **style,
    )[0]
