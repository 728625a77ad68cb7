"""Trials, values and durations in words."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

_SHORT_NAMES = {
    "loss.strong.type": "strong loss",
    "loss.weak.type": "weak loss",
    "loss.strong.weight": "strong weight",
    "loss.weak.weight": "weak weight",
    "loss.consistency.weight": "consistency weight",
    "model.attention": "attention",
    "optimizer.lr": "lr",
}


def show_value(value: Any) -> str:
    """Shows a written number whole, and a drawn one to three digits past any leading nines."""
    if not isinstance(value, float):
        return value if isinstance(value, str) else json.dumps(value)
    if float(f"{value:.12g}") == value:
        return f"{value:.12g}"
    nines = int(-math.log10(1 - value)) if 0 < value < 1 else 0
    return f"{value:.{3 + nines}g}"


def show_values(values: Sequence[Any]) -> list[str]:
    """An axis's values, no two alike."""
    shown = list(map(show_value, values))
    return shown if len(set(shown)) == len(shown) else list(map(json.dumps, values))


def describe_choices(parameters: Mapping[str, Any], unlike: Mapping[str, Any] | None = None) -> str:
    """With `unlike`, only the choices that differ from those."""
    shown = {
        name: value
        for name, value in parameters.items()
        if unlike is None or unlike.get(name, ...) != value
    }
    return ", ".join(f"{short_name(name)} {show_value(value)}" for name, value in shown.items())


def short_name(option: str) -> str:
    """An option's name as a sentence or a table has it."""
    return _SHORT_NAMES.get(option, option.removesuffix(".type").removesuffix(".probability"))


def show_duration(seconds: float) -> str:
    """Writes a time in seconds, minutes or hours."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def show_savings(savings: Mapping[str, Any]) -> str:
    """Empty if nothing was pruned."""
    if not savings["worker_seconds_saved"]:
        return ""
    return (
        f"Pruning left {savings['epochs_trained']:,} of {savings['epochs_without_pruning']:,} "
        "epochs to train, which saved an estimated "
        f"{show_duration(savings['worker_seconds_saved'])} of worker time."
    )
