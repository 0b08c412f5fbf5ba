"""Estimators are plain functions, each with a twin, and a partial of one serves wherever it does."""

import functools
import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import contaminated

import robustboot as rb
from robustboot._inference.entry_points import twin
from robustboot._inference.fit import fitted_model

X, Y = contaminated(40, 2)
GROUPS = np.arange(40) % 2
ESTIMATORS = [name for name in rb.__all__ if hasattr(getattr(rb, name), "entry_point")]


@pytest.mark.parametrize("name", [*ESTIMATORS, "select_components", "weight_function"])
def test_twins_match_and_pickle(name):
    compiled, reference = getattr(rb, name), getattr(rb.reference, name)
    assert compiled is not reference
    assert inspect.signature(compiled) == inspect.signature(reference)
    assert compiled.__doc__ == reference.__doc__
    for function in (compiled, reference):
        assert inspect.isfunction(function)
        assert pickle.loads(pickle.dumps(function)) is function


def test_each_twin_uses_its_own_engine(api):
    points = rb.datasets.faithful().X[:40]
    fits = [api.m_regression(X, Y), api.m_location(Y), api.t_location(points), api.normal_mixture(points, 1)]
    for fit in [*fits, api.select_components(points, [1], n_resamples=0).best()]:
        folder = ".compiled." if api is rb else ".reference."
        assert folder in type(fitted_model(fit).solution).__module__


def test_a_warning_points_at_the_caller(api):
    with pytest.warns(rb.ExactFitWarning) as caught:
        api.m_location(np.zeros(9))
    assert caught[0].filename == __file__


def test_a_function_that_ignores_the_engine_has_no_twin():
    with pytest.raises(TypeError, match="does not read ENGINE"):
        twin(rb.candidates_needed)


def test_a_partial_binds_options(api):
    bound = functools.partial(api.m_regression, loss="fair", efficiency=0.9)
    expected = api.fit_groups(api.m_regression, X, Y, groups=GROUPS, loss="fair", efficiency=0.8)
    assert_array_equal(api.fit_groups(bound, X, Y, groups=GROUPS, efficiency=0.8).params, expected.params)
    check = rb.validate(functools.partial(bound, X), Y, n_resamples=2)
    assert check.trusted
    assert "fair" in check.title


def test_a_partial_binds_the_seed_and_the_missing_values():
    y, options = np.r_[np.nan, Y[1:]], {"rng": 3, "missing": "drop"}
    bound = rb.fit_groups(functools.partial(rb.m_regression, **options), X, y, groups=GROUPS, n_resamples=5)
    plain = rb.fit_groups(rb.m_regression, X, y, groups=GROUPS, n_resamples=5, **options)
    assert np.isfinite(plain.replicates).all()
    assert_array_equal(bound.replicates, plain.replicates)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (functools.wraps(rb.m_regression)(lambda X, y: rb.m_regression(X, -y)), "must be one of robustboot's"),
        (functools.partial(rb.m_regression, X), "only keyword options"),
        (functools.partial(rb.m_regression, df=3), "no option 'df'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(estimator, message):
    with pytest.raises(TypeError, match=message):
        rb.fit_groups(estimator, X, Y, groups=GROUPS)
