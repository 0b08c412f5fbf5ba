"""Analyses that would give a confident wrong answer if nothing caught them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustboot as rb


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression])
def test_leverage_in_a_mostly_tied_column(rng, estimator):
    x, dose = rng.normal(size=120), np.where(rng.uniform(size=120) < 0.6, 0, rng.exponential(size=120))
    y = x + dose + rng.normal(size=120)
    dose[0] = 1000
    verdicts = estimator(np.column_stack([x, dose]), y).diagnostics()["verdict"]
    assert "leverage" in verdicts[0]
    assert np.mean(["leverage" in verdict for verdict in verdicts]) < 0.15


@pytest.mark.parametrize("n_clusters", [20, 100])
@pytest.mark.parametrize("options", [{}, {"bayesian": True}, {"method": "warm"}])
def test_a_coefficient_that_one_cluster_decides(api, rng, n_clusters, options):
    cluster = np.arange(5 * n_clusters) // 5
    X = np.column_stack([cluster == 0, np.isin(cluster, [1, 33 % n_clusters]), rng.normal(size=len(cluster))])
    y = rng.normal(size=len(cluster)) + rng.normal(size=n_clusters)[cluster]
    boot = api.m_regression(X, y).bootstrap(30, rng=0, clusters=cluster, **options)
    assert np.isnan(boot.conf_int()).all(axis=1).tolist() == [False, True, False, False]
    assert "x1: one cluster alone" in boot.summary().notes[0]


@pytest.mark.parametrize("term", ["I(x - np.mean(x))", "I(x > np.median(x))", "C(pd.qcut(x, 3, labels=False))"])
def test_a_term_that_needs_the_whole_column_cannot_predict(rng, term):
    frame = pd.DataFrame({"x": rng.normal(size=60), "y": rng.normal(size=60)})
    fit = rb.mm_regression(f"y ~ {term}", frame)
    assert_allclose(fit.predict(), fit.fitted)
    with pytest.raises(ValueError, match="whole column"):
        fit.predict(frame[:5])


def test_a_bounded_transform_stays_in_its_range():
    for seed in range(30):
        x, noise = np.random.default_rng(seed).normal(size=(2, 15))
        boot = rb.mm_regression(x, x + noise).bootstrap(999, rng=0)
        lower, upper = boot.transform(lambda params: (1 + np.tanh(4 * params[0])) / 2).conf_int()[0]
        assert 0 <= lower < upper <= 1
        assert_allclose(boot.transform(lambda params: 2 * params).conf_int(0.999), 2 * boot.conf_int(0.999), 1e-6)


def test_only_strata_of_one_row_need_a_note(rng):
    fit = rb.mm_regression(*rng.normal(size=(2, 120)))
    assert "only one row: 2." in fit.bootstrap(99, rng=0, strata=np.arange(1, 121) // 2).summary().notes[0]
    assert not fit.bootstrap(99, rng=0, strata=np.arange(120) // 2).summary().notes
    assert not fit.bootstrap(99, rng=0, strata=np.arange(120) % 2).summary().notes


def test_a_dot_leaves_out_the_groups(rng):
    frame = pd.DataFrame({"y": rng.normal(size=60), "x": rng.normal(size=60), "s": np.arange(60) % 2})
    fits = rb.fit_groups(rb.mm_regression, "y ~ .", frame, groups="s")
    assert fits.param_names == ("Intercept", "x")
    assert not fits.status.any()
    assert rb.m_location(frame[["y", "x"]], axis=0).groups.tolist() == ["y", "x"]
