"""A group's result is its own single call's, whichever other groups are in the batch."""

import numpy as np
import pandas as pd
import pytest
from analyses import ESTIMATORS, LOCATIONS, REGRESSIONS, call, columns, examples, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb

GROUPED = [*REGRESSIONS, *LOCATIONS, "t scatter"]
RIGHT_SIDES = ["x + z", "x + g", "scale(x) + C(k)", "poly(z, 2)", "x.shift(1) + g", "I(x - x.mean())", "g * h", "0 + g"]


def grouped(name, *data, **options):
    estimator, own = ESTIMATORS[name]
    return rb.fit_groups(estimator, *data, **own | options)


def sites(seed):
    """One site lacks the reference level, one another level, and one a cell. One has another range of x."""
    data = pd.DataFrame(columns(seed, 240)).assign(site=np.arange(240) % 4)
    data.loc[(data.site == 3) & (data.g == "c") & (data.h == "u"), "h"] = "v"
    data.loc[data.site == 2, "x"] += 50
    data.loc[::17, "y"] = np.nan
    return data[~((data.site == 0) & (data.g == "a") | (data.site == 1) & (data.g == "b"))]


@pytest.mark.parametrize("name", GROUPED)
@examples(8)
@given(seed=seeds, right=st.sampled_from(RIGHT_SIDES), counted=st.booleans())
def test_a_group_equals_its_single_call(name, seed, right, counted):
    def arguments(rows):
        data = (f"y ~ {right}", rows) if name in REGRESSIONS else (rows.y if name in LOCATIONS else rows[["y", "x"]],)
        return data, {"freq_weights": rows.k if counted else None, "missing": "drop", "rng": 5}

    data, options = arguments(table := sites(seed))
    fits = grouped(name, *data, groups=table.site, n_resamples=20, **options)
    for g, (_, rows) in enumerate(table.groupby("site")):
        data, options = arguments(rows)
        fit = call(name, *data, **options)
        own = [fits.param_names.index(name) for name in fit.param_names]
        boot = fit.bootstrap(20, rng=fits.seeds[g])
        assert (fits.status[g], fits.n_rows[g]) == (rb.Status.OK, fit.n_rows)
        assert_allclose(fits.params[g, own], fit.params, rtol=1e-9)
        assert np.isnan(np.delete(fits.params[g], own)).all()
        assert_allclose(fits.replicates[g][:, own], boot.replicates, rtol=1e-7)
        assert_allclose(fits.conf_int()[g, own], boot.conf_int(), rtol=1e-6)


@pytest.mark.parametrize("name", GROUPED)
@examples(2)
@given(seed=seeds)
def test_groups_draw_independent_resamples(name, seed):
    once = pd.DataFrame(columns(seed, 50)).sort_values("y")
    data = pd.concat([once.assign(site=site) for site in "abc"], ignore_index=True)

    def replicates(rows):
        arguments = (rows.x, rows.y) if name in REGRESSIONS else (rows.y if name in LOCATIONS else rows[["y", "x"]],)
        return grouped(name, *arguments, groups=rows.site, n_resamples=600, rng=seed).replicates[:, :, 0]

    together = replicates(data)
    ranks = together.argsort().argsort()
    assert np.abs(np.corrcoef(ranks) - np.eye(3)).max() < 4 / np.sqrt(600)
    assert_array_equal(replicates(data[data.site == "c"])[0], together[2])


def test_a_group_that_cannot_be_coded_stops_no_other():
    data = sites(0)
    data = data[(data.site > 0) | (data.x < 0.5)].assign(x=lambda data: data.x.where(data.site != 1))
    fits = rb.fit_groups(rb.m_regression, "y ~ scale(x) + g", data, groups="site", workers=2, progress=False)
    assert fits.summary()["status"].tolist() == ["ok", "too_few_rows", "ok", "ok"]
    assert "1 of the groups lack a level" in fits.summary().notes[0]
    named = rb.fit_groups(rb.m_regression, "y ~ C(g, contr.treatment('a'))", data, groups="site")
    assert named.summary()["status"].tolist() == ["too_few_rows", "ok", "ok", "ok"]
    with pytest.raises(ValueError, match="'nothing' is not defined"):
        rb.fit_groups(rb.m_regression, "y ~ nothing(x)", data, groups="site")
