"""What each command shows a person."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table

from sedstudy.analysis.naming import (
    describe_choices,
    show_difference,
    show_duration,
    show_savings,
    show_value,
    show_verdict,
)
from sedstudy.errors import count
from sedstudy.metrics.names import METRICS

if TYPE_CHECKING:
    from sedstudy.analysis.study import Study

MAX_LIVE_ROWS = 8
Result = Mapping[str, Any]


def printable(text: str) -> str:
    """Control characters in a user's names would be commands to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found.group())[1:-1], text)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else printable(value)


def _table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> list[RenderableType]:
    """Nothing if there are no rows."""
    rows = list(rows)
    if not rows:
        return []
    numeric = [
        any(isinstance(value, int | float) for value in column)
        for column in zip(*rows, strict=True)
    ]
    # Numbers are never shortened to fit.
    columns = (
        Column(printable(name), justify="right" if number else "left", overflow="fold")
        for name, number in zip(header, numeric, strict=True)
    )
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(*map(_cell, row))
    return ["", title, table]


def _lines(texts: Iterable[str]) -> list[RenderableType]:
    texts = [printable(text) for text in texts]
    return ["", *texts] if texts else []


def headline(status: Result) -> str:
    words = {} if status["state"] == "running" else {"running": "unfinished"}
    states = ", ".join(
        f"{number} {words.get(state, state)}"
        for state, number in status["trials"].items()
        if number
    )
    planned = f" of {status['planned_trials']}" if status["planned_trials"] else ""
    parts = [
        f"{status['name']} is {status['state']}",
        f"{sum(status['trials'].values())}{planned} trials" + (f" ({states})" if states else ""),
    ]
    if status["confirmation"]["planned"]:
        parts.append(
            f"{status['confirmation']['done']} of {status['confirmation']['planned']} confirmation runs"
        )
    left = status["seconds_left"]
    parts.append(
        f"{show_duration(status['seconds'])} spent"
        + ("" if left is None else f", about {show_duration(left)} left")
    )
    return printable("; ".join(parts))


def _runs(title: str, status: Result, runs: Sequence[Result]) -> list[RenderableType]:
    rows = [
        [
            f"{run['trial']}" + ("" if run["seed"] is None else f" seed {run['seed']}"),
            run["state"],
            f"{run['epochs']}/{run['planned_epochs']}",
            *map(run["metrics"].get, status["objectives"]),
            "baseline"
            if run["baseline"]
            else describe_choices(run["parameters"], status["baseline"]["parameters"]),
        ]
        for run in runs
    ]
    return _table(
        title, ["trial", "state", "epochs", *status["objectives"], "against the baseline"], rows
    )


def _front(status: Result, limit: int | None = None) -> list[RenderableType]:
    runs = status["front"][:limit]
    baseline = [status["baseline"]] if runs and status["baseline"] not in status["front"] else []
    title = (
        f"The {'provisional ' * status['provisional']}front, on the search's seed"
        + ", then the baseline" * len(baseline)
    )
    return _runs(title, status, [*runs, *baseline])


def _comparisons(title: str, comparisons: Sequence[Result]) -> list[RenderableType]:
    rows = [
        [
            one["trial"],
            one["objective"],
            one["mean"],
            one["baseline_mean"],
            show_difference(one),
            show_verdict(one),
        ]
        for one in comparisons
    ]
    return _table(
        title,
        ["trial", "objective", "mean", "baseline", "difference (95% for all)", "verdict"],
        rows,
    )


def live_status(status: Result) -> RenderableType:
    return Group(
        "",
        headline(status),
        *_runs("Running", status, status["running"][:MAX_LIVE_ROWS]),
        *_front(status, MAX_LIVE_ROWS),
    )


def status(status: Result) -> RenderableType:
    seconds, saved = status["worker_seconds"], show_savings(status["pruning"])
    total = sum(seconds.values())
    return Group(
        headline(status),
        *_runs(
            "Running" if status["state"] == "running" else "Unfinished", status, status["running"]
        ),
        *_front(status),
        *_comparisons("Finalists against the baseline, on fresh seeds", status["comparisons"]),
        *_table(
            "Worker time",
            ["activity", "time", "share"],
            (
                [name, show_duration(spent), f"{spent / total:.1%}"]
                for name, spent in seconds.items()
                if total
            ),
        ),
        *_lines([saved] if saved else []),
        *_lines(_missing_clips(status["coverage"])),
    )


def _missing_clips(coverage: Result) -> list[str]:
    return [
        f"Every {role} score is on {part['used']:,} of {part['listed']:,} clips."
        for role, part in coverage.items()
        if part["used"] < part["listed"]
    ]


