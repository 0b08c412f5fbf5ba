"""Every layout and type of array gives the float64 result, and bad input an error that names the cause."""

import tracemalloc

import numpy as np
import pytest
from estimators import FEW, LOCATIONS, REGRESSIONS, locate, regress, whole_numbers
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    records = np.zeros(values.shape, "i1,f8")
    records["f1"] = values
    return records["f1"]


LAYOUTS = {
    **{dtype: (lambda values, dtype=dtype: values.astype(dtype)) for dtype in ("f4", "i2", "i8", ">f8", "g", "O")},
    "fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 3, axis=0)[::3],
    "backwards": lambda values: np.flip(np.flip(values).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.array,
    "list": np.ndarray.tolist,
    "column": lambda values: values.reshape(len(values), -1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(api, layout):
    X, y = whole_numbers()
    weights, convert = 1.0 + np.arange(len(y)) % 3, LAYOUTS[layout]
    for name in FEW if api is rb else ["huber"]:
        fit = regress(api, name, convert(X), convert(y), freq_weights=convert(weights), var_weights=convert(weights))
        assert_allclose(fit.params, regress(api, name, X, y, freq_weights=weights, var_weights=weights).params, 1e-13)
    assert locate(api, "t", convert(y)).location == locate(api, "t", y).location


def test_booleans_and_memory_maps(api, tmp_path):
    X, y = whole_numbers()
    np.save(tmp_path / "y.npy", y)
    fit = regress(api, "huber", X > 0, np.load(tmp_path / "y.npy", mmap_mode="r"))
    assert_array_equal(fit.params, regress(api, "huber", 1.0 * (X > 0), y).params)


@pytest.mark.parametrize("code", [0, 1e300])
def test_the_input_is_untouched_and_not_kept(api, code):
    X, y = whole_numbers()
    y[0] += code
    given = {"X": X, "y": y, "freq_weights": np.ones(len(y)), "var_weights": np.arange(len(y), dtype=float)}
    copies = {name: values.copy() for name, values in given.items()}
    fit = regress(api, "mm", **given)
    for name, values in given.items():
        assert_array_equal(values, copies[name])
        values[:] = 7
    fresh = regress(api, "mm", **copies)
    assert_array_equal(fit.residuals, fresh.residuals)
    assert_array_equal(fit.bootstrap(5, rng=0).replicates, fresh.bootstrap(5, rng=0).replicates)


@pytest.mark.parametrize(("value", "what"), [(np.nan, "missing"), (np.inf, "infinite"), (np.ma.masked, "missing")])
def test_incomplete_rows_are_named_or_dropped(api, value, what):
    X, y = whole_numbers()
    holed, weights, clusters = np.ma.array(X, copy=True), np.linspace(1, 2, 48), np.arange(48) // 2
    holed[5, 1] = value
    with pytest.raises(ValueError, match=f"column 1 of X is {what}.* in row 5"):
        regress(api, "huber", holed, y)
    with pytest.raises(ValueError, match=f"x is {what}.* in row 5"):
        locate(api, "huber", holed[:, 1])
    kept = np.arange(48) != 5
    fit = regress(api, "huber", holed, y, var_weights=weights, missing="drop")
    expected = regress(api, "huber", X[kept], y[kept], var_weights=weights[kept])
    assert_array_equal(
        fit.bootstrap(5, clusters=clusters, rng=0).replicates,
        expected.bootstrap(5, clusters=clusters[kept], rng=0).replicates,
    )
    assert_array_equal(np.isfinite(fit.predict()), kept)
    assert_array_equal(np.isfinite(fit.predict(holed)), kept)


X, Y = whole_numbers()
CELLS = np.eye(3)[np.arange(48) % 3]


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (np.c_[X, 0.1 * X[:, 1]], "columns 'x2', 'x3' are collinear"),
        (np.c_[X + 1.7e9, X @ [0.1, 0.3]], "'x1', 'x2', 'x3' are collinear"),
        (np.c_[X, np.zeros(48)], "column 'x3' is zero in every row"),
        (np.c_[X, np.full(48, 0.1)], "column 'x3' is constant"),
        (np.c_[X, CELLS], "columns 'Intercept', 'x3', 'x4', 'x5' are collinear"),
        (np.c_[np.r_[1e12, X[1:, 0]], X[:, 1], 2 * X[:, 1]], "columns 'x2', 'x3' are collinear"),
    ],
    ids=["multiple", "offset", "empty cell", "constant", "every level", "beside a code"],
)
def test_dependent_columns_are_named(api, name, columns, message):
    with pytest.raises(rb.FitError, match=message):
        regress(api, name, columns, Y)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"y": Y[1:]}, ValueError, "X has 48 rows, but y has 47"),
        ({"y": X}, ValueError, "y must be one column"),
        ({"X": X[None]}, ValueError, "one or two dimensions"),
        ({"X": [[1, 2], [3]]}, ValueError, "differ in length"),
        ({"X": X[:, :0], "intercept": False}, ValueError, "nothing to fit"),
        ({"X": X + 0j}, TypeError, "real numbers"),
        ({"X": X.astype(str)}, TypeError, "a formula can turn labels"),
        ({"X": np.arange(48).astype("M8[D]")}, TypeError, "subtract a start"),
        ({"y": [10**400] * 48}, ValueError, "y is infinite in row 0"),
        ({"freq_weights": np.full(48, 0.5)}, ValueError, "not a whole number"),
        ({"var_weights": -np.ones(48)}, ValueError, "is negative in row 0"),
        ({"var_weights": np.zeros(48)}, rb.FitError, "but has 0"),
        ({"loss": "huber"}, ValueError, "loss must be one of"),
        ({"efficiency": 95}, ValueError, "efficiency must be"),
        ({"breakdown": 0.6}, ValueError, "at most 0.5"),
        ({"missing": "omit"}, ValueError, "missing must be one of"),
        ({"intercept": "no"}, TypeError, "True or False"),
        ({"rng": -1}, ValueError, "rng must be"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
    ],
)
def test_bad_input(api, changes, error, message):
    with pytest.raises(error, match=message):
        api.mm_regression(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize("name", LOCATIONS)
def test_an_empty_location(api, name):
    with pytest.raises(rb.FitError, match="but has 0"):
        locate(api, name, [])


def ones(*shape):
    return np.broadcast_to(np.int8(1), shape)


@pytest.mark.parametrize(
    "job",
    [
        lambda api: api.mm_regression(ones(10**9, 1), ones(10**9)),
        lambda api: api.mm_regression(ones(10**5, 1001), ones(10**5)),
        lambda api: api.mm_regression(ones(10**8, 100), ones(10**8)),
        lambda api: api.m_location(range(10**9)),
        lambda api: api.mm_regression(X, Y, n_candidates=10**9),
        lambda api: api.m_location(Y).bootstrap(10**9),
    ],
    ids=["rows", "columns", "values", "range", "candidates", "resamples"],
)
def test_limits_are_refused_before_allocating(api, job):
    api.m_location(range(5))  # so that no import is measured
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="over the limit"):
            job(api)
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()
