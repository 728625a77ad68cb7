"""Draws a chart for the page with Plotly, and for the paper with Matplotlib."""

import html
import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from sedstudy.report.chart import GREY, Chart, Series

ROW_LABEL_WIDTH = 24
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
    """Wraps and escapes a text for Plotly, which would otherwise read tags in it."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(text, width))


def _sides(series: Series, chart: Chart) -> list[tuple[int, int]]:
    if not series.labels:
        return []
    sides = chart.label_sides()
    return [sides[point] for point in series.points]


def _row_lines(chart: Chart) -> int:
    """How many lines the longest row name takes."""
    return max((len(textwrap.wrap(row, ROW_LABEL_WIDTH)) for row in chart.rows), default=1)


def for_page(chart: Chart) -> dict[str, Any]:
    """Describes the chart as Plotly's `data` and `layout`.

    It has no legend. The page draws that itself, as text that wraps on any screen.
    """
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
    height = 380 if chart.for_paper else 240
    if chart.rows:
        row_height = 16 + 14 * _row_lines(chart)
        height = 70 + len(chart.rows) * row_height
        names = [_as_text(row, ROW_LABEL_WIDTH) for row in chart.rows]
        y_axis |= {
            "tickvals": list(range(len(names))),
            "ticktext": names,
            "range": [len(names) - 0.5, -0.5],
            "showgrid": False,
        }
    vertical_line = {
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
        "shapes": [vertical_line | {"x0": mark, "x1": mark} for mark in chart.marks],
        "height": height,
        "margin": {"l": 10, "r": 15, "t": 15, "b": 55},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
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
        trace["hovertext"] = [_hover_text(lines) for lines in series.hover]
        trace["hoverinfo"] = "text"
    for key, margins in (("error_x", series.x_margin), ("error_y", series.y_margin)):
        if margins:
            below, above = zip(*margins, strict=True)
            style = {"color": series.colour, "thickness": 1.5, "width": 0, "symmetric": False}
            trace[key] = style | {"array": above, "arrayminus": below}
    if series.trials:
        trace["customdata"] = series.trials
    return trace


def _hover_text(lines: Sequence[str]) -> str:
    return "<br>".join(_as_text(line, 60) for line in lines)


def for_paper(chart: Chart) -> dict[str, bytes]:
    """Draws the chart with Matplotlib. It has no title, which a paper puts in the caption.

    Returns:
        The content of each file by its suffix, `pdf` and `svg`.
    """
    with matplotlib.rc_context(_PAPER_STYLE), warnings.catch_warnings(action="ignore"):
        figure = _figure(chart)
        files = {}
        for suffix, date_key in (("pdf", "CreationDate"), ("svg", "Date")):
            content = io.BytesIO()
            figure.savefig(content, format=suffix, metadata={date_key: None})
            files[suffix] = content.getvalue()
        return files


def _figure(chart: Chart) -> Figure:
    names = [textwrap.fill(series.name, LEGEND_WIDTH) for series in chart.drawn]
    has_legend = len(names) > 1
    column_width = max(len(name) for name in names) + 8
    columns = max(min(LEGEND_WIDTH // column_width, 4), 1)

    height = 3.2
    if chart.rows:
        row_height = 0.12 + 0.11 * _row_lines(chart)
        height = 0.6 + len(chart.rows) * row_height
    if has_legend:
        legend_lines = sum(name.count("\n") + 1 for name in names)
        height += 0.16 * legend_lines / columns

    figure = Figure(figsize=(5, height), layout="constrained")
    axes = figure.subplots()
    handles = [_plot(axes, series, chart) for series in chart.drawn]
    for mark in chart.marks:
        axes.axvline(mark, color=GREY, linewidth=0.6, zorder=0)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    if all(_has_whole_x(series) for series in chart.series):
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if chart.rows:
        row_names = [textwrap.fill(row, ROW_LABEL_WIDTH) for row in chart.rows]
        axes.set_yticks(range(len(chart.rows)), row_names)
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    if has_legend:
        figure.legend(
            handles, names, loc="outside lower left", ncols=columns, frameon=False, fontsize=7
        )
    return figure


def _has_whole_x(series: Series) -> bool:
    return all(isinstance(x, int) for x, _ in series.points)


def _plot(axes: Any, series: Series, chart: Chart) -> Any:
    """Draws one series, and returns the line that stands for it in the legend."""
    x = np.array(series.x, dtype=float)
    y = np.array(series.y, dtype=float)
    if series.x_margin or series.y_margin:
        axes.errorbar(
            x,
            y,
            yerr=np.transpose(series.y_margin) if series.y_margin else None,
            xerr=np.transpose(series.x_margin) if series.x_margin else None,
            fmt="none",
            ecolor=series.colour,
            elinewidth=0.6,
            alpha=0.6,
        )
    labelled = zip(series.labels or (), _sides(series, chart), x, y, strict=False)
    for label, (right, up), point_x, point_y in labelled:
        axes.annotate(
            label,
            xy=(point_x, point_y),
            xytext=(3 * right, 2 * up),
            textcoords="offset points",
            fontsize=7,
            ha="left" if right > 0 else "right",
            va="bottom" if up > 0 else "top",
        )
    lines = axes.plot(
        x,
        y,
        linestyle=_LINES[series.dash],
        marker=_MARKERS.get(series.symbol or ""),
        drawstyle="steps-post" if series.shape == "steps" else "default",
        color=series.colour,
        linewidth=series.width * 0.7,
        markersize=series.size * 0.55,
    )
    return lines[0]
