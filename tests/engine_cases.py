"""Analyses that both engines run. As a script, it pickles the compiled engine's results to a file."""

import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np
from linear_models import LOCATIONS, MODELS, fit_model, skewed
from numpy.testing import assert_allclose
from support import METHODS, contaminated

import robustboot as rb

N = 61  # no multiple of a vector's width
ROW = np.arange(N)
COUNTS, PRECISIONS = np.where(ROW % 10 == 0, 0, 1 + ROW % 3), 0.5 + ROW % 7 / 4
SCHEMES = {
    "clusters": {"clusters": ROW // 2},
    "few-clusters": {"clusters": ROW // 3},
    "strata": {"strata": ROW % 3},
    "blocks": {"block_length": 4},
    "bayesian": {"bayesian": True},
    "kept-only": {"kept_only": True},
}


def _with_dummies():
    X, y = skewed(N, 2)
    dummies = np.eye(3)[ROW % 3, 1:]
    return np.hstack([X, dummies]), y + dummies @ [1, -2]


# (model, data, options of the fit, options of the bootstrap)
CASES = {model: (model, skewed(N, 3), {}, {}) for model in MODELS}
for model in ("mm", "tau", "huber-mad", "t"):
    CASES[f"{model}-dummies"] = model, _with_dummies(), {}, {}
    CASES[f"{model}-weights"] = model, skewed(N, 3), {"freq_weights": COUNTS, "var_weights": PRECISIONS}, {}
for scheme, options in SCHEMES.items():
    for model in ("mm", "huber-mad", "t-location"):
        CASES[f"{model}-{scheme}"] = model, skewed(N, 2), {}, options
CASES["location-counts"] = "huber-location", skewed(N, 2), {"freq_weights": COUNTS}, {}
CASES["no-intercept"] = "mm", contaminated(N, 3), {"intercept": False}, {}
CASES["deterministic-starts"] = "mm", contaminated(2 * N, 6), {}, {}
CASES["sampled-search"] = "mm", contaminated(2500, 3), {"n_candidates": 70}, {}


def analyse(api, case):
    model, (X, y), options, scheme = CASES[case]
    fit = fit_model(api, model, X, y, **({} if model in LOCATIONS else {"n_candidates": 40}) | options)
    results = {"params": fit.params, "scale": fit.scale, "weights": fit.weights, "residuals": fit.residuals}
    results |= {kind: fit.covariance(kind) for kind in ("adjusted", "sandwich")}
    results["limits"] = fit.conf_int(covariance="adjusted")
    for method in METHODS:
        # One-step replicates are solved 32 at a time.
        boot = fit.bootstrap({"warm": 3, "full": 2}.get(method, 35), method=method, rng=1, **scheme)
        results |= {method: boot.replicates, f"{method} status": boot.status}
        if method == "frb":
            results |= {kind: boot.conf_int(0.8, kind) for kind in ("adjusted", "bca")}
    return results


@cache
def _reference(case):
    return analyse(rb.reference, case)


def assert_agrees_with_reference(results, case):
    for name, expected in _reference(case).items():
        assert_allclose(results[name], expected, rtol=1e-7, atol=1e-8, err_msg=f"{case}: {name}")


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps((rb.instruction_set, {case: analyse(rb, case) for case in CASES})))
