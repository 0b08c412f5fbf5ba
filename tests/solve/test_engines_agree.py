"""The compiled engine equals the reference, replicate by replicate, and the reference stands on its own."""

import subprocess
import sys

import numpy as np
import pytest
from engine_cases import CASES, analyse, assert_agrees_with_reference
from linear_models import MODELS
from mixture_data import COVARIANCES
from numpy.testing import assert_array_equal
from support import contaminated, published

import robustboot as rb


# test_conformance has the plain cases.
@pytest.mark.parametrize("case", [case for case in CASES if case not in MODELS])
def test_engines_agree(case):
    results = analyse(rb, case)
    assert_agrees_with_reference(results, case)
    assert not any(np.isnan(results[method]).all() for method in ("frb", "fixed", "warm", "full"))


def assert_rarely_and_slightly_worse(excess):
    """The searches differ, so they may end at different minima. Each must find most of the other's."""
    assert np.mean(excess > 1e-8) <= 0.1
    assert excess.max() < 0.01
    assert np.mean(np.abs(excess) <= 1e-8) > 0.6


@pytest.mark.parametrize(("estimator", "objective"), [("s_regression", "scale"), ("tau_regression", "tau_scale")])
def test_the_compiled_search_is_no_worse_than_fast_s(estimator, objective):
    problems = [published(name) for name in ("stackloss", "hbk", "coleman", "salinity", "wood", "wagner_growth")]
    problems += [contaminated(n, p, seed=p, share=0.35) for n in (50, 300) for p in (2, 4, 7)]
    fast, slow = (
        np.array([getattr(getattr(api, estimator)(X, y, n_candidates=500), objective) for X, y in problems])
        for api in (rb, rb.reference)
    )
    assert_rarely_and_slightly_worse(fast / slow - 1)


def test_the_compiled_starts_are_no_worse_than_plain_em():
    problems = [(rb.datasets.faithful().X, 2), (rb.datasets.galaxies().X, 3), (rb.datasets.galaxies().X, 4)]
    fast, slow = (
        np.array(
            [api.normal_mixture(*p, covariance=c, n_starts=8).log_likelihood for p in problems for c in COVARIANCES]
        )
        for api in (rb, rb.reference)
    )
    assert_rarely_and_slightly_worse(fast / slow - 1)  # both are negative


@pytest.mark.parametrize("bounds", [[1], [2], [63], [64], [1001], [3, 3, 4, 70]])
def test_engines_draw_the_same_counts(bounds):
    fast, slow = (api.mm_regression.entry_point.engine.draw_counts for api in (rb, rb.reference))
    arguments = 2**63 - 5, 7, 40, np.array(bounds, np.int64)
    assert_array_equal(fast(*arguments), slow(*arguments))


WITHOUT_COMPILED_CODE = """
import importlib.machinery, sys
import numpy as np

class Unusable:
    def __call__(self, *args, **kwargs):
        raise SystemExit("compiled code was called")

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return Unusable()

class Finder:
    def find_spec(self, name, path, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name.startswith("robustboot.") else None
        if spec and isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
            return importlib.machinery.ModuleSpec(name, self)

    def create_module(self, spec):
        return Unusable()

    def exec_module(self, module):
        pass

sys.meta_path.insert(0, Finder())
import robustboot as rb

x, y = np.random.default_rng(0).standard_t(3, (2, 30))
regressions = [getattr(rb.reference, f"{name}_regression") for name in ("mm", "s", "tau", "m", "t")]
fits = [regression(x, y, n_candidates=2) for regression in regressions]
fits += [rb.reference.m_location(y, efficiency=0.9), rb.reference.t_location(y)]
for method in ("frb", "fixed", "warm", "full"):
    rb.reference.bootstrap(fits, 1, method=method, rng=0).summary()
print([len(repr(fit.summary())) > 0 for fit in fits].count(True))
rb.mm_regression(x, y)
"""


def test_the_reference_calls_no_compiled_code():
    run = subprocess.run([sys.executable, "-c", WITHOUT_COMPILED_CODE], capture_output=True, text=True)
    # The last line shows that the compiled modules really were out of reach.
    assert (run.stdout, run.stderr) == ("7\n", "compiled code was called\n")
