"""The compiled engine equals the reference, replicate by replicate, and the reference stands on its own."""

import subprocess
import sys

import numpy as np
import pytest
from engine_cases import CASES, analyse, assert_agrees_with_reference
from numpy.testing import assert_array_equal

import robustboot as rb


@pytest.mark.parametrize("case", CASES)
def test_engines_agree(case):
    results = analyse(rb, case)
    assert_agrees_with_reference(results, case)
    assert not any(np.isnan(results[method]).all() for method in ("frb", "fixed", "warm", "full"))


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
        if name.startswith("robustboot._core."):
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
