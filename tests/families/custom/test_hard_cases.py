"""A user's model on awkward data: collinear parameters, singular resamples, and mistakes that are easy to make."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS
from user_models import StudentLocation

import robustboot as rb

N = 300
RNG = np.random.default_rng(0)
X = RNG.normal(size=N)
Y = RNG.poisson(np.exp(1 + 0.5 * X))


class Poisson(rb.Equations):
    blocks = (rb.Block("beta", 2),)

    def statistics(self, params, data):
        x = data["X"]
        mean = np.exp(x @ params["beta"])
        return {"score": x * (data["y"] - mean)[:, None], "hessian": mean[:, None, None] * x[:, :, None] * x[:, None]}

    def update(self, params, sums):
        return {"beta": params["beta"] + np.linalg.solve(sums["hessian"], sums["score"])}

    def starts(self, data, rng):
        return [{"beta": [1, 0]}]


class ZeroInflated(rb.Equations):
    blocks = (rb.Block("share", link="logit"), rb.Block("rate", link="log"))

    def statistics(self, params, y):
        extra = (y == 0) * params["share"] / (params["share"] + (1 - params["share"]) * np.exp(-params["rate"]))
        return {"extra": extra, "y": y, "n": np.ones(len(y))}

    def update(self, params, sums):
        return {"share": sums["extra"] / sums["n"], "rate": sums["y"] / (sums["n"] - sums["extra"])}

    def starts(self, y, rng):
        return [{"share": 0.2, "rate": 1}]


def on(x):
    return {"X": np.column_stack([np.ones(N), x]), "y": Y}


@pytest.mark.parametrize("offset", [1e4, 1e5])
def test_nearly_collinear_parameters_keep_their_errors(api, offset):
    centred, shifted = (api.fit_equations(Poisson(), on(x)) for x in (X, X + offset))
    assert shifted.standard_error[1] == pytest.approx(centred.standard_error[1], rel=1e-3)
    first, second = (fit.bootstrap(20, method="frb", rng=0).replicates[:, 1] for fit in (centred, shifted))
    assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("offset", [1e6, 3e6, 1e7, 2e7])
@pytest.mark.filterwarnings("ignore::robustboot.ConvergenceWarning")
def test_at_the_limit_of_precision_an_error_is_right_or_absent(api, offset):
    right = api.fit_equations(Poisson(), on(X)).standard_error[1]
    try:
        error = api.fit_equations(Poisson(), on(X + offset), max_iter=20).standard_error[1]
    except rb.FitError:
        error = np.nan
    assert np.isnan(error) or error == pytest.approx(right, rel=0.03)


@pytest.mark.filterwarnings("ignore::robustboot.ConvergenceWarning")
def test_derivatives_lost_in_rounding_give_no_error(api):
    class Coarse(StudentLocation):
        def update(self, params, sums):
            return {name: np.round(value, 4) for name, value in super().update(params, sums).items()}

    fit = api.fit_equations(Coarse(), X, max_iter=50)
    assert fit.undetermined == ("location", "scale")
    assert "rounding" in str(fit.summary())


@pytest.mark.parametrize("method", METHODS)
def test_a_singular_resample_fails_alone(api, method):
    fit = api.fit_equations(Poisson(), on(np.isin(np.arange(N), np.flatnonzero(Y == 3)[:2])))
    boot = fit.bootstrap(40, method=method, rng=0)
    failed = boot.status == rb.Status.NOT_FINITE
    assert 0 < failed.sum() < 15
    assert_array_equal(np.isnan(boot.replicates).any(axis=1), failed)


@pytest.mark.parametrize("method", ["statistics", "update", "objective"])
def test_a_singular_start_fails_alone(api, method):
    class TwoStarts(StudentLocation):
        locations = (99, 0)

        def starts(self, x, rng):
            return [{"location": location, "scale": 1} for location in self.locations]

        def objective(self, params, x):
            return np.log(params["scale"]) + 2.5 * np.log(4 + ((x - params["location"]) / params["scale"]) ** 2)

    def singular(self, params, other):
        np.linalg.inv([[params["location"] - 99]])
        return getattr(TwoStarts, method)(self, params, other)

    model = type("Singular", (TwoStarts,), {method: singular})()
    assert_allclose(api.fit_equations(model, X).params, rb.t_location(X).params, atol=1e-8)
    model.locations = (99, 99)
    with pytest.raises(rb.FitError, match=rf"{method}\(\).* raised LinAlgError\('Singular matrix'\)"):
        api.fit_equations(model, X)


def test_a_fixed_divisor_is_refused_but_a_prior_is_not(api):
    class FixedDivisor(StudentLocation):
        def update(self, params, sums):
            return super().update(params, {**sums, "n": N})

    class Shrunk(StudentLocation):
        def update(self, params, sums):
            location = (sums["wr"] + sums["w"] * params["location"]) / (sums["w"] + 1e6)
            return {"location": location, "scale": np.sqrt((sums["wrr"] + 3) / (sums["n"] + 5))}

    with pytest.raises(ValueError, match=r"makes scale grow.*fixed number of rows"):
        api.fit_equations(FixedDivisor(), X)
    assert np.isfinite(api.fit_equations(Shrunk(), X + 1).standard_error).all()


def test_a_parameter_at_the_edge_of_its_range_is_named(api):
    with pytest.raises(rb.FitError, match="share ran to 0, at the edge of the range of its logit link"):
        api.fit_equations(ZeroInflated(), Y + 1)
    with pytest.warns(rb.ConvergenceWarning, match=r"share ran to \S+e-\d+, at the edge"):
        api.fit_equations(ZeroInflated(), np.append(np.ones(20), 0), max_iter=20)


@pytest.mark.parametrize("data", [(on(X)["X"], Y), [on(X)["X"], Y], (X, Y)])
def test_separate_arrays_are_told_to_be_a_dict(api, data):
    with pytest.raises(TypeError, match="pass them as a dict"):
        api.fit_equations(Poisson(), data)


@pytest.mark.parametrize("text", [np.array(["a"] * N), pd.Series(["a"] * N), pd.Categorical(["a"] * N)])
@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_text_is_not_told_of_formulas(api, text, kind):
    with pytest.raises(TypeError, match="code it as numbers") as raised:
        api.fit_equations(Poisson(), kind({"y": Y, "group": text}))
    assert "formula" not in str(raised.value)
