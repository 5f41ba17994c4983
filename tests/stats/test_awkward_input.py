"""Input that is ordinary for a user and awkward for an estimator."""

import numpy as np
import pytest

from ebstar import stats

GRID = np.random.default_rng(0).normal(size=(2, 12, 7))


def rho(rows):
    return stats.spearman(*rows.T, method="t").estimate


def test_a_bootstrap_takes_another_estimator_that_is_sometimes_undefined():
    few = stats.cluster_bootstrap(GRID[0, :4, :2], range(4), statistic=rho, resamples=200)
    assert -1 <= few.ci_low < few.ci_high <= 1
    assert stats.cluster_bootstrap(np.ones((4, 2)), range(4), statistic=rho).estimate is None


def test_changes_that_cancel_within_every_block_are_no_effect():
    result = stats.sign_flip([1 - 2 / 3, 0 - 1 / 3] * 12, blocks=np.repeat(range(12), 2))
    assert (result.estimate, result.p_value) == (0, None)


def test_rounding_error_is_no_paired_effect():
    assert stats.cohens_d([0.1 + 0.2, 0.1 + 0.2, 0.5], [0.3, 0.3, 0.5], paired=True).estimate is None


def test_groups_without_spread_have_a_test_and_no_interval():
    result = stats.block_permutation([1, 1, 2, 2], [1, 1, 0, 0])
    assert (result.estimate, result.p_value, result.ci_low) == (-1, pytest.approx(1 / 3), None)


def test_a_masked_value_is_missing():
    hidden = np.ma.array([1, 2, 3, 99], mask=[0, 0, 0, 1])
    assert "missing" in stats.spearman(hidden, [1, 2, 3, 0]).reason


@pytest.mark.parametrize("test", [stats.decoupling_test, stats.shift_test])
def test_a_window_is_any_sequence_of_positions(test):
    assert test(*GRID, early=(0, 1, 2), late=range(4, 7)) == test(*GRID, early=[0, 1, 2], late=[4, 5, 6])


def test_completion_offers_the_analyses_before_they_are_imported():
    assert {"summary", "lead_lag", "spearman"} <= set(dir(stats))
