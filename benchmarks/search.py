"""Replays pruning rules over recorded, unpruned learning curves, in many orders, through the
product's own rule.

python benchmarks/search.py [--json]        the default rule and its rivals, on the held-out curves
python benchmarks/search.py --choose        candidate rules, on the curves that the default was
chosen on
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
from sedstudy.config.space_file import Confirm, Pruning
from sedstudy.search.pareto import best_points, hypervolume
from sedstudy.search.pruning import rung_epochs, survives

CURVES = Path(__file__).parent / "curves"
ORDERS, ORDERS_WHEN_CHOOSING = 500, 200
WORKERS = (2, 8, 16)
DEFAULT = Pruning()


def record(study_folder, table):
    study = api.load_study(study_folder)
    study.curves[["trial", "seed", "epoch", *study.objectives]].dropna().round(4).to_csv(
        table, index=False
    )


def load(folder):
    """By study, costs as (trial, tenth of training, objective). Each seed of a table is a study of
    its own."""
    studies = {}
    for path in sorted((CURVES / folder).glob("*.csv")):
        for seed, rows in pd.read_csv(path).groupby("seed"):
            values = rows.sort_values(["trial", "epoch"]).iloc[:, 3:].to_numpy()
            studies[f"{path.stem} seed {seed}"] = -values.reshape(rows.trial.nunique(), 10, -1)
    return studies


def replay(costs, order, pruning, parallel=1):
    """The trials that run to the end, and the share of all epochs that is trained. All workers are
    equally fast."""
    length = costs.shape[1]
    reached = {epoch: [] for epoch in rung_epochs(pruning.rungs, length).values()}
    waiting, running, complete, trained = list(order), [], [], dict.fromkeys(order, 0)

    def goes_on(trial, epoch):
        at_rung, peers = costs[:, epoch - 1], reached[epoch].copy()
        reached[epoch].append(trial)
        # The first trial is the baseline, which has no peers and so is never pruned.
        return survives(
            pruning, at_rung[trial], at_rung[peers], at_rung[complete], costs[complete, -1]
        )

    while waiting or running:
        trial = waiting.pop(0) if waiting and len(running) < parallel else running.pop(0)
        trained[trial] += 1
        if trained[trial] == length:
            complete.append(trial)
        elif trained[trial] not in reached or goes_on(trial, trained[trial]):
            running.append(trial)
    return complete, sum(trained.values()) / costs[..., 0].size


def with_rivals(costs, order):
    """Fewer trials get as many epochs as the default rule used."""
    default, rash = replay(costs, order, DEFAULT), Pruning(cautious=False)
    fewer = order[: round(default[1] * len(costs))]
    return {
        "default": default,
        "not_cautious": replay(costs, order, rash),
        "halving_on_the_sum": replay(costs.sum(2, keepdims=True), order, rash),
        "fewer_trials": (fewer, len(fewer) / len(costs)),
        **{
            f"default_on_{count}_workers": replay(costs, order, DEFAULT, count) for count in WORKERS
        },
    }


def finalists_volume(final, complete, on_other_seeds):
    """The hypervolume that the finalists among `complete` have on other seeds, where luck no longer
    helps them."""
    maximised = dict.fromkeys(range(final.shape[1]), "maximize")
    finalists = np.array(complete)[best_points(final[complete], maximised, Confirm().top)]
    return hypervolume(on_other_seeds[finalists], np.zeros(final.shape[1]))


def judge(costs, other_seeds, replays, orders):
    """Means over the orders, for each rule in `replays(costs, order)`. `other_seeds` hold final
    costs."""
    final, origin = costs[:, -1], np.zeros(costs.shape[2])
    whole, best, random, rows = (
        hypervolume(final, origin),
        (-final).prod(1).argmax(),
        np.random.default_rng(0),
        [],
    )

    def confirmed(complete):
        return finalists_volume(final, complete, np.mean(other_seeds, 0)) if other_seeds else np.nan

    whole_confirmed = confirmed(list(range(len(costs))))
    for _ in range(orders):
        for name, (complete, share) in replays(
            costs, [0, *(1 + random.permutation(len(costs) - 1))]
        ).items():
            kept = hypervolume(final[complete], origin) / whole
            rows.append(
                (name, kept, share, best not in complete, confirmed(complete) / whole_confirmed)
            )
    columns = [
        "rule",
        "hypervolume_share",
        "epochs_share",
        "best_trial_lost",
        "share_on_other_seeds",
    ]
    return pd.DataFrame(rows, columns=columns).groupby("rule").mean()


def judge_all(folder, replays, orders):
    studies = load(folder)

    def other_seeds(name):
        return [
            costs[:, -1]
            for other, costs in studies.items()
            if other != name and table_of(other) == table_of(name)
        ]

    with multiprocessing.Pool() as pool:
        jobs = [(costs, other_seeds(name), replays, orders) for name, costs in studies.items()]
        return pd.concat(pool.starmap(judge, jobs, chunksize=1), keys=studies, names=["study"])


def table_of(study):
    return study.split()[0]


def mean_over_tables(results):
    """A table with several seeds counts once."""
    by_table = results.rename(table_of, level="study").groupby(["study", "rule"]).mean()
    return by_table.groupby("rule").mean()


def with_candidates(costs, order):
    # No rung lies at 0.1, where the warm-up ends.
    tenths = [range(2, 9), range(3, 9), (2, 4, 6, 8), (2, 4, 6), (2, 3, 7), (3, 5, 7), (4, 6, 8)]
    ladders = [tuple(tenth / 10 for tenth in ladder) for ladder in tenths]
    return {
        f"rungs {rungs}, keep {keep}": replay(costs, order, Pruning(rungs=rungs, keep=keep))
        for rungs, keep in itertools.product(ladders, (0.25, 0.33, 0.4))
    }


def choose():
    """Lists the candidates that no other beats. The default is the cheapest that keeps 0.98 of the
    hypervolume."""
    table = mean_over_tables(
        judge_all("chosen_on", with_candidates, ORDERS_WHEN_CHOOSING)
    ).sort_values("epochs_share")
    print(
        table[table.hypervolume_share > table.hypervolume_share.cummax().shift(fill_value=0)]
        .round(4)
        .to_string()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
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
        results = judge_all(folder, with_rivals, ORDERS).round(4)
        means = json.loads(mean_over_tables(results).round(4).to_json(orient="index"))
        by_study = json.loads(results.xs("default", level="rule").to_json(orient="index"))
        summary = {
            "rule": DEFAULT.model_dump(),
            **means.pop("default"),
            **means,
            "by_study": by_study,
        }
        print(json.dumps(summary) if arguments.json else results.to_string())
