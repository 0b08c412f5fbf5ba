"""Each group's result is that of the single call, and a bad group stops nothing."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS, contaminated

import robustboot as rb
from robustboot import Status

REGRESSIONS = [
    ("mm_regression", {"n_candidates": 20}),
    ("s_regression", {"n_candidates": 20, "intercept": False}),
    ("tau_regression", {"n_candidates": 20}),
    ("m_regression", {}),
    ("m_regression", {"loss": "tukey", "scale": "huber", "n_candidates": 20}),
    ("m_regression", {"loss": "squared"}),
    ("t_regression", {"df": None, "n_candidates": 20}),
]
LOCATIONS = [("m_location", {}), ("t_location", {}), ("t_location", {"df": None})]
EVERY_ESTIMATOR = pytest.mark.parametrize(("name", "options"), REGRESSIONS + LOCATIONS)


def ragged(name="mm_regression", sizes=(31, 17, 40)):
    """An estimator's data, and string labels in no order."""
    X, y = contaminated(sum(sizes), 3)
    labels = np.random.default_rng(1).permutation(np.repeat(["pear", "apple", "fig"][: len(sizes)], sizes))
    return ((y,) if "location" in name else (X, y)), labels


def assert_as_single(fits, index, fit, method="frb"):
    n_resamples = fits.replicates.shape[-2]
    source = fit.bootstrap(n_resamples, method=method, rng=fits.seeds[index]) if n_resamples else fit
    assert fits.param_names == fit.param_names
    assert (fits.status[index], fits.n_rows[index]) == (Status.OK, fit.n_rows)
    assert_array_equal(fits.params[index], fit.params)
    assert_array_equal(fits.scale[index], fit.scale)
    if n_resamples:
        assert_array_equal(fits.replicates[index], source.replicates)
    assert_allclose(fits.standard_error[index], source.standard_error, rtol=1e-10)
    assert_allclose(fits.conf_int(0.9)[index], source.conf_int(0.9), rtol=1e-9)


def check_groups(estimator, data, labels, n_resamples=0, method="frb", weights=None, **options):
    weights = weights or {}
    fits = rb.fit_groups(estimator, *data, groups=labels, n_resamples=n_resamples, method=method, **weights, **options)
    assert fits.groups.tolist() == sorted(set(labels))
    for g, label in enumerate(fits.groups):
        own = labels == label
        fit = estimator(*(part[own] for part in data), **{key: weights[key][own] for key in weights}, **options)
        assert_as_single(fits, g, fit, method)


@EVERY_ESTIMATOR
def test_fits_equal_single_calls(api, name, options):
    check_groups(getattr(api, name), *ragged(name), **options)


@EVERY_ESTIMATOR
@pytest.mark.parametrize("method", METHODS)
def test_bootstraps_equal_single_calls(name, options, method):
    check_groups(getattr(rb, name), *ragged(name), 70, method, rng=3, **options)


@pytest.mark.parametrize("method", METHODS)
def test_reference_bootstraps_equal_single_calls(method):
    check_groups(rb.reference.m_regression, *ragged(sizes=(21, 17)), 6, method, rng=3)


def test_replicates_over_several_batches_and_blocks():
    check_groups(rb.mm_regression, *ragged(sizes=(1100, 30)), 300, rng=0)


@pytest.mark.parametrize("n_resamples", [0, 40])
@pytest.mark.parametrize("kinds", [["freq_weights"], ["var_weights"], ["freq_weights", "var_weights"]])
def test_weights(kinds, n_resamples):
    data, labels = ragged()
    rng = np.random.default_rng(2)
    weights = {"freq_weights": rng.integers(0, 4, len(labels)), "var_weights": rng.uniform(0.5, 2, len(labels))}
    check_groups(rb.mm_regression, data, labels, n_resamples, weights={kind: weights[kind] for kind in kinds}, rng=0)


