"""Nothing depends on the order of the rows or columns, or on what the levels are called."""

import numpy as np
import pandas as pd
import pytest
from analyses import LOCATIONS, REGRESSIONS, SEVERAL_COLUMNS, call, columns, examples, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

sizes = st.sampled_from([60, 300, 700])


def objective(fit):
    """What a search minimises. That of MM, and the start of a redescending M fit, is an S scale."""
    return getattr(fit, "tau_scale", None) or getattr(fit, "log_likelihood", None) or fit.scale


def results(fit, rows):
    tests = fit.anova()
    return [
        fit.predict(rows, interval="confidence"),
        fit.predict(rows, interval="prediction"),
        np.log(tests["p-value"][np.argsort(["".join(sorted(term)) for term in tests.labels])].clip(1e-20)),
        fit.test(["x", "z"]).statistic,
    ]


@pytest.mark.parametrize("change", ["rows", "levels", "columns"])
@pytest.mark.parametrize("name", REGRESSIONS)
@examples(6)
@given(seed=seeds, n=sizes, tied=st.booleans())
def test_a_regression(name, change, seed, n, tied):
    data, rng = pd.DataFrame(columns(seed, n, tied)), np.random.default_rng(seed)
    other, formula = data, "y ~ x + z + g * h"
    if change == "rows":
        other = data.sample(frac=1, random_state=rng) if seed % 2 else data.sort_values("y")
    elif change == "levels":
        other = data.assign(g=data.g.map(dict(zip("abc", np.roll(list("pqr"), 1 + seed % 2), strict=True))))
    first, second = (
        call(name, formula, data),
        call(name, "y ~ h * g + z + x" if change == "columns" else formula, other),
    )
    if first.search is not None and objective(second) != pytest.approx(objective(first), rel=1e-8):
        assert objective(second) == pytest.approx(objective(first), rel=0.02)
        return
    for ours, theirs in zip(results(first, data), results(second, other.sort_index()), strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", LOCATIONS)
@examples(12)
@given(seed=seeds, n=sizes, tied=st.booleans())
def test_a_location(name, seed, n, tied):
    y = columns(seed, n, tied)["y"]
    first = call(name, y)
    for other in (np.sort(y), np.random.default_rng(seed).permutation(y)):
        assert_allclose(call(name, other).params, first.params, rtol=1e-6)
        assert_allclose(call(name, other).conf_int(), first.conf_int(), rtol=1e-5)


@pytest.mark.parametrize("name", SEVERAL_COLUMNS)
@examples(8)
@given(seed=seeds, n=sizes, tied=st.booleans())
def test_several_columns(name, seed, n, tied):
    data = pd.DataFrame(columns(seed, n, tied))[["y", "x"]]
    first = call(name, data)
    for other in (data.sort_values("y"), data[["x", "y"]]):
        second = call(name, other)
        if name != "t scatter" and second.log_likelihood != pytest.approx(first.log_likelihood, rel=1e-9):
            assert second.log_likelihood == pytest.approx(first.log_likelihood, rel=0.02)
            continue
        # The parameters come in another order if the columns do.
        assert_allclose(np.sort(second.params), np.sort(first.params), rtol=1e-5, atol=1e-6)
        assert_allclose(np.sort(second.conf_int(), 0), np.sort(first.conf_int(), 0), rtol=1e-4, atol=1e-5)
