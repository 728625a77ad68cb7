"""Tests the two papers' claims on a finished, replicated grid.

    python benchmarks/claims.py balancing STUDY
    python benchmarks/claims.py crowd STUDY

No cell of a whole grid was selected, so the search's seed counts beside the fresh ones. The intervals are paired t
intervals over seeds, and all of one paper's hold together with 95% confidence.
"""

import sys

import pandas as pd
from sedstudy.analysis.intervals import half_width

from sedstudy import api

PLAIN_WAYS = ["none", "majority", "soft"]


def runs_of(folder):
    study = api.load_study(folder)
    settings = study.trials[["trial", *(axis.name for axis in study.axes)]]
    return pd.concat([study.trials, study.confirmation.merge(settings)])


def balancing_contrasts(runs):
    def mean(metric, pooling=None, losses=None, attention=None):
        wanted = {
            "pooling.type": pooling,
            "loss.strong.type": losses,
            "loss.weak.type": losses,
            "model.attention": attention,
        }
        rows = runs.query(
            " and ".join(f"`{name}` == {value!r}" for name, value in wanted.items() if value)
        )
        return rows.groupby("seed")[metric].mean()

    gaps = {
        losses: mean("psds2", "max", losses) - mean("psds2", "mean", losses)
        for losses in ("bce", "balanced")
    }
    return {
        "PSDS1, max less mean": mean("psds1", "max") - mean("psds1", "mean"),
        "PSDS2, max less mean, both losses plain": gaps["bce"],
        "PSDS2, max less mean, both losses balanced": gaps["balanced"],
    } | {
        f"{metric.upper()} with attention, both balanced less both plain": mean(
            metric, None, "balanced", "class"
        )
        - mean(metric, None, "bce", "class")
        for metric in ("psds1", "psds2")
    }


def crowd_contrasts(runs):
    scores = runs.pivot(index="seed", columns="crowd.type", values="segment_f1_micro")
    print(scores.agg(["mean", "std"]).T.round(3))
    return {
        f"{layer} less {plain}": scores[layer] - scores[plain]
        for layer in scores.columns.difference(PLAIN_WAYS)
        for plain in PLAIN_WAYS
    }


if __name__ == "__main__":
    contrasts = {"balancing": balancing_contrasts, "crowd": crowd_contrasts}[sys.argv[1]](
        runs_of(sys.argv[2])
    )
    for name, by_seed in contrasts.items():
        centre, width = by_seed.mean(), half_width(by_seed.tolist(), len(contrasts))
        print(
            f"{name}: {centre:+.3f} ({centre - width:+.3f} to {centre + width:+.3f}) over {len(by_seed)} seeds"
        )
