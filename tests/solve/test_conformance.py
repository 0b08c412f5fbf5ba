"""What every model must satisfy, in both engines. A new one joins with a line in MODELS."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from linear_models import skewed
from mixture_data import COVARIANCES, two_groups
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS
from user_models import PoissonMixture, StudentLocation, two_rates

import robustboot as rb


class Engine:
    """A fit's solution, for counts of the test's own choosing. Nothing else here reads a fit's private members."""

    def __init__(self, fit):
        self.solution, self.k = fit._fitted.solution, len(fit.params)
        self.linear = self.solution.linearise(True)

    def sums(self, counts):
        return np.array(self.solution.sums(counts))

    def influence(self):
        return self.linear.influence(0, N, False)[: self.k].T

    def replicates(self, counts, method, first=0):
        if method in ("frb", "fixed"):
            return self.linear.one_step(counts, method == "frb")[0][:, : self.k]
        return self.solution.refit(counts, 5 if method == "full" else None, first)[0][:, : self.k]


class Model(NamedTuple):
    estimator: str
    data: tuple  # the arguments that have rows
    options: dict
    leading: tuple = ()  # any arguments before those
    smooth: bool = True  # the influence values of a median scale are not its derivatives
    has_units: bool = True  # whether the last of the data may be rescaled

    def fit(self, api, rows=slice(None), **options):
        return getattr(api, self.estimator)(*self.leading, *(a[rows] for a in self.data), **self.options, **options)


N = 100
X, Y = skewed(N, 3)
TWO_GROUPS, ONE_GROUP = two_groups(14, df=3), two_groups(0, df=2)
COUNTS = np.random.default_rng(1).integers(0, 4, N)


def regression(name, smooth=True, **options):
    return Model(f"{name}_regression", (X, Y), {"n_candidates": 40, **options}, smooth=smooth)


def location(name, x=Y, smooth=True, **options):
    return Model(f"{name}_location", (x,), options, smooth=smooth)


def mixture(name, x=TWO_GROUPS, **options):
    return Model(f"{name}_mixture", (x,), {"n_components": 2, "n_starts": 2, **options})


MODELS = {
    "s": regression("s"),
    "mm": regression("mm"),
    "mm-welsch": regression("mm", loss="welsch", efficiency=0.85, breakdown=0.3),
    "ks2014": regression("mm", loss="lqq", scale="design"),
    "tau": regression("tau"),
    "huber-mad": regression("m", smooth=False),
    "huber-proposal2": regression("m", scale="huber"),
    "fair-known": regression("m", loss="fair", scale=1.2),
    "tukey-mad": regression("m", loss="tukey", smooth=False),
    "cauchy-proposal2": regression("m", loss="cauchy", scale="huber"),
    "welsch-known": regression("m", loss="welsch", scale=1.2),
    "squared": regression("m", loss="squared"),
    "t": regression("t"),
    "t-free": regression("t", df=None),
    "huber-location": location("m", smooth=False),
    "tukey-location": location("m", loss="tukey", scale="huber"),
    "cauchy-location": location("m", loss="cauchy", scale=1.2),
    "t-location": location("t"),
    "t-free-location": location("t", df=None),
    "multivariate-t": location("t", ONE_GROUP),
    "multivariate-t-free": location("t", ONE_GROUP, df=None),
    "overlapping-mixture": mixture("normal", two_groups(4)[:, 0]),
    **{f"normal-mixture-{kind}": mixture("normal", covariance=kind) for kind in COVARIANCES},
    **{f"t-mixture-{kind}": mixture("t", covariance=kind) for kind in COVARIANCES},
    **{f"t-free-mixture-{kind}": mixture("t", covariance=kind, df=None) for kind in COVARIANCES},
    "users-mixture": Model("fit_equations", (two_rates(N),), {}, leading=(PoissonMixture(),), has_units=False),
    "users-location": Model("fit_equations", (Y,), {}, leading=(StudentLocation(),)),
}

every_model = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(api, name, counted=False):
    return MODELS[name].fit(api, **({"freq_weights": COUNTS} if counted else {}))


