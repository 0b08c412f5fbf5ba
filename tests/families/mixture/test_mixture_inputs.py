"""Awkward data for mixtures and the multivariate t."""

import numpy as np
import pandas as pd
import pytest
from mixture_data import COVARIANCES, log_density, two_groups
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import robustboot as rb
from robustboot._data.points import read_points
from robustboot._families.location.fit import FittedScatter
from robustboot._families.mixture.solve import scatter_spec, solve_mixture
from robustboot._solve.engines import COMPILED

X = two_groups()


def starts(api):
    return None if api is rb else 4


@pytest.mark.parametrize("far", [1e12, 1e300])
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_t_components_absorb_a_far_point(api, covariance, far):
    options = {"covariance": covariance, "n_starts": starts(api)}
    near, fit = (api.t_mixture(np.vstack([X, [value, 0]]), 2, **options) for value in (1e8, far))
    assert_allclose(fit.conf_int(), near.conf_int(), atol=1e-5)
    assert_allclose(fit.means, [[0, 0], [5, 5]], atol=0.3)
    assert fit.weights[-1].max() < 1e-20
    assert np.isfinite(fit.predict_proba()).all()


@pytest.mark.parametrize("far", [1e12, 1e300])
def test_a_multivariate_t_absorbs_a_far_point(api, far):
    near, fit = (api.t_location(np.vstack([X, [value, 0]])) for value in (1e8, far))
    assert_allclose(fit.conf_int(), near.conf_int(), atol=1e-5)


@pytest.mark.parametrize("row", [[1e12, 0], [1e300, 0], [1e300, 1e300]])
def test_a_far_point_collapses_a_normal_component(api, row):
    with pytest.warns(rb.ConvergenceWarning, match="collapsed"):
        fit = api.normal_mixture(np.vstack([X, row]), 2, n_starts=starts(api))
    assert fit.collapsed
    assert "collapsed" in str(fit.summary())
    with pytest.raises(ValueError, match="collapsed"):
        fit.bootstrap(10)


def test_a_tied_component_of_one_row_gets_no_interval_for_its_mean(api):
    fit = api.normal_mixture(np.vstack([X, [1e12, 0]]), 3, covariance="tied", n_starts=starts(api))
    assert_allclose(fit.means[:2], api.normal_mixture(X, 2, covariance="tied", n_starts=1).means, atol=1e-3)
    assert fit.means[2, 0] == pytest.approx(1e12)
    assert fit.undetermined == ("mean[2, x1]", "mean[2, x2]")
    assert np.isnan(fit.conf_int()).sum() == np.isnan(fit.bootstrap(20, rng=0).conf_int()).sum() == 4


@pytest.mark.parametrize("x", [X * [1, 1e170], X * [1, 1e-170], np.vstack([X, [0, 1e300]])])
def test_variances_beyond_doubles_are_refused(api, x):
    with pytest.raises(rb.FitError, match="'x2' is too large or too small"):
        api.normal_mixture(x, 1)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_ties_collapse_in_any_units(api, unit):
    with pytest.warns(rb.ConvergenceWarning, match="collapsed"):
        api.normal_mixture(unit * np.r_[X[:, 0], np.zeros(150)], 2, n_starts=2)


def test_rounded_data_do_not_collapse():
    assert_allclose(rb.normal_mixture(X.round(), 2).means, rb.normal_mixture(X, 2).means, atol=0.15)


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_most_rows_on_a_line_are_an_exact_fit(api):
    fit = api.t_location(np.column_stack([X[:, 0], np.where(np.arange(100) < 90, X[:, 0], X[:, 1])]))
    assert fit.exact_fit
    with pytest.raises(rb.ExactFitError):
        fit.conf_int()


@pytest.mark.parametrize("covariance", ["full", "tied", "diag"])
def test_a_constant_column_is_named(api, covariance):
    frame = pd.DataFrame({"a": X[:, 0], "year": 2020, "b": X[:, 1]})
    with pytest.raises(rb.FitError, match="'year' is constant"):
        api.normal_mixture(frame, 2, covariance=covariance, n_starts=1)


def test_constant_data_are_refused(api):
    with pytest.raises(rb.FitError, match="constant"):
        api.t_mixture(np.ones(30), 2, covariance="spherical", n_starts=1)


def test_a_constant_columns_value_does_not_matter_to_round_components(api):
    fits = (api.normal_mixture(np.c_[X, np.full(100, c)], 2, covariance="spherical", n_starts=1) for c in (0, 1.7e12))
    assert_allclose(*(fit.covariances for fit in fits))


