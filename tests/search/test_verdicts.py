"""The short form of `benchmarks/verdicts.py`. Each bound allows for the few studies."""

import pytest
import verdicts


@pytest.mark.parametrize(
    "world",
    [
        "one objective, no luck on recordings",
        "a steady baseline",
        "strongly paired seeds",
        "one run in ten collapses",
        "16 configurations, 8 recordings",
        "the search extended twice",
    ],
)
def test_equal_configurations_seldom_name_a_winner(world):
    share, _ = verdicts.false_winners(verdicts.EQUAL[world], 60)
    assert share <= 0.1


def test_real_gains_are_found_in_few_runs():
    share, runs = verdicts.winners_on_both(verdicts.GAINS, 100)
    assert share >= 0.9 and runs <= 24


def test_an_ablation_credits_the_changes_that_did_it():
    both, others = verdicts.ablations(40)
    assert both >= 0.8 and others <= 0.05