def outcome(study: "Study", status: Result) -> RenderableType:
    from sedstudy.analysis.finding import finding

    return Group(
        headline(status),
        *_front(status),
        *_lines(finding(study)),
        *_lines([f"Report: {study.folder.report / 'index.html'}"]),
    )


def check(result: Result) -> RenderableType:
    data, space = result["data"], result["space"]
    parts = [
        [
            role,
            part["clips"],
            part["hours"],
            part["events"],
            part["active_share"],
            part["annotators"] or None,
            ", ".join(map(str, part["sample_rates"])),
        ]
        for role, part in data["parts"].items()
    ]
    labelled = {
        role: part["classes"] for role, part in data["parts"].items() if role != "unlabeled"
    }

    def counts(one: Result) -> str:
        return f"{one['clips']:,}" + (
            "" if one["events"] is None else f" / {one['events']:,} / {one['active_share']:.1%}"
        )

    axes = [
        [
            name,
            ", ".join(map(show_value, form["values"]))
            if "values" in form
            else f"{show_value(form['min'])} to {show_value(form['max'])}{', log' * form['log']}",
            show_value(space["baseline"][name]) if name in space["baseline"] else None,
            "; ".join(
                f"{parent} is {' or '.join(map(show_value, values))}"
                for parent, values in form.get("when", {}).items()
            ),
        ]
        for name, form in space["axes"].items()
    ]
    size = (
        "is continuous or very large"
        if space["size"] is None
        else f"has {count(space['size'], 'different setting')}"
    )
    trials = (
        ""
        if space["trials"] is None
        else f" The search would run {count(space['trials'], 'trial')}."
    )
    return Group(
        *_table(
            "Data",
            ["part", "clips", "hours", "events", "active share", "annotators", "sample rates"],
            parts,
        )[1:],
        *_table(
            "Clips / events / active share, by class",
            ["class", *labelled],
            (
                [name, *(counts(part[name]) for part in labelled.values())]
                for name in data["classes"]
            ),
        ),
        *_table("Axes", ["axis", "values", "baseline", "when"], axes),
        *_lines([f"The space {size}.{trials}", *result["notes"]]),
        *_lines([one["text"] for one in data["findings"]] or ["No faults were found in the data."]),
    )


def single_run(result: Result) -> RenderableType:
    return Group(
        *_table("On validation", ["metric", "value"], result["metrics"].items())[1:],
        *_lines([*_missing_clips(result["coverage"]), f"Saved in {result['folder']}"]),
    )


def held_out(use: Result) -> RenderableType:
    names = list(dict.fromkeys([*use["objectives"], "psds1", "psds2", "event_f1"]))
    rows = [
        [
            f"{run['trial']}{' (baseline)' * (run['trial'] == use['baseline'])}",
            "search" if run["seed"] is None else str(run["seed"]),
            *map(run["metrics"].get, names),
        ]
        for run in use["runs"]
    ]
    return Group(
        *_table(
            f"{use['split'].capitalize()}, use {use['use']} of {use['uses']}, frozen {use['frozen']}",
            ["trial", "seed", *names],
            rows,
        )[1:],
        *_comparisons("Finalists against the baseline, on fresh seeds", use["comparisons"]),
    )


def evaluation(result: Result) -> RenderableType:
    per_class = {
        name: values
        for name, values in result["per_class"].items()
        if name.startswith("psds") or name.endswith("f1")
    }
    classes = next(iter(per_class.values()))
    official = [
        [
            one["metric"],
            one["ours"],
            "none" if one["official"] is None else one["official"],
            one["status"].upper() if one["status"] == "fault" else one["status"],
            "; ".join(one["reasons"]),
        ]
        for one in result.get("official", ())
    ]
    return Group(
        *_table(
            f"{count(result['counts']['clips'], 'clip')}",
            ["metric", "value"],
            ([name, result[name]] for name in METRICS if name in result),
        )[1:],
        *_table(
            "By class",
            ["class", *per_class],
            ([name, *(values[name] for values in per_class.values())] for name in classes),
        ),
        *_table(
            "Beside psds_eval and sed_eval",
            ["metric", "sedstudy", "official", "result", "rule"],
            official,
        ),
    )


def cache(sizes: Mapping[str, int]) -> RenderableType:
    return Group(
        *_table(
            "The cache, which SEDSTUDY_CACHE moves",
            ["folder", "size"],
            ([name, f"{size / 1e6:,.1f} MB"] for name, size in sizes.items()),
        )[1:]
    )