def test_collinear_columns_are_named(api):
    frame = pd.DataFrame({"a": X[:, 0], "other": X[::-1, 0] ** 2, "b": 1e9 * X[:, 1], "sum": X.sum(axis=1) + 7})
    for covariance in ("full", "tied"):
        with pytest.raises(rb.FitError, match="'a', 'b', 'sum' are collinear"):
            api.normal_mixture(frame, 2, covariance=covariance, n_starts=1)
    with pytest.raises(rb.FitError, match="'a', 'b', 'sum' are collinear"):
        api.t_location(frame)
    assert api.normal_mixture(frame, 2, covariance="diag", n_starts=1).converged


def formula_errors(fit):
    return np.sqrt(np.diag(fit.covariance("adjusted")))


def test_nearly_collinear_columns_keep_their_errors(api):
    x = two_groups(8)
    for estimator in (api.t_location, lambda x: api.t_mixture(x, 2, n_starts=1)):
        fit, thin = estimator(x), estimator(x @ [[1, 1], [0, 1e-4]])
        first = [j for j, name in enumerate(fit.param_names) if "x2" not in name]
        assert_allclose(thin.params[first], fit.params[first], atol=1e-5)
        assert_allclose(formula_errors(thin)[first], formula_errors(fit)[first], rtol=1e-3)
        assert_allclose(thin.standard_error[first], fit.standard_error[first], rtol=0.15)
        assert_allclose(thin.log_likelihood, fit.log_likelihood - 100 * np.log(1e-4))
        assert_allclose(thin.weights, fit.weights, atol=1e-5)
        assert_allclose(*(f.bootstrap(3, method="frb", rng=0).replicates[:, first] for f in (thin, fit)), atol=1e-3)


@pytest.mark.parametrize("gap", [1e6, 1e9])
def test_distant_components_are_fitted_as_if_alone(api, gap):
    x = two_groups(gap)
    fit, alone = api.t_mixture(x, 2, n_starts=1), api.t_location(x[60:] - gap)
    assert_allclose(fit.covariances[1], alone.scatter, rtol=1e-5)
    assert_allclose(formula_errors(fit)[[4, 5, 9, 10, 11]], formula_errors(alone), rtol=1e-3)
    assert_allclose(fit.standard_error[[4, 5, 9, 10, 11]], alone.standard_error, rtol=0.25)


def test_slow_em_reaches_the_optimum_and_says_how_little_is_known():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000) + 1.5 * (rng.random(3000) < 0.25)
    fit = rb.normal_mixture(x, 2, n_starts=1)

    def loss(t):
        return -log_density(x, special.softmax([t[0], 0]), t[1:3], np.exp(t[3:])).sum()

    found = optimize.minimize(loss, [1, 0, 1.5, 0, 0])
    assert fit.log_likelihood > -found.fun - 1e-7
    assert fit.proportions[0] == pytest.approx(special.expit(found.x[0]), abs=2e-3)
    assert fit.missing_information > 0.99
    assert "barely identified" in str(fit.summary())
    assert "barely identified" not in str(rb.normal_mixture(X, 2).summary())


def test_the_cap_is_reported(api):
    with pytest.warns(rb.ConvergenceWarning, match="cap"):
        assert not api.normal_mixture(two_groups(1), 2, n_starts=1, max_iter=2).converged


def heavy(df):
    rng = np.random.default_rng(0)
    return rng.normal(size=(600, 2)) / np.sqrt(rng.chisquare(df, (600, 1)) / df)


@pytest.mark.parametrize("df", [0.2, 0.5])
def test_df_below_one(api, df):
    fit = api.t_location(heavy(df), df=None)
    assert fit.df == pytest.approx(df, rel=0.15)
    assert np.abs(fit.location).max() < 0.2


def test_a_df_at_its_floor_gets_no_interval(api):
    assert api.t_location(heavy(0.06), df=None).undetermined == ("df",)


def test_the_normal_limit(api):
    x = np.random.default_rng(0).random((100, 2))
    fit = api.t_location(x, df=None)
    assert fit.df == np.inf
    assert "normal limit" in str(fit.summary())
    assert_allclose(fit.scatter, np.cov(x.T, bias=True), rtol=1e-9)
    x[60:] += 3
    assert_allclose(api.t_mixture(x, 2, df=None, n_starts=1).params[:-2], rb.normal_mixture(x, 2).params, rtol=1e-8)


@pytest.mark.parametrize(
    ("n", "covariance", "fewest"), [(0, "full", 6), (5, "full", 6), (3, "tied", 4), (3, "diag", 4)]
)
def test_too_few_rows(api, n, covariance, fewest):
    with pytest.raises(rb.FitError, match=f"at least {fewest} rows, not {n}"):
        api.normal_mixture(X[:n], 2, covariance=covariance)


