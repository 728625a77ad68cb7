"""Replays pruning rules over recorded, unpruned learning curves, in many orders, through the product's own rule.

python benchmarks/search.py [--json]        the default rule and its rivals, on the held-out curves
python benchmarks/search.py --choose        candidate rules, on the curves that the default was chosen on
python benchmarks/search.py --record STUDY TABLE.csv
"""

import argparse
import itertools
import json
import multiprocessing
from pathlib import Path

import numpy as np
import pandas as pd

from sedstudy import api
from sedstudy.config.space_file import Pruning
from sedstudy.search.pareto import hypervolume
from sedstudy.search.pruning import rung_epochs, survives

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


def replay(costs, order, pruning):
    """The trials that run to the end, and the share of all epochs that is trained. Trials run one at a time."""
    rungs = rung_epochs(pruning.rungs, costs.shape[1])
    reached, complete, epochs = {index: [] for index in rungs}, [], 0
    for trial in order:
        for index, epoch in rungs.items():
            peers = reached[index].copy()
            reached[index].append(trial)
            at_rung = costs[:, epoch - 1]
            # The first trial is the baseline, which has no peers and so is never pruned.
            if not survives(pruning, at_rung[trial], at_rung[peers], at_rung[complete], costs[complete, -1]):
                epochs += epoch
                break
        else:
            complete.append(trial)
            epochs += costs.shape[1]
    return complete, epochs / costs[..., 0].size


def with_rivals(costs, order):
    """Fewer trials get as many epochs as the default rule used."""
    default, rash = replay(costs, order, DEFAULT), Pruning(cautious=False)
    fewer = order[: round(default[1] * len(costs))]
    return {
        "default": default,
        "not_cautious": replay(costs, order, rash),
        "halving_on_the_sum": replay(costs.sum(2, keepdims=True), order, rash),
        "fewer_trials": (fewer, len(fewer) / len(costs)),
    }


def judge(costs, replays):
    """Means over the orders, for each rule in `replays(costs, order)`."""
    final, origin = costs[:, -1], np.zeros(costs.shape[2])
    whole, best, random, rows = hypervolume(final, origin), (-final).prod(1).argmax(), np.random.default_rng(0), []
    for _ in range(ORDERS):
        for name, (complete, share) in replays(costs, [0, *(1 + random.permutation(len(costs) - 1))]).items():
            rows.append((name, hypervolume(final[complete], origin) / whole, share, best not in complete))
    columns = ["rule", "hypervolume_share", "epochs_share", "best_trial_lost"]
    return pd.DataFrame(rows, columns=columns).groupby("rule").mean()


def with_candidates(costs, order):
    # No rung lies at 0.1, where the warm-up ends.
    ladders = [rungs for size in (2, 3, 4) for rungs in itertools.combinations((0.2, 0.3, 0.4, 0.5, 0.7), size)]
    return {
        f"rungs {rungs}, keep {keep}": replay(costs, order, Pruning(rungs=rungs, keep=keep))
        for rungs, keep in itertools.product(ladders, (0.2, 0.25, 0.33, 0.5))
    }


def choose():
    """Lists the candidates that no other beats. The default is the cheapest that keeps 0.98 of the hypervolume."""
    studies = load("chosen_on")
    with multiprocessing.Pool() as pool:
        judged = pool.starmap(judge, [(costs, with_candidates) for costs in studies.values()], chunksize=1)
    # A table with several seeds counts once.
    by_table = pd.concat(judged, keys=[name.split()[0] for name in studies], names=["table"]).groupby(["table", "rule"])
    table = by_table.mean().groupby("rule").mean().sort_values("epochs_share")
    print(table[table.hypervolume_share > table.hypervolume_share.cummax().shift(fill_value=0)].round(3).to_string())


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
            {name: judge(costs, with_rivals) for name, costs in load(folder).items()}, names=["study"]
        ).round(4)
        means = results.groupby("rule").mean().round(4).to_dict("index")
        by_study = results.xs("default", level="rule").to_dict("index")
        summary = {"rule": DEFAULT.model_dump(), **means.pop("default"), **means, "by_study": by_study}
        print(json.dumps(summary) if arguments.json else results.to_string())
