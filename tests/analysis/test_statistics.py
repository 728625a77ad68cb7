"""Seeded simulations."""

import itertools

import numpy as np
import pytest
from sedstudy.analysis.intervals import compare_with_baseline

from sedstudy.analysis.effects import estimate_effects
from sedstudy.config.axis import Axis

OBJECTIVES = {"psds1": "maximize", "segment_er": "minimize"}


def simulated(random, means, seeds, objectives=OBJECTIVES):
    """A seed's luck is partly shared by all configurations."""
    shared = random.normal(0, 0.02, (seeds, len(objectives)))
    scores = {
        (trial, seed): dict(
            zip(
                objectives,
                mean + shared[seed] + random.normal(0, 0.02, len(objectives)),
                strict=True,
            )
        )
        for trial, mean in enumerate(means)
        for seed in range(seeds)
    }
    return compare_with_baseline(scores, 0, range(1, len(means)), range(seeds), objectives)


@pytest.mark.parametrize(
    ("finalists", "seeds", "objectives"), [(1, 3, {"psds1": "maximize"}), (4, 5, OBJECTIVES)]
)
def test_intervals_cover_the_truth_95_percent_of_the_time(finalists, seeds, objectives):
    random, means = np.random.default_rng(0), 0.3 + 0.5 * np.arange(finalists + 1)
    covered = [
        all(
            one.low <= 0.5 * one.trial <= one.high
            for one in simulated(random, means, seeds, objectives)
        )
        for _ in range(2000)
    ]
    assert 0.93 <= np.mean(covered) <= 0.97


def test_equal_configurations_seldom_name_a_winner():
    random = np.random.default_rng(1)
    assert (
        np.mean(
            [
                any(one.verdict == "better" for one in simulated(random, [0.3] * 5, 5))
                for _ in range(600)
            ]
        )
        <= 0.05
    )


def test_a_planted_effect_is_found_in_its_direction():
    verdicts = {
        (one.trial, one.objective): one.verdict
        for one in simulated(np.random.default_rng(2), [0.3, 0.45, 0.3], 5)
    }
    assert verdicts == {
        (1, "psds1"): "better",
        (1, "segment_er"): "worse",
        (2, "psds1"): "cannot tell",
        (2, "segment_er"): "cannot tell",
    }


def test_the_seeds_that_would_settle_it_match_a_power_table():
    """A paired t test needs 34 pairs to find half a standard deviation with 80% power."""
    scores = {
        (trial, seed): {"psds1": trial * difference}
        for trial in (0, 1)
        for seed, difference in enumerate([-0.005, 0.005, 0.015])
    }
    (comparison,) = compare_with_baseline(scores, 0, [1], range(3), {"psds1": "maximize"})
    assert (comparison.verdict, comparison.seeds_needed) == ("cannot tell", 34)


def test_a_finalist_that_lost_a_seed_gets_no_verdict():
    scores = {
        (trial, seed): {"psds1": trial + seed * trial / 100}
        for trial in (0, 1)
        for seed in range(5)
        if (trial, seed) != (1, 4)
    }
    (comparison,) = compare_with_baseline(scores, 0, [1], range(5), {"psds1": "maximize"})
    assert (comparison.verdict, comparison.low, comparison.missing_seeds) == (
        "cannot tell",
        None,
        1,
    )


AXES = [Axis(name, ["off", "on"]) for name in "abcd"]
GRID = [
    dict(zip("abcd", levels, strict=True)) for levels in itertools.product(["off", "on"], repeat=4)
]


def effects(random, axes, points, truth, seeds, noise=0.01):
    outcomes = [
        [{"psds1": truth(point) + luck + random.normal(0, noise)} for point in points]
        for luck in random.normal(0, 0.05, seeds)
    ]
    return {
        one.term: one for one in estimate_effects(axes, points, outcomes, {"psds1": "maximize"}, {})
    }


def test_a_replicated_grid_gives_main_effects_and_interactions():
    found = effects(
        np.random.default_rng(0),
        AXES,
        GRID,
        lambda point: 0.1 * (point["a"] == "on") + 0.08 * (point["b"] == point["c"] == "on"),
        5,
        0.002,
    )
    clear = {
        term: round(one.estimate, 2) for term, one in found.items() if one.verdict != "cannot tell"
    }
    assert clear == {
        "a: on against off": 0.1,
        "b: on against off": 0.04,
        "c: on against off": 0.04,
        "b on with c on": 0.08,
    }


@pytest.mark.parametrize("seeds", [1, 4])
def test_effect_intervals_cover_the_truth(seeds):
    random = np.random.default_rng(3)
    axes = [Axis("a", ["x", "y", "z"]), Axis("rate", low=0.001, high=0.1, log=True)]
    points = [{"a": "xyz"[index % 3], "rate": 10 ** random.uniform(-3, -1)} for index in range(15)]
    truth = {"a: y against x": 0.05, "a: z against x": 0, "rate: 0.001 to 0.1": 0.2}
    runs = (
        effects(
            random,
            axes,
            points,
            lambda point: 0.05 * (point["a"] == "y") + 0.1 * np.log10(point["rate"]),
            seeds,
        )
        for _ in range(1000)
    )
    assert (
        0.93
        <= np.mean(
            [
                all(run[term].low <= value <= run[term].high for term, value in truth.items())
                for run in runs
            ]
        )
        <= 0.97
    )


def test_too_few_trials_give_no_effects():
    assert effects(np.random.default_rng(0), AXES, GRID[::3], lambda point: 0, 1) == {}


def test_identical_scores_get_no_verdict():
    found = effects(
        np.random.default_rng(0), AXES, GRID, lambda point: 0.3 * (point["a"] == "on"), 3, noise=0
    )
    assert [term for term, one in found.items() if one.verdict != "cannot tell"] == [
        "a: on against off"
    ]