@cache
def figures(fit):
    """What a user reads from a fit, apart from anything that has one number for each row."""
    totals = ("params", "n_rows", "scale", "log_likelihood", "bic", "icl", "missing_information")
    found = {name: value for name in totals if (value := getattr(fit, name, None)) is not None}
    for kind in ("calibrated", "adjusted", "sandwich"):
        found |= {f"{kind} covariance": fit.covariance(kind), f"{kind} limits": fit.conf_int(covariance=kind)}
    for method in METHODS:
        # The compiled engine solves one-step replicates 32 at a time.
        boot = fit.bootstrap({"warm": 2, "full": 2}.get(method, 35), method=method, rng=1)
        assert np.isfinite(boot.replicates).mean() > 0.9
        found |= {method: boot.replicates, f"{method} status": boot.status}
        if method == "frb":
            found |= {f"{kind} interval": boot.conf_int(0.8, kind) for kind in ("adjusted", "bca")}
    found["bayesian"] = fit.bootstrap(3, method="frb", bayesian=True, rng=1).replicates
    return found


def assert_same_figures(first, second, rtol, atol):
    assert figures(first).keys() == figures(second).keys()
    for name, expected in figures(second).items():
        assert_allclose(figures(first)[name], expected, rtol=rtol, atol=atol, err_msg=name)


@every_model
def test_the_estimate_is_a_fixed_point(api, name):
    fit = fitted(api, name, counted=True)
    assert fit.converged
    for method in METHODS:
        assert_allclose(Engine(fit).replicates(COUNTS[None].astype(float), method)[0], fit.params, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.smooth])
def test_influence_values_match_refits(api, name):
    engine = Engine(fitted(api, name))
    influence = engine.influence()
    rows = [0, np.abs(influence[:, 0]).argmax(), np.abs(influence[:, -1]).argmax()]
    more, fewer = (engine.replicates(1 + nudge * np.eye(N)[rows], "warm") for nudge in (0.003, -0.003))
    assert_allclose(0.006 * influence[rows], more - fewer, rtol=1e-4, atol=2e-8)


@every_model
def test_counts_equal_repeated_rows(api, name):
    repeated = MODELS[name].fit(api, np.arange(N).repeat(COUNTS))
    assert_same_figures(fitted(api, name, counted=True), repeated, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.has_units])
def test_errors_follow_the_units_of_the_data(api, name):
    model, unit = MODELS[name], 2.0**-20
    known = {"scale": unit * scale} if isinstance(scale := model.options.get("scale"), float) else {}
    rescaled = model._replace(data=(*model.data[:-1], unit * model.data[-1]), options=model.options | known)
    fit, small = fitted(api, name), rescaled.fit(api)
    finite = np.isfinite(fit.params)
    factors = small.params[finite] / fit.params[finite]
    assert_allclose(factors, unit ** np.round(np.log(factors) / np.log(unit)), rtol=1e-6)
    assert_allclose(small.standard_error[finite], factors * fit.standard_error[finite], rtol=1e-5)


@every_model
def test_sums_over_seven_chunks_equal_one(api, name):
    engine, chunk = Engine(fitted(api, name)), np.arange(N) * 7 // N
    parts, whole = [engine.sums(1.0 * COUNTS * (chunk == k)) for k in range(7)], engine.sums(1.0 * COUNTS)
    assert all(np.isfinite(part).all() and part.any() for part in parts)
    assert_allclose(sum(parts), whole, rtol=1e-12, atol=1e-12 * np.abs(whole).max())


@every_model
def test_a_bootstrap_in_seven_pieces_equals_one(api, name):
    engine = Engine(fitted(api, name))
    # The reference's searches are slow, so one model of each family stands for the rest.
    searches = api is rb or name in ("mm", "normal-mixture-full")
    for method in (method for method in METHODS if searches or method != "full"):
        size = 7 if api is rb.reference and method in ("warm", "full") else 45
        counts = np.random.default_rng(0).multinomial(N, np.full(N, 1 / N), size).astype(np.uint8)
        pieces = [engine.replicates(counts[rows], method, rows[0]) for rows in np.array_split(np.arange(size), 7)]
        assert np.isfinite(np.vstack(pieces)).mean() > 0.8
        assert_array_equal(np.vstack(pieces), engine.replicates(counts, method), err_msg=method)


@every_model
def test_the_engines_agree_replicate_by_replicate(name):
    fast, reference = (fitted(api, name, counted=True) for api in (rb, rb.reference))
    assert_same_figures(fast, reference, rtol=1e-7, atol=1e-7)
    for by_row in ("weights", "residuals"):
        assert_allclose(getattr(fast, by_row, 0), getattr(reference, by_row, 0), atol=1e-7)
