"""Fits of every kind, and the answers that each must give again once it has been saved and loaded."""

import json
import warnings
import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd

import robustboot as rb


def table(n=60, seed=0):
    rng, rows = np.random.default_rng(seed), np.arange(n)
    data = pd.DataFrame({"x": rng.uniform(-2, 2, n), "z": rng.uniform(1, 3, n), "g": np.array(list("abc"))[rows % 3]})
    data = data.assign(k=rows % 4, w=rng.uniform(0.5, 2, n), c=1 + rows % 2)
    data["y"] = data.x + rows % 3 + rng.normal(size=n) * np.exp(data.x) + 20 * (rows % 15 == 0)
    return data.assign(u=rng.normal(size=n) + 5 * (rows % 2), twice=2 * data.x)


def new_rows():
    """Within the range of the data, with a gap."""
    new = table(12, seed=1)
    return new.assign(x=new.x.mask(new.index == 5) * 0.8, twice=1.6 * new.x + (new.index == 7), z=2 + (new.z - 2) * 0.8)


class Cauchy(rb.Equations):
    blocks = (rb.Block("centre"), rb.Block("scale", link="log"))

    def statistics(self, params, x):
        r = (x - params["centre"]) / params["scale"]
        weight = 1 / (1 + r * r)
        return {"weight": weight, "first": weight * r, "second": weight * r * r}

    def update(self, params, sums):
        centre = params["centre"] + params["scale"] * sums["first"] / sums["weight"]
        return {"centre": centre, "scale": params["scale"] * np.sqrt(sums["second"] / sums["weight"])}

    def starts(self, x, rng):
        return [{"centre": np.median(x), "scale": 1.0}]


def _exact(data):
    with warnings.catch_warnings(action="ignore"):
        return rb.mm_regression("twice ~ x", data)


FITS = {
    "mm": lambda d: rb.mm_regression(
        "y ~ bs(x, df=4) + C(g, contr.sum) * np.log(z)", d.assign(z=d.z.mask(d.index == 3))
    ),
    "mm_large": lambda d: rb.mm_regression("u ~ x + z", table(2000)),
    "ks2014": lambda d: rb.mm_regression("y ~ poly(z, 2) + g", d, loss="lqq", scale="design", rng=1),
    "s_auto_spread": lambda d: rb.s_regression("y ~ x + scale(z)", table(300), spread="auto"),
    "tau_spread_formula": lambda d: rb.tau_regression("y ~ x + C(k)", d, spread="~ x + g"),
    "m_weights": lambda d: rb.m_regression("y ~ cr(x, df=3) + I(z > 2) - 1", d, var_weights="w", freq_weights="c"),
    "t_columns": lambda d: rb.t_regression(d[["x", "z"]], d.y, df=None, spread="~ np.abs(x)"),
    "aliased": lambda d: rb.m_regression("y ~ x + twice + g", d, loss="squared"),
    "clustered": lambda d: rb.mm_regression("y ~ x + g", d, clusters=np.sqrt(d.index).astype(int)),
    "lone_cluster": lambda d: rb.m_regression("y ~ x + I(k == 0)", d, clusters=np.where(d.k, d.index % 9, -1)),
    "clustered_mixture": lambda d: rb.normal_mixture(table(600)[["u"]], 2, clusters=np.arange(600) // 20),
    "clustered_location": lambda d: rb.m_location(d.y[:12], clusters=d.k[:12]),
    "exact": _exact,
    "m_location": lambda d: rb.m_location(d.y[:9].to_numpy()),
    "t_location": lambda d: rb.t_location(d.y, df=None),
    "t_scatter": lambda d: rb.t_location(d[["x", "y"]][:25]),
    "normal_mixture": lambda d: rb.normal_mixture(d[["u"]], 2),
    "t_mixture": lambda d: rb.t_mixture(table(600)[["u", "z"]], 2, covariance="tied", rng=1),
    "equations": lambda d: rb.fit_equations(Cauchy(), d.y.to_numpy()),
}
WITH_ROWS = ("mm", "clustered", "tau_spread_formula", "m_weights", "aliased", "m_location", "t_scatter")
ATTRIBUTES = (
    "params n_rows n_dropped n_iter converged scale df log_likelihood tau_scale r_squared adjusted_r_squared exact_fit "
    "location scatter proportions means covariances bic icl missing_information collapsed objective"
)
KINDS = ("calibrated", "adjusted", "sandwich")


def answers(fit, new):
    """By name: arrays of numbers, or text."""
    found = {name: getattr(fit, name) for name in ATTRIBUTES.split() if hasattr(fit, name)}
    summary = fit.summary(0.9)
    texts = (
        type(fit).__name__,
        summary.title,
        fit.param_names,
        summary.facts,
        summary.notes,
        getattr(fit, "aliased", ()),
    )
    found["text"] = repr([*texts, str(getattr(fit, "search", "")), list(getattr(fit, "blocks", ()))])
    if isinstance(fit, rb.MixtureFit):
        found |= {call.__name__: call(new) for call in (fit.predict, fit.predict_proba, fit.log_density)}
    if isinstance(fit, rb.RegressionFit):
        found |= {"predict": fit.predict(new), "tuning": fit.loss.tuning}
    if found.get("exact_fit"):
        return found
    found["standard_error"] = fit.standard_error
    if "g[T.b]" in fit.param_names:
        found |= {"means": fit.marginal_means("g")["upper"], "pairs": fit.compare("g")["p-value"]}
    for kind in KINDS:
        if fit.n_rows < 256:  # beyond which their degrees of freedom are approximate
            matrix = np.eye(len(fit.params))[-2:]
            found[f"contrast {kind}"] = fit.contrast(matrix.sum(axis=0), covariance=kind)["upper"]
            found[f"test {kind}"] = fit.test(matrix, null=0.1, covariance=kind)
        found[f"covariance {kind}"] = fit.covariance(kind)
        found[f"conf_int {kind}"] = fit.conf_int(0.937, covariance=kind)
        found[f"p_values {kind}"] = fit.p_values(0.3, covariance=kind)
        if isinstance(fit, rb.RegressionFit):
            found[f"confidence {kind}"] = fit.predict(new, interval="confidence", level=0.81, covariance=kind)
            options = {"level": 0.973, "covariance": kind, "var_weights": "w"}
            found[f"prediction {kind}"] = fit.predict(new, interval="prediction", **options)
    return found


def assert_same_answers(found, expected, tolerance):
    assert found.keys() >= expected.keys()
    for name, values in expected.items():
        if name == "text":
            assert found[name] == values
        else:
            own, values = np.asarray(found[name], float), np.asarray(values, float)
            floor = tolerance * np.abs(values[np.isfinite(values)]).max(initial=0) / 100
            np.testing.assert_allclose(own, values, tolerance, floor, err_msg=name)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, contents, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


@contextmanager
def edited(path):
    """A saved fit's document, which is written back with valid checksums."""
    contents = members(path)
    yield (document := json.loads(contents["fit.json"]))
    rezip(path, contents | {"fit.json": json.dumps(document)})
