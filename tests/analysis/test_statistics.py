"""Seeded simulations."""

import itertools

import numpy as np
import pytest
from scipy import stats

from sedstudy.analysis.effects import Replication, estimate_effects
from sedstudy.config.axis import Axis
from sedstudy.metrics.resampling import Resamples, resample_weights
from sedstudy.search.judging import judge
from sedstudy.stats.comparisons import show_verdict
from sedstudy.stats.contrasts import two_level_design
from sedstudy.stats.intervals import RunScores
from sedstudy.stats.systems import Setting, compare_systems
from sedstudy.store.ledger import ConfirmationPlan

PSDS1 = {"psds1": "maximize"}
OBJECTIVES = PSDS1 | {"segment_er": "minimize"}


def alone(**metrics):
    return RunScores(metrics, None)


def judged(scores, finalists, seeds, objectives=PSDS1):
    plan = ConfirmationPlan(0, list(range(1, finalists + 1)), list(range(seeds)), finalists + 1)
    return judge(plan, scores, objectives, rivals=finalists, folds=1)


def simulated(random, means, seeds, objectives=OBJECTIVES):
    """A seed's luck is partly shared by all configurations."""
    shared = random.normal(0, 0.02, (seeds, len(objectives)))
    scores = {}
    for (trial, mean), seed in itertools.product(enumerate(means), range(seeds)):
        values = mean + shared[seed] + random.normal(0, 0.02, len(objectives))
        scores[trial, seed] = alone(**dict(zip(objectives, values, strict=True)))
    return judged(scores, len(means) - 1, seeds, objectives)


@pytest.mark.parametrize(("finalists", "seeds", "objectives"), [(1, 3, PSDS1), (4, 5, OBJECTIVES)])
def test_intervals_cover_the_truth_95_percent_of_the_time(finalists, seeds, objectives):
    random = np.random.default_rng(0)
    means = 0.3 + 0.1 * np.arange(finalists + 1)
    covered = []
    for _ in range(1000):
        found = simulated(random, means, seeds, objectives)
        covered.append(
            all(one.interval.low <= 0.1 * one.trial <= one.interval.high for one in found)
        )
    assert 0.93 <= np.mean(covered) <= 0.97


def test_a_planted_effect_is_found_in_its_direction():
    found = simulated(np.random.default_rng(2), [0.3, 0.45, 0.3], 5)
    assert {(one.trial, one.objective): one.outcome.verdict for one in found} == {
        (1, "psds1"): "better",
        (1, "segment_er"): "worse",
        (2, "psds1"): "cannot tell",
        (2, "segment_er"): "cannot tell",
    }


def test_a_finalist_that_lost_a_seed_gets_no_verdict():
    runs = itertools.product((0, 1), range(5))
    scores = {(trial, seed): alone(psds1=trial / 2 + seed / 100) for trial, seed in runs}
    del scores[1, 4]
    (outcome,) = (one.outcome for one in judged(scores, 1, 5))
    assert (outcome.verdict, outcome.low, outcome.missing_seeds) == ("cannot tell", None, 1)


def system(random, seeds, recordings, on_recordings, between_seeds, mean=0.5):
    weights = resample_weights(list(map(str, range(recordings)))) / recordings
    lasting = random.normal(0, on_recordings, recordings)
    runs = []
    for _ in range(seeds):
        own = random.normal(0, between_seeds) + random.normal(0, between_seeds, recordings)
        values = weights @ (mean + lasting + own)
        changes = {"psds1": values[1:] - values[0]}
        runs.append(RunScores({"psds1": values[0]}, Resamples(recordings, changes)))
    return runs


def compared(random, *shape):
    systems = {name: system(random, *shape) for name in ("old", "new")}
    return compare_systems(systems, ["psds1"], Setting()).rows[0]


@pytest.mark.parametrize(("seeds", "recordings"), [(3, 20), (10, 20), (10, 8), (5, 80)])
def test_intervals_cover_the_luck_of_the_recordings_which_seeds_alone_miss(seeds, recordings):
    random = np.random.default_rng(seeds)
    rows = [compared(random, seeds, recordings, 0.15, 0.02) for _ in range(400)]
    assert 0.92 <= np.mean([row["low"] <= 0 <= row["high"] for row in rows]) <= 0.99
    assert np.mean([row["seeds_low"] <= 0 <= row["seeds_high"] for row in rows]) < 0.8


def test_with_20_recordings_their_whole_bootstrap_variance_counts():
    random = np.random.default_rng(0)
    systems = {name: system(random, 3, 20, 0.01, 0.05) for name in ("old", "new")}
    old, new = (
        np.mean([run.resamples.changes["psds1"] for run in runs], 0) for runs in systems.values()
    )
    expected = stats.t.ppf(0.975, 19 / 5) * np.std(new - old) * np.sqrt(20 / 19)
    row = compare_systems(systems, ["psds1"], Setting()).rows[0]
    whole = row["high"] - row["difference"]
    of_seeds = row["seeds_high"] - row["difference"]
    assert np.sqrt(whole**2 - of_seeds**2) == pytest.approx(expected)


