"""Drives the real scheduler and statistics on simulated runs, and counts their verdicts.

    python benchmarks/verdicts.py [--studies N] [--only TEXT]

A run's score is a mean over recordings. It has its configuration's true gain, that configuration's
lasting luck on each recording, its seed's luck, and luck of its own, partly on each recording.
"""

import argparse
import dataclasses
import functools
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sedstudy.analysis.ablation import analyse
from sedstudy.config.space_file import load_space_file
from sedstudy.metrics.resampling import Resamples, resample_weights
from sedstudy.search.judging import judge_on_validation
from sedstudy.search.phase import Moment
from sedstudy.search.scheduler import Scheduler
from sedstudy.stats.intervals import BETTER, RunScores
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import Attempt, RunRecord
from sedstudy.study.planning import space_of

OBJECTIVES = ("psds1", "psds2")
CELL = "model.rnn_size"
CHANGES = ("train.batch_strong", "train.batch_weak", "model.rnn_layers", "features.mels", CELL)


@dataclass(frozen=True)
class World:
    """How scores come about."""

    gains: tuple = (0, 0, 0, 0)
    """Of each configuration but the baseline."""
    deviation: float = 0.03
    correlation: float = 0.8
    """Between the objectives."""
    spreads: tuple = (1,)
    """Factors of the deviation, which the configurations take in turn, the baseline first."""
    paired: float = 0.0
    """The share of a run's variance that all runs with its seed have in common."""
    collapses: float = 0.0
    recordings: int = 200
    lasting_luck: float = 0.0
    """The deviation of a configuration's luck on one recording."""
    launches: tuple = ((None, 40),)
    """Each launch's `budget.trials` and `confirm.runs`."""
    seeds: tuple = ("auto",)
    objectives: int = 2
    on_recordings: float = 0.25
    """The share of a run's own variance that is luck on single recordings."""


@functools.cache
def weights_for(recordings):
    return resample_weights([str(number) for number in range(recordings)]) / recordings


class Runs:
    """Scores each run once."""

    def __init__(self, world, seed, gain_of):
        self.world = world
        self.random = np.random.default_rng(seed)
        self.gain_of = gain_of
        self.scores = {}
        self.seed_luck = functools.cache(lambda seed: self.normal(1))
        self.lasting = functools.cache(lambda _: world.lasting_luck * self.normal(world.recordings))

    def normal(self, count):
        """(objective, count)"""
        first, second = self.random.standard_normal((2, count))
        share = self.world.correlation
        return np.stack([first, share * first + np.sqrt(1 - share**2) * second])

    def __call__(self, run):
        if run.name not in self.scores:
            self.scores[run.name] = self.draw(run)
        return self.scores[run.name]

    def draw(self, run):
        world = self.world
        on_recordings = np.sqrt(world.recordings * world.on_recordings) * self.normal(
            world.recordings
        )
        own = np.sqrt(1 - world.on_recordings) * self.normal(1) + on_recordings
        luck = np.sqrt(world.paired) * self.seed_luck(run.seed) + np.sqrt(1 - world.paired) * own
        deviation = world.deviation * world.spreads[run.trial % len(world.spreads)]
        values = 0.4 + self.gain_of(run) + self.lasting(run.configuration) + deviation * luck
        if self.random.random() < world.collapses:
            values *= 0.1
        means = dict(zip(OBJECTIVES, values @ weights_for(world.recordings).T, strict=True))
        changes = {name: own[1:] - own[0] for name, own in means.items()}
        metrics = {name: float(own[0]) for name, own in means.items()}
        return RunScores(metrics, Resamples(world.recordings, changes))


@functools.cache
def read_space(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "space.yaml")
        path.write_text(f"sampler: {{type: grid}}\npruning: null\n{text}")
        file = load_space_file(path)
    return space_of(file), file.spec


def scheduler_for(text):
    return Scheduler(*read_space(text), "simulated")


def run_to_the_end(scheduler, ledger, runs):
    while decision := scheduler.decide(Moment(ledger, runs)):
        if isinstance(decision, RunRecord):
            metrics = runs(decision).metrics
            done = dataclasses.replace(decision, state="complete", metrics=metrics)
            done.attempts = [Attempt(0)]
            ledger.add(done)
        else:
            ledger.adopt(decision)


