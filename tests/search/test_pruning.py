import numpy as np
import pytest
from scipy.stats import spearmanr

from sedstudy.search.pruning import goes_on, is_spared, rank_agreement, rung_epochs

PEERS = np.array([[1.0, 1], [2, 2], [3, 3], [4, 4], [5, 5]])
WORST = np.array([9.0, 9])


def test_a_trial_goes_on_in_the_best_share_of_its_peers():
    assert not goes_on(np.array([3.5, 3.5]), PEERS, 0.5)
    assert goes_on(np.array([3.0, 3]), PEERS, 0.5), "ties stay"
    assert goes_on(np.array([9, 0.5]), PEERS, 0.01), "nothing dominates it"
    assert goes_on(WORST, PEERS[:3], 0.5), "fewer than four peers stop nobody"
    assert not goes_on(np.array([9.0]), PEERS[:4, :1], 0.5)


def test_a_rung_stops_nobody_while_its_ranks_do_not_foretell_the_end():
    assert not is_spared(WORST, PEERS, PEERS)
    assert is_spared(WORST, PEERS, PEERS[::-1])
    assert is_spared(WORST, np.zeros((5, 2)), PEERS), "all tied at the rung"
    assert is_spared(WORST, PEERS[:3], PEERS[:3]), "three complete trials are no evidence"
    assert is_spared(WORST, PEERS[:0], PEERS[:0])
    assert is_spared(WORST, PEERS, PEERS[[0, 3, 1, 4, 2]]), "among five, 0.5 may well be chance"


def test_a_trial_is_spared_if_one_on_the_front_was_no_better_at_that_rung():
    third_ends_best = PEERS[[1, 2, 0, 3, 4]]
    assert is_spared(np.array([3.0, 3]), PEERS, third_ends_best)
    assert not is_spared(np.array([3.0, 3.1]), PEERS, third_ends_best)


def test_agreement_is_spearmans_correlation_with_ties():
    early, late = np.random.default_rng(0).integers(5, size=(2, 30, 3)).astype(float)
    expected = np.mean(
        [spearmanr(one, other).statistic for one, other in zip(early.T, late.T, strict=True)]
    )
    assert rank_agreement(early, late) == pytest.approx(expected)


def test_rungs_are_shares_of_the_epochs_and_never_the_last():
    assert [rung_epochs([0.25, 0.4, 0.66], epochs) for epochs in (200, 3, 1)] == [
        {0: 50, 1: 80, 2: 132},
        {0: 1, 2: 2},
        {},
    ]
