"""Replays pruning rules over recorded, unpruned learning curves, in many orders, through the product's own rule.

python benchmarks/search.py [--json]        the default rule and its rivals, on the held-out curves
python benchmarks/search.py --choose        candidate rules, on the curves that the default was chosen on
python benchmarks/search.py --record STUDY TABLE.csv
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd

from sedstudy import api
from sedstudy.config.space_file import Pruning
from sedstudy.search.pareto import hypervolume
from sedstudy.search.pruning import goes_on, rung_epochs

CURVES = Path(__file__).parent / "curves"
ORDERS = 100
DEFAULT = Pruning()


def record(study_folder, table):
    study = api.load_study(study_folder)
    study.curves[["trial", "seed", "epoch", *study.objectives]].dropna().round(4).to_csv(table, index=False)


def load(folder):
    """By study, costs as (trial, tenth of training, objective). Each seed of a table is a study of its own."""
    studies = {}
    for path in sorted((CURVES / folder).glob("*.csv")):
        for seed, rows in pd.read_csv(path).groupby("seed"):
            values = rows.sort_values(["trial", "epoch"]).iloc[:, 3:].to_numpy()
            studies[f"{path.stem} seed {seed}"] = -values.reshape(rows.trial.nunique(), 10, -1)
    return studies


def replay(costs, order, rungs, keeps):
    """The trials that run to the end, and the share of all epochs that is trained. Trials run one at a time."""
    reached, complete, epochs = {index: [] for index in rungs}, [], 0
    for trial in order:
        for index, epoch in rungs.items():
            peers = reached[index].copy()
            reached[index].append(trial)
            # The first trial is the baseline, which has no peers and so is never pruned.
            if not keeps(costs[trial, epoch - 1], costs[peers, epoch - 1]):
                epochs += epoch
                break
        else:
            complete.append(trial)
            epochs += costs.shape[1]
    return complete, epochs / costs[..., 0].size


def judge(costs, pruning, orders=ORDERS):
    """The rule, successive halving on the sum of the objectives, and fewer trials for the rule's epochs."""
    final, origin, rungs = costs[:, -1], np.zeros(costs.shape[2]), rung_epochs(pruning.rungs, costs.shape[1])
    whole, best, random, rows = hypervolume(final, origin), (-final).prod(1).argmax(), np.random.default_rng(0), []
    for _ in range(orders):
        order = [0, *(1 + random.permutation(len(costs) - 1))]
        pareto = replay(costs, order, rungs, lambda own, peers: goes_on(own, peers, pruning.keep))
        summed = replay(
            costs,
            order,
            rungs,
            lambda own, peers: goes_on(own.sum(keepdims=True), peers.sum(1, keepdims=True), pruning.keep),
        )
        fewer = order[: round(pareto[1] * len(costs))]
        for name, (complete, share) in {
            "default": pareto,
            "halving_on_the_sum": summed,
            "fewer_trials": (fewer, len(fewer) / len(costs)),
        }.items():
            rows.append((name, hypervolume(final[complete], origin) / whole, share, best not in complete))
    return (
        pd.DataFrame(rows, columns=["rule", "hypervolume_share", "epochs_share", "best_trial_lost"])
        .groupby("rule")
        .mean()
    )


def choose():
    studies = load("chosen_on")
    ladders = [
        rungs
        for size in (1, 2, 3, 4)
        for rungs in itertools.combinations((0.1, 0.2, 0.3, 0.4, 0.5, 0.7), size)
        if rungs[0] <= 0.4
    ]
    rows = []
    for rungs, keep in itertools.product(ladders, (0.1, 0.2, 0.33, 0.5)):
        judged = pd.concat(
            {name: judge(costs, Pruning(rungs=rungs, keep=keep), 10).loc["default"] for name, costs in studies.items()},
            axis=1,
        ).T
        # A table with several seeds counts once.
        rows.append({"rungs": rungs, "keep": keep, **judged.groupby(lambda name: name.split()[0]).mean().mean()})
    table = pd.DataFrame(rows).sort_values("epochs_share")
    print(
        table[table.hypervolume_share > table.hypervolume_share.cummax().shift(fill_value=0)]
        .round(3)
        .to_string(index=False)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--choose", action="store_true")
    parser.add_argument("--chosen-on", action="store_true", help="reports on those curves instead")
    parser.add_argument("--record", nargs=2)
    arguments = parser.parse_args()
    if arguments.record:
        record(*arguments.record)
    elif arguments.choose:
        choose()
    else:
        folder = "chosen_on" if arguments.chosen_on else "held_out"
        results = pd.concat(
            {name: judge(costs, DEFAULT) for name, costs in load(folder).items()}, names=["study"]
        ).round(4)
        means = results.groupby("rule").mean().round(4).to_dict("index")
        by_study = results.xs("default", level="rule").to_dict("index")
        summary = {"rule": DEFAULT.model_dump(), **means.pop("default"), **means, "by_study": by_study}
        print(json.dumps(summary) if arguments.json else results.to_string())
