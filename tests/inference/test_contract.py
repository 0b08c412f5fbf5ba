"""A family made here, from the declared contract alone, gets what every fit has."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb
from robustboot._data.grouping import CodedRows
from robustboot._data.points import on_a_constant, read_points
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.groups.batch import GroupAnalysis, GroupedData
from robustboot._inference.model import FittedModel
from robustboot._solve.protocol import Replicates

X = np.random.default_rng(0).normal(size=41)


class MedianSolution(NamedTuple):
    x: np.ndarray
    status: int = rb.Status.OK
    n_iter: int = 0

    @property
    def estimate(self):
        return np.median(self.x, keepdims=True)

    def refit(self, counts, seed, first):
        values = [[np.median(self.x.repeat(own.astype(int)))] for own in counts]
        return Replicates(np.array(values), np.zeros(len(counts), np.uint8))


class FittedMedian(FittedModel):
    title = "median"
    smooth = False
    methods = ("full", "warm")


@dataclass(frozen=True, kw_only=True)
class MedianAnalysis(GroupAnalysis):
    def read(self, X, y, groups, options):
        design = on_a_constant(read_points(X, None, "drop"))
        return GroupedData(self, [CodedRows(design)], groups.read(design.rows))

    def solve(self, design):
        return FittedMedian(design.recipe.names, self.engine, MedianSolution(design.y), design.rows)

    def multiplications(self, n, p, method):
        return n


@entry_point(groups=lambda engine, options: MedianAnalysis(engine=engine))
def median(x, *, rng=None):
    points = read_points(x, None, None)
    return rb.Fit(FittedMedian(("median",), ENGINE, MedianSolution(points.x[:, 0]), points.rows))


@pytest.mark.parametrize("scheme", [{}, {"clusters": np.arange(41) % 10}, {"block_length": 3}])
def test_a_model_that_is_not_smooth_gets_percentile_intervals(scheme):
    boot = median(X).bootstrap(200, rng=0, **scheme)
    assert boot.method == "full"
    assert_allclose(boot.conf_int(0.9), np.quantile(boot.replicates, [0.05, 0.95], axis=0).T)
    assert boot.summary().facts["intervals"] == "95%, percentile"
    assert_allclose(boot.transform(np.exp).conf_int(), np.exp(boot.conf_int()), rtol=0.01)


def test_it_has_no_errors_and_says_so():
    fit = median(X)
    boot = fit.bootstrap(50, rng=0)
    for call in (fit.conf_int, fit.covariance, fit.p_values, lambda: boot.conf_int(kind="bca")):
        with pytest.raises(ValueError, match="not smooth"):
            call()
    assert list(fit.summary().columns) == ["estimate"]
    assert "not smooth" in fit.summary().notes[0]


@pytest.mark.parametrize("method", ["frb", "fixed"])
def test_other_methods_are_refused(method):
    with pytest.raises(ValueError, match=f'median does not support the "{method}" bootstrap; use method="full" or'):
        rb.bootstrap([rb.m_location(X), median(X)], method=method)


def test_other_options_are_refused():
    with pytest.raises(ValueError, match="kept_only needs a model that rejects rows"):
        median(X).bootstrap(kept_only=True)
    with pytest.raises(ValueError, match="only a smooth model has; give a number"):
        median(X).bootstrap(block_length="auto")
    with pytest.raises(TypeError, match="bootstrap of one regression"):
        median(X).bootstrap(9).predict([1])


def test_it_joins_other_fits():
    joint = rb.bootstrap([median(X), rb.m_location(X)], 30, rng=0)
    assert_array_equal(joint.replicates[:, :1], median(X).bootstrap(30, rng=0).replicates)


def test_validate_takes_it():
    check = rb.validate(median, X)
    assert check.trusted
    assert check.labels == ["estimate", '"warm" replicates']


def test_fit_groups_takes_it():
    groups = np.arange(41) % 2
    fits = rb.fit_groups(median, X, groups=groups, n_resamples=40, method="full", rng=0)
    for g in (0, 1):
        boot = median(X[groups == g]).bootstrap(40, rng=fits.seeds[g])
        assert_array_equal(fits.params[g], boot.estimate)
        assert_allclose(fits.conf_int()[g], boot.conf_int())