def confirm_study(world, seed):
    """Returns the trials named better on each objective in any launch, and the runs it took."""
    gains = [0, *world.gains]
    runs = Runs(world, seed, lambda run: gains[run.settings[CELL] - 1])
    ledger = Ledger()
    better = set()
    for launch, (trials, budget) in enumerate(world.launches):
        seeds = world.seeds[launch % len(world.seeds)]
        scheduler = scheduler_for(
            f"parameters: {{{CELL}: {{values: {list(range(1, len(gains) + 1))}}}}}\n"
            f"baseline: {{{CELL}: 1}}\nbudget: {{trials: {trials or len(gains)}}}\n"
            f"confirm: {{top: 4, seeds: {seeds}, runs: {budget}}}\n"
            f"objectives: {dict.fromkeys(OBJECTIVES[: world.objectives], 'maximize')}"
        )
        run_to_the_end(scheduler, ledger, runs)
        for one in judge_on_validation(ledger, scheduler.spec.objectives, runs):
            if one.outcome.verdict == BETTER:
                better.add((one.trial, one.objective))
    return better, len(ledger.reruns)


def false_winners(world, studies):
    outcomes = [confirm_study(world, seed) for seed in range(studies)]
    return np.mean([bool(better) for better, _ in outcomes]), mean_runs(outcomes)


def winners_on_both(world, studies):
    outcomes = [confirm_study(world, seed) for seed in range(studies)]
    found = [len(better) > len({trial for trial, _ in better}) for better, _ in outcomes]
    return np.mean(found), mean_runs(outcomes)


def mean_runs(outcomes):
    return statistics.fmean(runs for _, runs in outcomes)


def ablations(studies, runs_allowed=32):
    """Two of five changes gain 0.05. Returns how often both are credited, and any other."""
    changed = ", ".join(f"{name}: 2" for name in CHANGES[:-1])
    space = (
        f"parameters: {{{changed}, {CELL}: {{values: [2]}}}}\n"
        f"baseline: {{{', '.join(f'{name}: 1' for name in CHANGES)}}}\n"
        f"ablate: {{trial: 1, runs: {runs_allowed}}}"
    )
    real = set(CHANGES[:2])
    both = others = 0
    for seed in range(studies):
        runs = Runs(World(), seed, lambda run: sum(0.05 * (run.settings[n] - 1) for n in real))
        ledger = Ledger()
        scheduler = scheduler_for(space)
        run_to_the_end(scheduler, ledger, runs)
        (plan,) = ledger.ablations
        scores = [runs(ledger[name]) for name in plan.runs]
        effects = analyse(plan, scores, scheduler.spec.objectives).effects
        credited = {
            name
            for change, own in zip(plan.changes, effects, strict=True)
            for name in change.values
            if any(interval.verdict == BETTER for interval in own.values())
        }
        both += real <= credited
        others += bool(credited - real)
    return both / studies, others / studies


def lucky(configurations, recordings):
    """A difference varies by 0.04 over 20 recordings, as was measured on real ones."""
    return World(gains=(0,) * (configurations - 1), recordings=recordings, lasting_luck=0.125)


EQUAL = {
    "plain": World(),
    "unrelated objectives": World(correlation=0),
    "one objective, no luck on recordings": World(objectives=1, on_recordings=0.001),
    "one objective, extended twice": World(
        gains=(0,) * 15, objectives=1, on_recordings=0.001, launches=((6, 20), (11, 40), (16, 80))
    ),
    "a noisy baseline": World(spreads=(2.2, 0.45, 0.45, 1, 0.45)),
    "a steady baseline": World(spreads=(0.45, 2.2, 2.2, 1, 2.2)),
    "strongly paired seeds": World(paired=0.9),
    "one run in ten collapses": World(collapses=0.1),
    **{
        f"{configurations} configurations, {recordings} recordings": lucky(
            configurations, recordings
        )
        for configurations in (16, 64)
        for recordings in (8, 20, 200)
    },
    "confirm.runs raised twice": World(launches=((None, 20), (None, 40), (None, 80))),
    "the search extended twice": World(gains=(0,) * 15, launches=((6, 40), (11, 40), (16, 40))),
    "3, then 5, then 10 seeds": World(launches=((None, 40),) * 3, seeds=(3, 5, 10)),
}
GAINS = World(gains=(0.07, 0.06, 0.05, 0.04))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    studies = arguments.studies
    if arguments.only in "gains":
        share, runs = winners_on_both(GAINS, studies)
        print(
            f"gains: a winner on both objectives in {share:.1%}, with {runs:.1f} runs", flush=True
        )
    if arguments.only in "ablation":
        both, others = ablations(studies)
        print(f"ablation: both changes credited in {both:.1%}, any other in {others:.1%}")
    for name, world in EQUAL.items():
        if arguments.only in name:
            share, runs = false_winners(world, studies)
            print(f"{name}: a false winner in {share:.1%}, with {runs:.1f} runs", flush=True)


if __name__ == "__main__":
    main()
