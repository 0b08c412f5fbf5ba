"""What a fit and a bootstrap say about themselves."""

import numpy as np
import pytest
from linear_models import MODELS, fit_model, skewed
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS

import robustboot as rb

X, Y = skewed(60, 3)


@pytest.mark.parametrize("model", MODELS)
def test_summaries_hold_the_results_own_figures(model):
    fit = fit_model(rb, model, X, Y)
    for result in (fit, *(fit.bootstrap(30, method=method, rng=0) for method in METHODS)):
        table = result.summary(0.8)
        assert_array_equal(table["estimate"], fit.params)
        assert_array_equal(table["standard error"], result.standard_error)
        assert_array_equal(np.column_stack([table["lower"], table["upper"]]), result.conf_int(0.8))
        assert all(text in repr(table) for text in ("80%", *fit.param_names))
        if isinstance(fit, rb.RegressionFit):
            assert_allclose(table["p-value"], result.p_values(), rtol=0.05)
        else:
            assert "p-value" not in table.columns


@pytest.mark.parametrize("kind", ["adjusted", "percentile", "basic", "bca", "normal"])
def test_monte_carlo_errors_are_the_spread_over_repeated_bootstraps(kind):
    fit = rb.mm_regression(X, Y)
    boots = [fit.bootstrap(999, rng=seed) for seed in range(150)]
    tables = [boot.summary(kind=kind) for boot in boots[:12]]
    limits = np.sqrt(np.var([boot.conf_int(kind=kind) for boot in boots], axis=0).mean(axis=1))
    errors = np.std([boot.standard_error for boot in boots], axis=0)
    for column, actual in (("MC error (limits)", limits), ("MC error (s.e.)", errors)):
        assert_allclose(np.mean([table[column] for table in tables], axis=0), actual, rtol=0.2)


def test_fixed_says_by_how_much_it_understates():
    table = rb.t_location(np.random.default_rng(0).standard_t(4, 3000)).bootstrap(method="fixed", rng=0).summary()
    assert table["share of true s.e."][0] == pytest.approx(5 / 7, abs=0.02)
    assert "understates" in table.notes[-1]


def test_the_scheme_is_named_and_a_lost_level_is_no_failure():
    fit = rb.m_regression(np.column_stack([X, np.arange(60) < 4]), Y)
    boot = fit.bootstrap(200, rng=0, clusters=np.arange(60) // 2, strata=np.arange(60) // 20)
    table = boot.summary()
    assert table.facts["resamples"] == "200, of 30 clusters within 3 strata"
    assert "failed" not in str(table)
    assert table.notes[-1].startswith(f"{boot.n_failed} of the resamples missed a rare level")
    assert table.notes[-1].endswith("only of x3.")
    assert boot.contrast("x3").facts["failed"] == f"{boot.n_failed} singular"
    assert "valid" not in boot.contrast("x1").columns
    assert_array_equal(table["valid"], [200, 200, 200, 200 - boot.n_failed])


def test_a_p_value_at_the_floor_prints_as_a_bound():
    table = rb.m_regression(X, Y + 100).bootstrap(499, rng=0).summary()
    assert table["p-value"][0] == 0.002
    assert " < 0.002 " in next(line for line in str(table).splitlines() if line.startswith("Intercept"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_resamples", [1, 2, 30])
def test_summaries_bear_missing_figures(method, n_resamples):
    alone = rb.mm_regression(np.column_stack([X, np.arange(60) == 0]), Y)
    normal = rb.t_location(np.linspace(0, 1, 60), df=None)
    for fit in (alone, normal):
        for table in (fit.summary(), fit.bootstrap(n_resamples, method=method, rng=0).summary()):
            assert f"No interval for {fit.param_names[-1]}" in repr(table)
    assert np.isnan(alone.bootstrap(n_resamples, method=method, rng=0).conf_int()[-1]).all()


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_an_exact_fit_gives_its_reason():
    fit = rb.mm_regression(X, np.where(np.arange(60) < 40, X[:, 0], Y))
    assert "40 of the 60 rows lie exactly on the fit" in repr(fit.summary())
    for inference in (fit.bootstrap, fit.conf_int, fit.covariance, fit.p_values):
        with pytest.raises(rb.ExactFitError, match="40 of the 60 rows"):
            inference()