def test_the_advice_names_what_the_interval_lacks():
    random = np.random.default_rng(0)
    few_recordings = compared(random, 10, 7, 0.2, 0.005)
    few_seeds = compared(random, 3, 500, 0.01, 0.05)
    assert few_recordings["seeds_needed"] is None and few_recordings["recordings_needed"] > 7
    assert few_seeds["recordings_needed"] is None and 3 < few_seeds["seeds_needed"] <= 30
    assert f"any gain is under {few_seeds['high'] + 0.0005:.3f}" in show_verdict(few_seeds, "psds1")


def test_ties_leave_an_interval_open_and_none_leaves_the_range():
    random = np.random.default_rng(0)
    tied = compared(random, 3, 30, 0, 0)
    assert (tied["low"], tied["high"], tied["verdict"]) == (-0.1, 0.1, "cannot tell")
    assert tied["seeds_low"] < 0 < tied["seeds_high"]
    wild = compared(random, 2, 3, 0.5, 0.5)
    assert (wild["low"], wild["high"]) == (-1, 1)


@pytest.mark.parametrize("factors", range(1, 17))
def test_an_ablation_mixes_no_change_up_with_another_or_with_a_pair(factors):
    signs = 2 * np.array(two_level_design(factors, 32)) - 1
    assert signs.shape == (32, factors) and not signs.sum(0).any()
    assert (signs.T @ signs == 32 * np.eye(factors)).all()
    assert not np.einsum("ra,rb,rc->abc", signs, signs, signs).any()
    assert two_level_design(17, 32) == two_level_design(2, 0) == []


AXES = [Axis(name, ["off", "on"]) for name in "abcd"]
GRID = [dict(zip("abcd", own, strict=True)) for own in itertools.product(["off", "on"], repeat=4)]


def effects(random, axes, points, truth, seeds, noise=0.01, own_seeds=False):
    lucks = random.normal(0, 0 if own_seeds else 0.05, seeds)
    runs = [
        [alone(psds1=truth(point) + luck + random.normal(0, noise)) for luck in lucks]
        for point in points
    ]
    found = estimate_effects(axes, points, runs, PSDS1, {}, Replication(own_seeds))
    return {one.term: one.interval for one in found}


def test_a_replicated_grid_gives_main_effects_and_interactions():
    def truth(point):
        return 0.1 * (point["a"] == "on") + 0.08 * (point["b"] == point["c"] == "on")

    found = effects(np.random.default_rng(0), AXES, GRID, truth, 5, 0.002)
    clear = {term: one for term, one in found.items() if one.verdict != "cannot tell"}
    assert {term: round(one.difference, 2) for term, one in clear.items()} == {
        "a: on against off": 0.1,
        "b: on against off": 0.04,
        "c: on against off": 0.04,
        "b on with c on": 0.08,
    }


def test_seeds_of_their_own_narrow_a_grids_effects_and_still_cover():
    random = np.random.default_rng(0)
    widths = {}
    for own_seeds in (False, True):
        grids = [effects(random, AXES, GRID, lambda _: 0.4, 4, 0.04, own_seeds) for _ in range(100)]
        widths[own_seeds] = np.mean([grid["a: on against off"].high for grid in grids])
        assert np.mean([all(one.low < 0 < one.high for one in g.values()) for g in grids]) > 0.9
    assert widths[False] > 2 * widths[True]


@pytest.mark.parametrize("seeds", [1, 4])
def test_effect_intervals_cover_the_truth(seeds):
    random = np.random.default_rng(3)
    axes = [Axis("a", ["x", "y", "z"]), Axis("rate", low=0.001, high=0.1, log=True)]
    points = [{"a": "xyz"[index % 3], "rate": 10 ** random.uniform(-3, -1)} for index in range(15)]
    expected = {"a: y against x": 0.05, "a: z against x": 0, "rate: 0.001 to 0.1": 0.2}

    def truth(point):
        return 0.05 * (point["a"] == "y") + 0.1 * np.log10(point["rate"])

    covered = []
    for _ in range(600):
        found = effects(random, axes, points, truth, seeds)
        covered.append(
            all(found[term].low <= own <= found[term].high for term, own in expected.items())
        )
    assert 0.925 <= np.mean(covered) <= 0.975


def test_too_few_trials_give_no_effects():
    assert effects(np.random.default_rng(0), AXES, GRID[::3], lambda point: 0, 1) == {}


def test_scores_without_noise_give_no_verdict_from_rounding():
    random = np.random.default_rng(0)
    found = effects(random, AXES, GRID, lambda point: 0.3 * (point["a"] == "on"), 3, noise=0)
    clear = [term for term, one in found.items() if one.verdict != "cannot tell"]
    assert clear == ["a: on against off"]
