"""Replays whole searches on tables of runs, and scores each one's choice on seeds it never saw.

    python benchmarks/search.py [--replays N] [--tables simulated|recorded]
    python benchmarks/search.py --record STUDY TABLE.csv

Ours is the product's own scheduler, from the baseline to the leader that it would confirm. Its
epochs include the race. The rivals take their best trial. All start at the same random baseline.
"""

import argparse
import dataclasses
import functools
import json
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from search_tables import OBJECTIVES, World, record, recorded

from sedstudy.config.space_file import load_space_file
from sedstudy.search.phase import Moment
from sedstudy.search.scheduler import Scheduler
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import Attempt, RunRecord
from sedstudy.study.planning import space_of

RIVALS_TRIALS = 48
# The first three have the deviations that were measured on real corpora.
SIMULATED = {
    "like the soundscapes": World(0.051, 0.043),
    "like mosquito": World(0.028, 0.042),
    "like Seeing Sound": World(0.016, 0.032, shared_by_a_seed=0.044),
    "large effects": World(0.08, 0.03),
    "early scores say nothing": World(0.051, 0.043, early_scores_tell=False),
}
RECORDED = ("cough", "mosquito")


@dataclasses.dataclass(frozen=True)
class Replay:
    """One study's table, baseline and seeds."""

    table: object
    baseline: dict
    seeds: list
    """The table's seed for the search, that for the race, and then the unseen ones."""
    number: int

    @property
    def epochs(self):
        return self.table.scores.shape[-2]

    def curve(self, chosen, is_race=False):
        return self.table.curves(chosen)[self.seeds[is_race]]

    def unseen_score(self, chosen):
        """The mean of the objectives."""
        return self.table.curves(chosen)[self.seeds[2:], -1].mean()


def our_scheduler(replay, trials, **keys):
    axes = {name: {"values": values} for name, values in replay.table.axes.items()}
    keys = {
        "parameters": axes | {"train.epochs": replay.epochs},
        "baseline": replay.baseline,
        "sampler": {"seed": replay.number},
        "budget": {"trials": trials},
        "confirm": {"top": 3, "seeds": "auto"},
    } | keys
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "space.yaml")
        path.write_text(json.dumps(keys))
        file = load_space_file(path)
    return Scheduler(space_of(file), file.spec, "replayed")


def ours(replay, trials, **keys):
    """Returns the choice and the epochs that it took, as every method does."""
    scheduler = our_scheduler(replay, trials, **keys)
    ledger = Ledger()
    while not (ledger.confirmation and ledger.confirmation.compared):
        decision = scheduler.decide(Moment(ledger, scores_of=None))
        if isinstance(decision, RunRecord):
            ledger.add(decision)
            train(replay, scheduler, ledger, decision)
        else:
            ledger.adopt(decision)
    leader = ledger.trials[ledger.confirmation.compared[0]]
    # The baseline's fresh seeds start early, but they are the confirmation's and choose nothing.
    choosing = [run for run in ledger if run.purpose != "confirmation"]
    return leader.chosen, sum(run.attempts[-1].epochs for run in choosing)


def train(replay, scheduler, ledger, run):
    curve = replay.curve(run.chosen, run.purpose == "race")
    metrics = [dict(zip(OBJECTIVES, scores, strict=True)) for scores in curve]
    for index, epoch in scheduler.search.rungs_of(run).items():
        run.rungs[index] = scheduler.search.judge(ledger, run, index, metrics[epoch - 1])
        if not run.rungs[index].went_on:
            run.state = "pruned"
            run.attempts = [Attempt(0, epoch)]
            return
    run.state = "complete"
    run.metrics = metrics[-1]
    run.attempts = [Attempt(0, run.epochs)]


def stock(replay, trials, sampler, hyperband=False):
    """Optuna as it comes, on the sum of the objectives."""
    pruner = optuna.pruners.NopPruner()
    if hyperband:
        pruner = optuna.pruners.HyperbandPruner(max_resource=replay.epochs)
    study = optuna.create_study(
        study_name=str(replay.number),
        direction="maximize",
        sampler=sampler(seed=replay.number),
        pruner=pruner,
    )
    study.enqueue_trial(replay.baseline)
    epochs = 0

    def objective(trial):
        nonlocal epochs
        axes = replay.table.axes
        chosen = {name: trial.suggest_categorical(name, axes[name]) for name in axes}
        sums = replay.curve(chosen).sum(1)
        for epoch, score in enumerate(sums, start=1):
            epochs += 1
            if hyperband and epoch < len(sums):
                trial.report(score, epoch)
                if trial.should_prune():
                    raise optuna.TrialPruned
        return sums[-1]

    study.optimize(objective, trials)
    return study.best_params, epochs


TPE = optuna.samplers.TPESampler
RANDOM = optuna.samplers.RandomSampler
METHODS = {
    "TPE": functools.partial(stock, trials=RIVALS_TRIALS, sampler=TPE),
    "TPE with Hyperband": functools.partial(
        stock, trials=RIVALS_TRIALS, sampler=TPE, hyperband=True
    ),
    "random": functools.partial(stock, trials=RIVALS_TRIALS, sampler=RANDOM),
    "ours, 22 trials": functools.partial(ours, trials=22),
    "ours, 9 trials": functools.partial(ours, trials=9),
}


def make_replay(name, number):
    random = np.random.default_rng([number, *name.encode()])
    table = SIMULATED[name].table(random) if name in SIMULATED else recorded(name)
    baseline = {axis: values[random.integers(len(values))] for axis, values in table.axes.items()}
    return Replay(table, baseline, random.permutation(table.scores.shape[-3]).tolist(), number)


def compare(name, number):
    replay = make_replay(name, number)
    rows = []
    for method, search in METHODS.items():
        chosen, epochs = search(replay)
        share = epochs / (RIVALS_TRIALS * replay.epochs)
        rows.append((name, number, method, replay.unseen_score(chosen), share))
    return pd.DataFrame(rows, columns=["table", "replay", "method", "score", "epochs"])


def summarise(results):
    """Each method's score less TPE's, by table, and pooled with its 95% margin."""
    scores = results.pivot(index=["table", "replay"], columns="method", values="score")
    gains = scores.sub(scores["TPE"], axis=0)
    summary = gains.groupby("table").mean().T
    summary["pooled"] = gains.mean()
    summary["margin"] = 1.96 * gains.sem()
    summary["epochs"] = results.groupby("method").epochs.mean()
    return summary.round(4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replays", type=int, default=40, help="of each table")
    parser.add_argument("--tables", choices=["simulated", "recorded"])
    parser.add_argument("--record", nargs=2)
    arguments = parser.parse_args()
    if arguments.record:
        record(*arguments.record)
        return
    for kind, names in {"simulated": SIMULATED, "recorded": RECORDED}.items():
        if arguments.tables in (None, kind):
            jobs = [(name, number) for name in names for number in range(arguments.replays)]
            with multiprocessing.Pool() as pool:
                results = pd.concat(pool.starmap(compare, jobs))
            print(summarise(results).to_string(), flush=True)


if __name__ == "__main__":
    main()