def test_missing_values(api):
    x, counts = X.copy(), np.arange(100) % 3 + 1
    x[7, 1] = np.nan
    with pytest.raises(ValueError, match="7"):
        api.normal_mixture(x, 2)
    fit = api.normal_mixture(x, 2, freq_weights=counts, missing="drop", n_starts=1)
    complete = api.normal_mixture(np.delete(x, 7, 0), 2, freq_weights=np.delete(counts, 7), n_starts=1)
    assert_array_equal(fit.params, complete.params)
    assert_array_equal(fit.predict(), np.insert(complete.predict(), 7, -1))
    assert_array_equal(fit.predict(x), fit.predict())


def test_types_and_layouts(api):
    x = (X * 100).round()
    expected, read_only = api.normal_mixture(x, 2, n_starts=1).params, x.copy()
    read_only.setflags(write=False)
    strided, backwards = x.repeat(2, axis=1)[:, ::2], x[::-1].copy()[::-1]
    for given in (x.astype(np.float32), x.astype(int), np.asfortranarray(x), strided, backwards, read_only, x.tolist()):
        assert_allclose(api.normal_mixture(given, 2, n_starts=1).params, expected, rtol=1e-12)


def test_the_fit_keeps_its_own_data(api):
    x = X.copy()
    fit = api.normal_mixture(x, 2, n_starts=1)
    assert_array_equal(x, X)
    x[:] = 0
    assert_allclose(fit.log_density().sum(), fit.log_likelihood)


@pytest.mark.parametrize(
    ("x", "k", "options", "message"),
    [
        (X, 0, {}, "n_components"),
        (X, 10**6, {}, "limit"),
        (np.zeros((500, 200)), 2, {}, "limit"),
        (X, 2, {"covariance": "round"}, "covariance"),
        (X, 2, {"df": 0}, "df"),
        (X, 2, {"n_starts": 0}, "n_starts"),
    ],
)
def test_bad_options(x, k, options, message):
    with pytest.raises(ValueError, match=message):
        rb.t_mixture(x, k, **options)


def test_infinite_df_means_normal_components(api):
    fit, normal = api.t_mixture(X, 2, df=np.inf, n_starts=1), api.normal_mixture(X, 2, n_starts=1)
    assert_array_equal(fit.df, [np.inf, np.inf])
    assert_array_equal(fit.conf_int(), normal.conf_int())
    chosen = api.select_components(X, [2], family="t", df=np.inf, n_starts=1, n_resamples=0).best()
    assert_array_equal(chosen.params, normal.params)


def test_a_scatter_with_infinite_df_is_the_covariance():
    fit = rb.ScatterFit(solve_mixture(FittedScatter, COMPILED, read_points(X, None, None), scatter_spec(np.inf), 0, 1))
    assert fit.df == np.inf
    assert "df inf" in fit.summary().title
    assert_array_equal(fit.weights, 1)
    assert_allclose(fit.scatter, np.cov(X.T, bias=True))
    assert_allclose(fit.covariance("sandwich")[:2, :2], fit.scatter / len(X))


@pytest.mark.parametrize("df", [3, None, np.inf, "4"])
def test_df_for_the_normal_family_is_an_error(df):
    with pytest.raises(ValueError, match='df applies to the family "t"'):
        rb.select_components(X, [1], df=df)


def arrays_handed_out(fit):
    others = ("bootstrap", "contrast", "save", "test", "transform")  # these need arguments, or give no array
    values = [getattr(fit, name) for name in dir(fit) if not name.startswith("_") and name not in others]
    values += [value() for value in values if callable(value)]
    values += [*fit.summary().columns.values(), *fit.summary(covariance="sandwich").columns.values()]
    return [value for value in values if isinstance(value, np.ndarray)]


@pytest.mark.parametrize("missing", [None, "drop"])
@pytest.mark.parametrize("k", [None, 1, 2])
def test_writing_to_a_result_changes_no_later_one(k, missing):
    x = np.vstack([X, [np.nan, 0]]) if missing else X
    fit = rb.t_mixture(x, k, df=None, missing=missing) if k else rb.t_location(x, missing=missing)
    before = [array.copy() for array in arrays_handed_out(fit)]
    for array in arrays_handed_out(fit):
        if array.flags.writeable:
            array[...] = 7
    for found, expected in zip(arrays_handed_out(fit), before, strict=True):
        assert_array_equal(found, expected)