@pytest.mark.parametrize("method", METHODS)
def test_a_zero_weight_in_one_group_leaves_the_others_alone(method):
    data, labels = ragged()
    weights = np.random.default_rng(2).uniform(0.5, 2, len(labels))
    weights[0] = 0
    check_groups(rb.mm_regression, data, labels, 40, method, {"var_weights": weights}, rng=0)


@pytest.mark.parametrize(("df", "n_resamples"), [(4, 0), (None, 0), (4, 10)])
def test_multivariate_t(api, df, n_resamples):
    x = np.random.default_rng(0).standard_t(3, (88, 2))
    check_groups(api.t_location, (x,), ragged()[1], n_resamples, df=df, rng=0)


@pytest.mark.parametrize("library", [pd, pl])
def test_formula_with_named_groups_and_missing_rows(library):
    (X, y), labels = ragged()
    y[5] = np.nan
    columns = {"y": y, "x": X[:, 0], "side": np.where(X[:, 1] > 0, "up", "down"), "fruit": labels}
    columns["count"] = 1 + np.arange(len(y)) % 2
    fits = rb.fit_groups(
        rb.mm_regression, "y ~ x + side", library.DataFrame(columns), groups="fruit", freq_weights="count"
    )
    for g, (_, own) in enumerate(pd.DataFrame(columns).groupby("fruit")):
        assert_as_single(fits, g, rb.mm_regression("y ~ x + side", own, freq_weights="count"))


def test_strided_input_and_sorted_labels():
    X, y = contaminated(120, 5)
    check_groups(rb.mm_regression, (np.asfortranarray(X)[::-2, ::2], y[::-2]), np.repeat([3, 7], 30))


