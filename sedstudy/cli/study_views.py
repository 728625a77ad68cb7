"""What the commands show a person about a study's progress and results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from sedstudy.analysis.naming import describe_choices, show_duration, show_savings
from sedstudy.cli.layout import Block, Result, lines, missing_clips, page, printable, table
from sedstudy.stats.comparisons import show_bound, show_difference, show_range, show_verdict
from sedstudy.stats.intervals import CANNOT_TELL

if TYPE_CHECKING:
    from sedstudy.analysis.study import Study

MAX_LIVE_ROWS = 8


def headline(status: Result) -> str:
    """Puts a study's state and progress in one line."""
    counts = dict(status["trials"])
    if status["state"] != "running":
        counts["unfinished"] = counts.pop("running")
    trials = str(sum(counts.values()))
    if status["planned_trials"]:
        trials += f" of {status['planned_trials']}"
    trials += " trials"
    if states := [f"{number} {state}" for state, number in counts.items() if number]:
        trials += f" ({', '.join(states)})"

    parts = [f"{status['name']} is {status['state']}", trials]
    for phase in ("confirmation", "ablation"):
        if status[phase]["planned"]:
            parts.append(f"{status[phase]['done']} of {status[phase]['planned']} {phase} runs")
    time = f"{show_duration(status['seconds'])} spent"
    if status["seconds_left"] is not None:
        time += f", about {show_duration(status['seconds_left'])} left"
    return printable("; ".join([*parts, time]))


def _runs(title: str, status: Result, runs: Sequence[Result]) -> Block:
    rows = []
    for run in runs:
        name = str(run["trial"]) if run["seed"] is None else f"{run['trial']} seed {run['seed']}"
        changes = describe_choices(run["parameters"], status["baseline"]["parameters"])
        if run["baseline"]:
            changes = "baseline"
        if run["collapsed"]:
            changes += " (its search run collapsed, so these are its middle run's scores)"
        epochs = f"{run['epochs']}/{run['planned_epochs']}"
        scores = map(run["metrics"].get, status["objectives"])
        rows.append([name, run["state"], epochs, *scores, changes])
    header = ["trial", "state", "epochs", *status["objectives"], "against the baseline"]
    return table(title, header, rows)


def _front(status: Result, limit: int | None = None) -> Block:
    runs = status["front"][:limit]
    title = f"The {'provisional front' if status['provisional'] else 'front'}, on the search's seed"
    if runs and status["baseline"] not in status["front"]:
        return _runs(f"{title}, then the baseline", status, [*runs, status["baseline"]])
    return _runs(title, status, runs)


def _comparisons(comparisons: Sequence[Result]) -> Block:
    rows = [
        [
            *(one[key] for key in ("trial", "objective", "seeds", "mean", "baseline_mean")),
            show_difference(one),
            show_range(one["seeds_low"], one["seeds_high"]),
            show_verdict(one, one["objective"]),
        ]
        for one in comparisons
    ]
    header = ["trial", "objective", "seeds", "mean", "baseline", "difference", "seeds only"]
    return table("Finalists against the baseline, on fresh seeds", [*header, "verdict"], rows)


def _effects(ablated: Result) -> Block:
    rows = []
    for one in ablated["effects"]:
        verdict = one["verdict"]
        if verdict == CANNOT_TELL:
            verdict += f": {show_bound(one['low'], one['high'], one['objective'])}"
        rows.append([one["change"], one["objective"], show_difference(one), verdict])
    title = f"Each change of trial {ablated['trial']}, from {ablated['runs']} runs"
    return table(title, ["change", "objective", "effect", "verdict"], rows)


def live_status(status: Result) -> RenderableType:
    """What stays on the screen while a study runs."""
    running = _runs("Running", status, status["running"][:MAX_LIVE_ROWS])
    return Group("", page([headline(status)], running, _front(status, MAX_LIVE_ROWS)))


def status(status: Result) -> RenderableType:
    """What `status` shows."""
    total = sum(status["worker_seconds"].values())
    times = [
        [name, show_duration(spent), f"{spent / total:.1%}"]
        for name, spent in status["worker_seconds"].items()
        if total
    ]
    unfinished = "Running" if status["state"] == "running" else "Unfinished"
    return page(
        [headline(status)],
        lines(status["answer"]),
        _comparisons(status["comparisons"]),
        *map(_effects, status["ablations"]),
        _runs(unfinished, status, status["running"]),
        _front(status),
        table("Worker time", ["activity", "time", "share"], times),
        lines([show_savings(status["pruning"])]),
        lines(missing_clips(status["coverage"])),
    )


def outcome(study: "Study", status: Result) -> RenderableType:
    """What `launch` shows at its end."""
    from sedstudy.analysis.finding import finding

    report = lines([f"Report: {study.folder.report / 'index.html'}"])
    return page([headline(status)], lines(finding(study)), _front(status), report)


def ablation(ablated: Result) -> RenderableType:
    """What `ablate` shows."""
    simplest = "No change is shown to help by itself."
    if ablated["simplest"]:
        changes = describe_choices(ablated["simplest"])
        simplest = f"The simplest configuration that is as good is the baseline with {changes}."
    return page(_effects(ablated), lines([simplest]))


def held_out(use: Result) -> RenderableType:
    """What `test` shows."""
    names = list(dict.fromkeys([*use["objectives"], "psds1", "psds2", "event_f1"]))
    rows = []
    for runs, seedless in ((use["runs"], "search"), (use["ensembles"], "ensemble")):
        for run in runs:
            trial = (
                f"{run['trial']} (baseline)" if run["trial"] == use["baseline"] else run["trial"]
            )
            seed = seedless if run["seed"] is None else run["seed"]
            rows.append([str(trial), str(seed), *map(run["metrics"].get, names)])
    title = (
        f"{use['split'].capitalize()}, use {use['use']} of {use['uses']}, frozen {use['frozen']}"
    )
    return page(table(title, ["trial", "seed", *names], rows), _comparisons(use["comparisons"]))
