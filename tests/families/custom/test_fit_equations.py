"""A user's own model, against theory and against the built-in models."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from support import METHODS
from user_models import PoissonMixture, StudentLocation, two_rates

import robustboot as rb

X = np.random.default_rng(3).standard_t(4, 120)


class Moments(rb.Equations):
    """From raw powers, which lose digits under an offset."""

    blocks = (rb.Block("mean"), rb.Block("variance", link="log"))

    def statistics(self, params, x):
        return {"powers": x[:, None] ** np.arange(3)}

    def update(self, params, sums):
        _, first, second = sums["powers"] / sums["powers"][0]
        return {"mean": first, "variance": second - first**2}

    def starts(self, x, rng):
        return [{"mean": x[0], "variance": 1}]


class LeastSquares(rb.Equations):
    blocks = (rb.Block("beta", 2),)

    def statistics(self, params, data):
        return {"gram": data["X"][:, :, None] * data["X"][:, None], "moment": data["X"] * data["y"][:, None]}

    def update(self, params, sums):
        return {"beta": np.linalg.solve(sums["gram"], sums["moment"])}

    def starts(self, data, rng):
        return [{"beta": [0, 0]}]


class TwoMeans(rb.Equations):
    blocks = (rb.Block("centre", 2),)
    smooth = False

    def statistics(self, params, x):
        member = np.abs(x[:, None] - params["centre"]).argmin(axis=1)[:, None] == np.arange(2)
        return {"size": member, "total": member * x[:, None]}

    def update(self, params, sums):
        return {"centre": sums["total"] / sums["size"]}

    def starts(self, x, rng):
        return [{"centre": np.quantile(x, [0.1, 0.9])}]


def changed(base, **members):
    return type(base.__name__, (base,), members)()


def test_a_poisson_mixture_maximises_its_likelihood(api):
    y, model = two_rates(300), PoissonMixture()

    def loss(t):
        return model.objective({"proportion": expit([t[0], -t[0]]), "rate": np.exp(t[1:])}, y).sum()

    best, fit = minimize(loss, [0, 0.5, 2], method="Nelder-Mead", tol=1e-9), api.fit_equations(model, y)
    assert fit.param_names == ("proportion[0]", "proportion[1]", "rate[0]", "rate[1]")
    assert_allclose(fit.blocks["rate"], np.exp(best.x[1:]), rtol=1e-6)
    assert fit.objective == pytest.approx(best.fun, rel=1e-12)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 1e-30), (5e20, 1e20)])
def test_it_reproduces_a_built_in_model(api, offset, unit):
    own, built_in = api.fit_equations(StudentLocation(), offset + unit * X), rb.t_location(offset + unit * X)
    assert_allclose(own.params, built_in.params, atol=1e-8 * unit, rtol=0)
    assert_allclose(own.covariance("sandwich"), built_in.covariance("sandwich"), atol=1e-7 * unit**2, rtol=0)
    for method in ("warm", "fixed"):
        first, second = (fit.bootstrap(8, method=method, rng=2).replicates for fit in (own, built_in))
        assert_allclose(first, second, atol=1e-7 * unit, rtol=0)


@pytest.mark.parametrize("offset", [0, 300])
def test_raw_moments_get_the_textbook_errors(api, offset):
    centred = X - X.mean()
    influence = np.array([centred, centred**2 - X.var()]) / len(X)
    fit = api.fit_equations(Moments(), X + offset)
    assert_allclose(fit.covariance("sandwich"), influence @ influence.T, rtol=1e-3 if offset else 1e-6)


def test_a_dict_may_hold_a_matrix(api):
    design = np.column_stack([np.ones(120), np.linspace(0, 3, 120)])
    fit, squares = (
        api.fit_equations(LeastSquares(), {"X": design, "y": X}),
        rb.m_regression(design[:, 1], X, loss="squared"),
    )
    assert_allclose(fit.params, squares.params)
    assert_allclose(fit.covariance("sandwich"), squares.covariance("sandwich"), rtol=1e-6)


def test_normal_equations_keep_their_errors_under_an_offset(api):
    x = np.linspace(0, 3, 120)
    fit = api.fit_equations(LeastSquares(), {"X": np.column_stack([np.ones(120), x + 1e4]), "y": X})
    expected = rb.m_regression(x, X, loss="squared").covariance("sandwich")[1, 1]
    assert fit.covariance("sandwich")[1, 1] == pytest.approx(expected, rel=1e-3)


def test_a_frame_arrives_as_a_dict_without_its_incomplete_rows():
    model = changed(
        Moments,
        statistics=lambda self, params, data: {"powers": data["x"][:, None] ** np.arange(3)},
        starts=lambda self, data, rng: [{"mean": 0, "variance": 1}],
    )
    frame = pd.DataFrame({"x": [*X, np.nan]})
    with pytest.raises(ValueError, match="column 'x' of data is missing"):
        rb.fit_equations(model, frame)
    assert_allclose(rb.fit_equations(model, frame, missing="drop").params, [X.mean(), X.var()])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "scheme",
    [
        {"clusters": np.arange(120) // 3},
        {"strata": np.arange(120) % 2},
        {"block_length": 4},
        {"bayesian": True},
        {"kept_only": True},
    ],
    ids=lambda scheme: next(iter(scheme)),
)
def test_every_scheme_gives_the_built_in_models_replicates(method, scheme):
    x = np.append(np.clip(X[:-1], -2.5, 2.5), 50)
    own, built_in = rb.fit_equations(StudentLocation(), x), rb.t_location(x)
    first, second = (fit.bootstrap(12, method=method, rng=2, **scheme).replicates for fit in (own, built_in))
    # The two "frb" steps in the scale agree only to first order.
    assert_allclose(first, second, atol=0.04 if method == "frb" else 1e-7)


def test_workers_and_pickles_change_no_bit():
    fit = rb.fit_equations(PoissonMixture(), two_rates(100))
    for method in METHODS:
        expected = fit.bootstrap(9, method=method, rng=0).replicates
        with ThreadPoolExecutor(2) as pool:
            assert_array_equal(fit.bootstrap(9, method=method, rng=0, executor=pool).replicates, expected)
        assert_array_equal(pickle.loads(pickle.dumps(fit)).bootstrap(9, method=method, rng=0).replicates, expected)


def test_a_model_that_is_not_smooth_keeps_its_refits(api):
    fit = api.fit_equations(TwoMeans(), np.append(X, X + 20))
    assert_allclose(fit.params, [X.mean(), X.mean() + 20])
    assert_allclose(fit.bootstrap(200, rng=0).standard_error, X.std() / 120**0.5, rtol=0.2)
    assert np.isfinite(fit.bootstrap(5, method="fixed").replicates).all()
    with pytest.raises(ValueError, match="not smooth"):
        fit.conf_int()
    with pytest.raises(ValueError, match='does not support the "frb"'):
        fit.bootstrap(method="frb")


def test_a_parameter_that_nothing_fixes_has_no_error(api):
    model = changed(
        Moments,
        blocks=(*Moments.blocks, rb.Block("spare")),
        update=lambda self, params, sums: {**Moments.update(self, params, sums), "spare": params["spare"]},
        starts=lambda self, x, rng: [{"mean": 0, "variance": 1, "spare": 3}],
    )
    fit = api.fit_equations(model, X)
    assert fit.undetermined == ("spare",)
    assert fit.standard_error[0] == pytest.approx(X.std() / 117**0.5)


def test_an_exception_reaches_the_caller_from_any_driver(api):
    class Fragile(StudentLocation):
        broken = False

        def update(self, params, sums):
            if self.broken:
                raise ZeroDivisionError("mine")
            return super().update(params, sums)

    model = Fragile()
    fit = api.fit_equations(model, X)
    model.broken = True
    calls = [lambda: api.fit_equations(model, X), fit.summary]
    for call in [*calls, *(lambda m=method: fit.bootstrap(99, method=m, workers=2) for method in METHODS)]:
        with pytest.raises(ZeroDivisionError, match="mine"):
            call()
    model.broken = False
    assert np.isfinite(fit.standard_error).all()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"blocks": ["mean"]}, "must be a list of robustboot.Block"),
        ({"blocks": [rb.Block("mean", link="exp")]}, "the link of 'mean'"),
        ({"blocks": [rb.Block("mean", (900, 900))]}, "over the limit"),
        ({"starts": lambda self, x, rng: [{"mean": 0}]}, r"starts\(\) must give a dict with the keys"),
        ({"starts": lambda self, x, rng: [{"mean": 0, "variance": 1}] * 2}, "needs an objective"),
        ({"starts": lambda self, x, rng: [{"mean": 0, "variance": -1}]}, r"starts\(\) gave variance .* log link"),
        ({"statistics": lambda self, params, x: {"powers": x.sum()}}, r"gave 'powers' the shape \(\)"),
        ({"statistics": lambda self, params, x: {"powers": x - x.mean()}}, "must be a parameter"),
        (
            {"statistics": lambda self, params, x: {"powers": np.log(x)[:, None] * [1, 1, 1]}},
            "statistics.. is not finite",
        ),
        ({"update": lambda self, params, sums: {"mean": [1, 2], "variance": 1}}, r"update\(\) gave 'mean' the shape"),
    ],
)
def test_a_faulty_model_is_told_why(api, members, message):
    with pytest.raises((ValueError, TypeError), match=message):
        api.fit_equations(changed(Moments, **members), X)


def test_too_few_rows_and_a_cap_are_reported(api):
    with pytest.raises(rb.FitError, match="2 free parameters need more rows"):
        api.fit_equations(Moments(), X[:2])
    with pytest.warns(rb.ConvergenceWarning):
        assert not api.fit_equations(StudentLocation(), X, max_iter=1).converged


def test_validate_takes_a_users_model():
    assert rb.validate(rb.fit_equations, PoissonMixture(), two_rates(100), n_resamples=4).trusted
