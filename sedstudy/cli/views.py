"""What the commands show a person about data, spaces and scores."""

from collections.abc import Callable, Mapping

from rich.console import RenderableType

from sedstudy.analysis.naming import show_duration, show_value
from sedstudy.cli.layout import Block, Result, lines, missing_clips, page, table
from sedstudy.errors import count
from sedstudy.metrics.names import is_psds


def check(result: Result) -> RenderableType:
    """What `check` shows."""
    data = result["data"]
    space = result["space"]
    size = "The space is continuous or very large."
    if space["size"] is not None:
        size = f"The space has {count(space['size'], 'different setting')}."
    if space["trials"] is not None:
        size += f" The search would run {count(space['trials'], 'trial')}."
    findings = [one["text"] for one in data["findings"]]
    return page(
        _parts(data),
        _classes(data),
        _axes(space),
        lines([size, *result["notes"]]),
        lines([*result["power"]["notes"], _ceiling(result["ceiling"])]),
        lines([_estimate(result["estimate"])]),
        lines(findings or ["No faults were found in the data."]),
    )


def _ceiling(scores: Result) -> str:
    listed = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
    return listed and f"With the baseline's frames and filter, a perfect network gets {listed}."


def _estimate(estimate: Result | None) -> str:
    if not estimate:
        return ""

    def ends(name: str, show: Callable[[float], str]) -> str:
        return " to ".join(dict.fromkeys(map(show, estimate[name])))

    return (
        f"A run takes about {show_duration(estimate['run_seconds'])} here. The study needs "
        f"{ends('runs', str)} runs, which take {ends('seconds', show_duration)} and "
        f"{ends('device_hours', '{:.2g}'.format)} {estimate['device']} hours."
    )


def spaces(described: Mapping[str, str]) -> RenderableType:
    """What `spaces` shows."""
    title = "To edit one: sedstudy spaces NAME > mine.yaml"
    return page(table(title, ["space", "what it is"], described.items()))


def _parts(data: Result) -> Block:
    rows = []
    for role, part in data["parts"].items():
        counts = [part[key] for key in ("clips", "hours", "events", "active_share")]
        rates = ", ".join(map(str, part["sample_rates"]))
        rows.append([role, *counts, part["annotators"] or None, rates])
    header = ["part", "clips", "hours", "events", "active share", "annotators", "sample rates"]
    return table("Data", header, rows)


def _classes(data: Result) -> Block:
    def counts(one: Result) -> str:
        if one["events"] is None:
            return f"{one['clips']:,}"
        return f"{one['clips']:,} / {one['events']:,} / {one['active_share']:.1%}"

    roles = [role for role in data["parts"] if role != "unlabeled"]
    rows = [
        [name, *(counts(data["parts"][role]["classes"][name]) for role in roles)]
        for name in data["classes"]
    ]
    return table("Clips / events / active share, by class", ["class", *roles], rows)


def _axes(space: Result) -> Block:
    rows = []
    for name, form in space["axes"].items():
        if "values" in form:
            values = ", ".join(map(show_value, form["values"]))
        else:
            values = f"{show_value(form['min'])} to {show_value(form['max'])}"
            values += ", log" if form["log"] else ""
        baseline = show_value(space["baseline"][name]) if name in space["baseline"] else None
        conditions = [
            f"{parent} is {' or '.join(map(show_value, allowed))}"
            for parent, allowed in form.get("when", {}).items()
        ]
        rows.append([name, values, baseline, "; ".join(conditions)])
    return table("Axes", ["axis", "values", "baseline", "when"], rows)


def single_run(result: Result) -> RenderableType:
    """What `train` shows."""
    notes = missing_clips(result["coverage"])
    if not result["metrics"]:
        notes = ["It was trained on the validation clips too, so it has no validation score."]
    scores = table("On validation", ["metric", "value"], result["metrics"].items())
    return page(scores, lines([*notes, f"Saved in {result['folder']}"]))


def evaluation(result: Result) -> RenderableType:
    """What `evaluate` shows."""
    metrics = [(name, value) for name, value in result.items() if isinstance(value, float)]
    per_class = {
        name: values
        for name, values in result["per_class"].items()
        if is_psds(name) or name.endswith("f1")
    }
    classes = next(iter(per_class.values()))
    by_class = [[name, *(values[name] for values in per_class.values())] for name in classes]
    official = []
    for one in result.get("official", ()):
        theirs = "none" if one["official"] is None else one["official"]
        status = "FAULT" if one["status"] == "fault" else one["status"]
        official.append([one["metric"], one["ours"], theirs, status, "; ".join(one["reasons"])])
    header = ["metric", "sedstudy", "official", "result", "rule"]
    return page(
        table(count(result["counts"]["clips"], "clip"), ["metric", "value"], metrics),
        table("By class", ["class", *per_class], by_class),
        table("Beside psds_eval and sed_eval", header, official),
    )


def compared(result: Result) -> RenderableType:
    """What `compare` shows."""
    from sedstudy.stats.comparisons import show_difference, show_range, show_verdict

    comparisons = result["comparisons"]
    rows = [
        [
            *(one[key] for key in ("system", "metric", "seeds", "mean", "against_mean")),
            show_difference(one),
            show_range(one["seeds_low"], one["seeds_high"]),
            show_verdict(one, one["metric"]),
        ]
        for one in comparisons
    ]
    against = comparisons[0]["against"]
    title = f"Against {against}. All intervals hold together with 95% confidence."
    header = ["system", "metric", "runs", "mean", against, "difference", "seeds only", "verdict"]
    return page(table(title, header, rows), lines(result["notes"]))


def cache(sizes: Mapping[str, int]) -> RenderableType:
    """What `cache` shows."""
    rows = [[name, f"{size / 1e6:,.1f} MB"] for name, size in sizes.items()]
    return page(table("The cache, which SEDSTUDY_CACHE moves", ["folder", "size"], rows))
