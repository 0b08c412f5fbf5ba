"""Choosing the number of components."""

import pickle

import numpy as np
import pytest
from mixture_data import two_groups
from numpy.testing import assert_allclose

import robustboot as rb


def draw(rng, n, gap):
    return rng.normal(size=n) + gap * (rng.random(n) < 0.5)


def biases(gap, method, n_sets):
    rng = np.random.default_rng(0)
    options = {"method": method, "n_resamples": 20, "n_starts": 2}
    return [rb.select_components(draw(rng, 400, gap), [2], rng=i, **options)["bias"][0] for i in range(n_sets)]


@pytest.mark.parametrize("method", ["warm", "frb"])
def test_bias_of_a_separated_model_is_its_number_of_parameters(method):
    assert np.mean(biases(10, method, 50)) == pytest.approx(5, abs=0.4)


def test_bias_equals_a_direct_simulation_and_fixed_understates_it():
    rng, optimism = np.random.default_rng(1), []

    def gain(fit, x):
        truth = np.logaddexp(-(x**2) / 2, -((x - 3) ** 2) / 2) - np.log(8 * np.pi) / 2
        return 400 * np.mean(fit.log_density(x) - truth)

    for _ in range(400):
        x = draw(rng, 400, 3)
        fit = rb.normal_mixture(x, 2, n_starts=2)
        optimism.append(gain(fit, x) - gain(fit, draw(rng, 20_000, 3)))
    assert np.mean(biases(3, "warm", 60)) == pytest.approx(np.mean(optimism), abs=0.6)
    assert np.mean(biases(3, "fixed", 60)) < np.mean(optimism) - 1.2


def test_the_table(api):
    x = two_groups(8)
    table = api.select_components(x, [1, 2], n_resamples=10, n_starts=1)
    assert_allclose(table["parameters"], [5, 11])
    assert_allclose(table["BIC"], -2 * table["log likelihood"] + table["parameters"] * np.log(100))
    assert_allclose(table["EIC"], -2 * table["log likelihood"] + 2 * table["bias"])
    assert_allclose(table["EIC"], rb.select_components(x, [1, 2], n_resamples=10, n_starts=1)["EIC"])
    assert {len(pickle.loads(pickle.dumps(table)).best(name).means) for name in ("BIC", "ICL", "EIC")} == {2}
    assert not table.notes


def test_an_eic_with_many_failures_cannot_win():
    table = rb.select_components(rb.datasets.galaxies().X, range(1, 5), n_resamples=100)
    assert len(table.best().means) == 3
    assert table.facts["lowest EIC"] == "undecided"
    assert "With 3, 4 components" in table.notes[0]
    with pytest.raises(ValueError, match="lower bound"):
        table.best("EIC")


def test_a_collapsed_mixture_is_not_scored():
    table = rb.select_components(np.r_[two_groups()[:, 0], 1e6], [1, 2], n_resamples=0)
    assert np.isnan(table["BIC"][1])
    assert "collapsed" in table.notes[0]
    assert len(table.best().means) == 1


def test_t_components_with_an_outlier():
    table = rb.select_components(np.vstack([two_groups(), [1e6, 0]]), range(1, 4), family="t", n_resamples=20)
    assert len(table.best().means) == 2
    assert np.isfinite(table["EIC"][:2]).all()


def test_structures_have_the_bic_of_mclust(api):
    # -mclustBIC(faithful, 1:2, c("VVV", "EEE", "VVI", "VII"), control = emControl(tol = 1e-10))
    mclust = [[2607.623, 2607.623, 3055.835, 4024.721], [2322.192, 2325.220, 2346.065, 3458.299]]
    table = api.select_components(rb.datasets.faithful().X, [1, 2], covariance="all", n_resamples=0, n_starts=2)
    by_structure = table.to_frame()["BIC"].unstack("covariance")[["full", "tied", "diag", "spherical"]]
    assert_allclose(by_structure, mclust, atol=2e-3, rtol=0)
    assert table.to_frame("polars").row(1)[0] == "1, tied"


def test_structures_are_scored_as_they_would_be_alone():
    x = rb.datasets.faithful().X
    table = rb.select_components(x, [2, 3], covariance=["full", "tied"], n_resamples=10)
    assert table.facts["lowest BIC"] == (3, "tied")  # as mclust chooses
    assert table.best() is table.fits[3, "tied"]
    assert table.row((3, "tied")) == rb.select_components(x, [3], covariance="tied", n_resamples=10).row(3)


def test_a_structure_that_the_data_cannot_bear_leaves_the_others():
    x = two_groups()[:, [0, 0]]
    table = rb.select_components(x, [1, 2], covariance=["full", "diag"], n_resamples=0)
    assert list(table.fits) == [(1, "diag"), (2, "diag")]
    assert np.isnan(table.row((2, "full"))["BIC"])
    assert table.notes[0].startswith("No fit with 1 full, 2 full components: columns 'x1', 'x2' are collinear")
    with pytest.raises(rb.FitError, match="collinear"):
        rb.select_components(x, [1, 2])


def test_bad_counts():
    with pytest.raises(TypeError, match="range"):
        rb.select_components(two_groups(), 3)
    with pytest.raises(ValueError, match="empty"):
        rb.select_components(two_groups(), [])
    for covariance, message in [([], "covariance is empty"), (["full", "VVV"], "not 'VVV'"), (None, "'all', not None")]:
        with pytest.raises(ValueError, match=message):
            rb.select_components(two_groups(), covariance=covariance)