@pytest.mark.parametrize(("name", "options"), LOCATIONS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_axis(api, name, options, axis):
    slices, counts = np.random.default_rng(0).standard_t(2, (2, 2, 25)), 1 + np.arange(25) % 3
    estimator = getattr(api, name)
    fits = estimator(np.moveaxis(slices, -1, axis), axis=axis, freq_weights=counts, **options)
    for index in np.ndindex(2, 2):
        assert_as_single(fits, index, estimator(slices[index], freq_weights=counts, **options))
    assert len(fits.to_frame()) == 4


def test_axis_of_a_vector_and_of_missing_values():
    x = np.random.default_rng(0).normal(size=(2, 20))
    assert_as_single(rb.m_location(x[0], axis=0), (), rb.m_location(x[0]))
    x[1, 0] = np.nan
    assert rb.m_location(x, axis=1).status.tolist() == [Status.OK, Status.NOT_FINITE]
    assert_as_single(rb.m_location(x, axis=1, missing="drop"), 1, rb.m_location(x[1, 1:]))


def awkward_batch():
    X, y = contaminated(20, 3)
    holed, infinite = y.copy(), X.copy()
    holed[3], infinite[4, 0] = np.nan, np.inf
    groups = [
        (X, np.full(20, 5.0), Status.EXACT_FIT),
        (X[:1], y[:1], Status.TOO_FEW_ROWS),
        (X[:, [0, 0]], y, Status.COLLINEAR),
        (X, holed, Status.NOT_FINITE),
        (infinite, y, Status.NOT_FINITE),
        (X, y, Status.OK),
        (X, y * np.nan, Status.NOT_FINITE),
    ]
    Xs, ys, statuses = zip(*groups, strict=True)
    return np.vstack(Xs), np.concatenate(ys), np.repeat(np.arange(len(ys)), [*map(len, ys)]), list(statuses)


@pytest.mark.parametrize(("name", "options"), [case for case in REGRESSIONS if "intercept" not in case[1]])
def test_bad_groups_get_their_status(api, name, options):
    X, y, labels, statuses = awkward_batch()
    estimator = getattr(api, name)
    fits = rb.fit_groups(estimator, X, y, groups=labels, n_resamples=10, rng=0, **options)
    assert fits.status.tolist() == statuses
    assert_allclose(fits.params[0], [5, 0, 0], atol=1e-12)
    assert fits.scale[0] == 0
    for figure in (fits.params, fits.scale):
        assert np.isnan(figure[fits.status > Status.EXACT_FIT]).all()
    for figure in (fits.standard_error, fits.conf_int(), fits.replicates):
        assert np.isnan(figure[fits.status != Status.OK]).all()
    assert_as_single(fits, 5, estimator(X[labels == 5], y[labels == 5], rng=0, **options))


def test_dropping_rows_saves_their_groups():
    X, y, labels, _ = awkward_batch()
    fits = rb.fit_groups(rb.mm_regression, X, y, groups=labels, missing="drop")
    assert fits.status[6] == Status.TOO_FEW_ROWS
    for g in (3, 4):
        assert_as_single(fits, g, rb.mm_regression(X[labels == g], y[labels == g], missing="drop"))


def test_bad_groups_of_a_multivariate_t(api):
    x = np.random.default_rng(0).normal(size=(20, 2))
    groups = [x, x[:2], x[:, [0, 0]], x * np.nan, np.where(np.arange(20)[:, None] < 17, 1.0, x)]
    fits = rb.fit_groups(api.t_location, np.vstack(groups), groups=np.repeat(range(5), [*map(len, groups)]))
    assert fits.summary()["status"].tolist() == ["ok", "too_few_rows", "collinear", "not_finite", "exact_fit"]


def test_nothing_but_bad_groups():
    fits = rb.fit_groups(rb.m_location, [np.nan, np.nan], groups=[1, 2], n_resamples=5)
    assert (fits.status == Status.NOT_FINITE).all()
    assert np.isnan(fits.conf_int()).all()


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_frames(backend):
    (X, y), labels = ragged()
    fits = rb.fit_groups(rb.mm_regression, pd.DataFrame(X, columns=["age", "rows"]), y, groups=pd.Series(labels))
    frame = fits.to_frame(backend)
    assert list(frame.index if backend == "pandas" else frame["group"]) == ["apple", "fig", "pear"]
    assert list(frame["rows"]) == [17, 40, 31]
    assert_array_equal(frame["age"], fits.params[:, 1])
    assert_array_equal(frame["rows (estimate)"], fits.params[:, 2])
    assert_array_equal(frame["age (s.e.)"], fits.standard_error[:, 1])


def test_results_pickle_and_never_change():
    data, labels = ragged()
    fits = rb.fit_groups(rb.mm_regression, *data, groups=labels, n_resamples=50)
    copy = pickle.loads(pickle.dumps(fits))
    assert_array_equal(copy.conf_int(), fits.conf_int())
    for result in (fits, copy):
        for name in ("groups", "params", "scale", "status", "n_rows", "replicates", "standard_error"):
            assert not getattr(result, name).flags.writeable


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"estimator": rb.normal_mixture}, TypeError, "estimator must be one of"),
        ({"estimator": rb.m_location}, TypeError, "takes no y"),
        ({"estimator": rb.m_location, "y": None}, ValueError, "takes one column"),
        ({"groups": [1, 2]}, ValueError, "one label for each"),
        ({"groups": [None] + [1] * 87}, ValueError, "groups is missing in row 0"),
        ({"X": np.empty((0, 2)), "y": [], "groups": []}, ValueError, "no rows"),
        ({"tuning": 3}, TypeError, "no option 'tuning'"),
        ({"missing": "skip"}, ValueError, "missing must be one of"),
        ({"method": "quick"}, ValueError, "method must be one of"),
        ({"n_resamples": -1}, ValueError, "n_resamples"),
        ({"executor": 2}, TypeError, "executor must be"),
    ],
)
def test_bad_calls(change, error, message):
    (X, y), labels = ragged()
    with pytest.raises(error, match=message):
        rb.fit_groups(**{"estimator": rb.mm_regression, "X": X, "y": y, "groups": labels} | change)
