"""`check()` trusts the one-step replicates where they stand in for refits, and only there."""

import numpy as np
import pytest
from linear_models import fit_model, skewed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import contaminated, published

import robustboot as rb

X, Y = skewed(300, 3)


@pytest.mark.parametrize("model", ["mm", "tau", "huber-mad", "tukey-mad", "t", "huber-location", "t-location"])
def test_frb_is_trusted_on_ordinary_data_and_fixed_is_not(model):
    for seed in range(6):
        fit = fit_model(rb, model, *(contaminated(300, 4, seed, share=0) if seed % 2 else skewed(300, 4, seed)))
        assert fit.bootstrap(200, rng=seed).check().trusted
        assert not fit.bootstrap(200, method="fixed", rng=seed).check().trusted


def test_the_s_estimate_of_a_small_sample_is_far_from_linear():
    check = rb.s_regression(*published("salinity")).bootstrap(rng=0).check()
    assert not check
    assert 'Use method="warm"' in repr(check)


def test_its_figures_compare_the_same_resamples():
    fit, scheme = rb.mm_regression(X, Y), {"rng": 0, "clusters": np.arange(300) // 3}
    check = fit.bootstrap(999, **scheme).transform(np.exp).check(100, workers=2)
    both = np.exp([fit.bootstrap(100, method=method, **scheme).replicates for method in ("frb", "warm")])
    quick, refits = both.clip(*np.quantile(both, [0.05, 0.95], axis=1, keepdims=True))
    assert_array_equal(check["pairs"], 100)
    assert_allclose(check["width ratio"], quick.std(axis=0) / refits.std(axis=0))
    assert_allclose(check["correlation"], [stats.pearsonr(*pair)[0] for pair in zip(quick.T, refits.T, strict=True)])


def test_many_failed_refits_forbid_trust():
    check = rb.m_location(np.where(np.arange(300) < 145, 2.2, Y)).bootstrap(rng=0).check()
    assert check["pairs"] < 180
    assert not check


def test_what_has_no_spread_or_no_replicates_is_not_held_against_it():
    boot = rb.mm_regression(np.column_stack([X, np.arange(300) == 0]), Y).bootstrap(200, rng=0)
    assert boot.check()
    assert boot.transform(lambda p: [p[1], 1.0]).check()


def test_bad_calls():
    fit = rb.m_location(Y)
    with pytest.raises(ValueError, match='"warm" refits already'):
        fit.bootstrap(30, method="warm").check()
    with pytest.raises(ValueError, match="n_resamples must be at least 20"):
        fit.bootstrap(30).check(5)
    with pytest.raises(ValueError, match="at least 20 replicates, and there are 5"):
        fit.bootstrap(5).check()
