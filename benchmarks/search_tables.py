"""Tables of learning curves for every cell of a grid and several seeds, recorded or simulated."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sedstudy import api

FOLDER = Path(__file__).parent / "tables"
OBJECTIVES = ("psds1", "psds2")
SIMULATED_AXES = {
    "pooling.type": ["mean", "max", "linear_softmax", "exp_softmax", "auto"],
    "model.attention": ["none", "class", "time"],
    "input.scaling": ["range", "band_mean", "standard"],
    "loss.strong.type": ["bce", "balanced"],
    "augment.mixup.probability": [0.0, 0.5],
    "model.dropout": [0.0, 0.1],
    "optimizer.muon": [False, True],
    "optimizer.lr": [0.001, 0.002, 0.005, 0.01, 0.02],
}
SIMULATED_SEEDS = 6
SIMULATED_EPOCHS = 10
INTERPLAY_SHARE = 0.25
SHARED_BY_OBJECTIVES = 0.8


@dataclass(frozen=True)
class Table:
    """`scores` has a dimension for each axis, and then (seed, epoch, objective)."""

    axes: dict
    scores: np.ndarray

    def curves(self, chosen):
        """(seed, epoch, objective)"""
        return self.scores[tuple(values.index(chosen[name]) for name, values in self.axes.items())]


def record(study_folder, path):
    """Writes a table from a study of `tables/space.yaml`."""
    study = api.load_study(study_folder)
    settings = pd.DataFrame([trial.chosen | {"trial": trial.trial} for trial in study.records])
    curves = study.curves.pivot(index=["trial", "seed"], columns="epoch", values=list(OBJECTIVES))
    curves.columns = [f"{name}@{epoch}" for name, epoch in curves.columns]
    table = settings.merge(curves.round(3).reset_index()).drop(columns="trial")
    table.to_csv(path, index=False)


def recorded(name):
    """Reads a table that `record` wrote."""
    rows = pd.read_csv(FOLDER / f"{name}.csv")
    names = list(rows.columns[: rows.columns.get_loc("seed")])
    axes = {name: sorted(rows[name].unique().tolist()) for name in names}
    values = rows.sort_values([*names, "seed"]).filter(like="@").to_numpy()
    shape = (*map(len, axes.values()), rows.seed.nunique(), len(OBJECTIVES), -1)
    return Table(axes, values.reshape(shape).swapaxes(-1, -2))


@dataclass(frozen=True)
class World:
    """The deviations of simulated final scores."""

    between_configurations: float
    between_runs: float
    shared_by_a_seed: float = 0.0
    early_scores_tell: bool = True
    """If not, a run's score before its last epoch has nothing to do with its last."""

    def table(self, random):
        """Draws the true effects, and then each run's curve."""
        shape = tuple(map(len, SIMULATED_AXES.values()))
        truth = self.between_configurations * _per_objective(lambda: _landscape(shape, random))
        runs = (*shape, SIMULATED_SEEDS)
        own_luck = self.between_runs * _per_objective(lambda: random.standard_normal(runs))
        seed_luck = self.shared_by_a_seed * random.standard_normal((SIMULATED_SEEDS, 1))
        final = truth[..., None, :] + own_luck + seed_luck

        done = (np.arange(SIMULATED_EPOCHS)[:, None] + 1) / SIMULATED_EPOCHS
        told = np.sqrt(done) if self.early_scores_tell else done == 1
        passing = final.std() * _per_objective(lambda: random.standard_normal((*runs, 1)))
        scores = 0.4 * np.sqrt(done) + told * final[..., None, :] + np.sqrt(1 - told**2) * passing
        return Table(SIMULATED_AXES, scores)


def _per_objective(draw):
    shared = np.sqrt(SHARED_BY_OBJECTIVES) * draw()
    return np.stack([shared + np.sqrt(1 - SHARED_BY_OBJECTIVES) * draw() for _ in OBJECTIVES], -1)


def _landscape(shape, random):
    """True scores of deviation 1. A few axes matter most, and the last has a smooth optimum."""
    places = np.indices(shape)
    sizes = random.lognormal(0, 0.8, len(shape))
    effects = [random.standard_normal(count) for count in shape]
    effects[-1] = -((np.linspace(0, 2, shape[-1]) - random.uniform(0, 2)) ** 2)
    main = sum(size * own[place] for size, own, place in zip(sizes, effects, places, strict=True))
    interplay = np.zeros(shape)
    for first, second in itertools.combinations(range(len(shape)), 2):
        pairs = random.standard_normal((shape[first], shape[second]))
        interplay += sizes[first] * sizes[second] * pairs[places[first], places[second]]
    mixed = np.sqrt(1 - INTERPLAY_SHARE) * _standard(main)
    return _standard(mixed + np.sqrt(INTERPLAY_SHARE) * _standard(interplay))


def _standard(values):
    return (values - values.mean()) / values.std()
