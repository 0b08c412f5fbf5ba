"""The default intervals of mixtures and of the multivariate t, where the formula has too little to rest on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robustboot as rb
from robustboot._families.mixture.calibration import complete_data, sampling
from robustboot._families.mixture.calibration.prior import Prior
from robustboot._families.mixture.calibration.structures import structure_of
from robustboot._families.mixture.spec import Covariance
from robustboot._inference.fit import fitted_model


def two_groups(sizes, gap, d=1, seed=0):
    x = np.random.default_rng(seed).normal(size=(sum(sizes), d))
    x[sizes[0] :, 0] += gap
    return x


def covers(fit, truth):
    lower, upper = fit.conf_int().T
    return (lower <= truth) & (truth <= upper)


@pytest.mark.parametrize(("rows", "d"), [(2, 1), (4, 1), (5, 3)])
def test_a_distant_small_component_has_its_exact_normal_theory(rows, d):
    x = two_groups((60, rows), 1e4, d)
    fit, own = rb.normal_mixture(x, 2), x[60:, 0]
    draws, layout = fitted_model(fit).draws.values, fitted_model(fit).layout
    t = (draws[:, 2 + d] - own.mean()) / stats.sem(own)
    assert stats.kstest(t, stats.t(rows - 1).cdf).statistic < 0.06
    squares = rows * own.var() / draws[:, layout.covariance[1, 0, 0]]
    assert stats.kstest(squares, stats.chi2(rows - 1).cdf).statistic < 0.06


def test_two_rows_give_a_wide_variance_from_fit_and_boot(api):
    x = two_groups((60, 2), 50)
    fit = api.normal_mixture(x, 2)
    exact = 2 * x[60:].var() / stats.chi2(1).ppf([0.95, 0.05])
    boot = fit.bootstrap(40, method="frb", rng=0)
    for limits in (fit.conf_int(0.9), boot.conf_int(0.9)):
        assert_allclose(np.log(limits[-1]), np.log(exact), atol=0.7)
    assert fit.standard_error[-1] > fit.params[-1]
    assert fit.covariance()[-1, -1] == pytest.approx(fit.standard_error[-1] ** 2)


@pytest.mark.parametrize(("sizes", "gap", "d"), [((75, 75), 2, 1), ((50, 50), 2.5, 3)])
def test_overlapping_components_are_covered(sizes, gap, d):
    """The formula covers about half of these."""
    fits = [rb.normal_mixture(two_groups(sizes, gap, d, seed), 2) for seed in range(6)]
    places = [0, 2, 2 + d]
    truth = np.zeros(len(fits[0].params))
    truth[places] = 0.5, 0, gap
    assert np.mean([covers(fit, truth)[places] for fit in fits]) >= 0.9


def test_a_doubtful_component_could_lie_in_any_direction():
    fitted = fitted_model(rb.normal_mixture(two_groups((50, 50), 1.5, 2), 2, covariance="tied"))
    lower, _ = fitted.calibration.limits(np.array(0.025))
    assert (lower <= np.quantile(fitted.draws.values, 0.01, axis=0)).all()
    assert not fitted_model(rb.normal_mixture(two_groups((50, 5), 12, 2), 2)).draws.doubtful


def test_components_that_differ_only_in_spread_keep_their_labels():
    x = np.random.default_rng(0).normal(size=120) * np.repeat([1, 20], [100, 20])
    fit = rb.normal_mixture(x, 2)
    assert not fitted_model(fit).formula_suffices
    assert fit.conf_int()[4 + fit.params[4:].argmin(), 1] < 3


def test_a_multivariate_t_of_few_rows_has_the_chi_squared_limit():
    x = two_groups((5, 0), 0, 3)
    upper = rb.t_location(x, df=1e6).conf_int()[[3, 5, 8], 1]
    assert (upper > 0.75 * 5 * x.var(axis=0) / stats.chi2(4).ppf(0.025)).all()
    assert fitted_model(rb.t_location(x)).calibration is not None


def test_large_separate_samples_keep_the_formula(monkeypatch):
    monkeypatch.delattr(sampling, "sample")
    for fit in (rb.normal_mixture(two_groups((150, 150), 5), 2), rb.t_location(two_groups((100, 0), 0, 3))):
        assert_array_equal(fit.conf_int(), fit.conf_int(covariance="adjusted"))


@pytest.mark.parametrize("covariance", ["diag", "spherical"])
@pytest.mark.parametrize(("size", "gap", "suffices"), [(300, 60, True), (300, 6, False), (150, 60, False)])
def test_t_weights_alone_do_not_call_for_draws(covariance, size, gap, suffices):
    x = stats.multivariate_t(np.zeros(30), df=4, seed=0).rvs(2 * size)
    x[size:, 0] += gap
    fit = rb.t_mixture(x, 2, covariance=covariance)
    assert fitted_model(fit).missing_information > 0.8
    assert fitted_model(fit).formula_suffices == suffices


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("df", [np.inf, 4])
def test_the_layout_of_the_data_changes_nothing(covariance, df):
    x, rng = two_groups((25, 8), 9, 2), np.random.default_rng(1)
    counts = rng.integers(1, 3, len(x))
    fit = rb.t_mixture(x, 2, df=df, covariance=covariance, freq_weights=counts)
    other = rb.t_mixture(1000 * rng.permutation(x.repeat(counts, axis=0))[:, ::-1], 2, df=df, covariance=covariance)
    means = [np.sort(own.conf_int()[2:6], axis=0) for own in (fit, other)]
    assert not np.array_equal(fit.conf_int(), fit.conf_int(covariance="adjusted"))
    assert_allclose(means[1] / 1000, means[0], atol=1e-4)


def test_the_engines_agree():
    x = two_groups((40, 20), 3)
    assert_allclose(*(api.normal_mixture(x, 2).conf_int() for api in (rb, rb.reference)), rtol=1e-3)


def test_p_values_match_intervals_beyond_the_last_draws():
    fit, widths = rb.normal_mixture(two_groups((60, 3), 50), 2), []
    for level in (0.8, 0.95, 0.9999, 0.999999):
        lower, upper = fit.conf_int(level)[3]
        assert fit.p_values(upper)[3] == pytest.approx(1 - level, rel=1e-3)
        widths.append(upper - lower)
    assert (np.diff(np.log(widths)) > 0.5).all()


def test_combinations_are_calibrated():
    fit = rb.normal_mixture(two_groups((60, 2), 50), 2)
    limits = fitted_model(fit).calibrate(np.array([[0, 0, 0, 0, -1, 1.0]])).limits(np.array([0.025]))
    assert limits[1, 0] == pytest.approx(fit.conf_int()[-1, 1] - fit.params[-2], rel=0.05)


def test_tied_rows_do_not_draw_a_component_onto_them():
    limits = rb.normal_mixture(two_groups((60, 8), 7).round(), 2).conf_int()
    assert np.isfinite(limits).all()
    assert (limits[4:, 0] > 0.01).all()


@pytest.mark.parametrize("kind", Covariance)
def test_gibbs_and_ridge_steps_share_one_prior(kind):
    """Stein's identity: under the Gibbs step's draws, the score of the ridge step's target has mean zero."""
    rng, n_chains, sizes = np.random.default_rng(0), 8000, np.array([8.0, 12.0])
    fit = complete_data.Parameters(sizes / 20, np.zeros((2, 2)), np.array([np.eye(2)] * 2), np.full(2, np.inf))
    structure = structure_of(kind, fit.covariances)
    prior = Prior(structure, fit, n_chains)
    theta = complete_data.Parameters(
        *(np.repeat(own[:, None], n_chains, axis=1) for own in fit._replace(covariances=structure.fitted))
    )
    rows = 20 * theta.proportions
    sums = complete_data.Sums(rows, rows, theta.means, structure.constrain(5 * theta.covariances))
    for _ in range(6):
        theta = prior.draw_posterior(theta, sums, rng)

    def log_target(stretch):
        moments = complete_data.to_moments(structure, theta)
        moved = moments._replace(means=stretch * moments.means, covariances=stretch**2 * moments.covariances)
        own = complete_data.from_moments(structure, moved)
        precisions, linear = structure.invert(own.covariances, own.means)
        traces = 5 * (precisions.trace(0, 2, 3) if precisions.ndim == 4 else precisions.sum(axis=2))
        deviance = traces + rows * (structure.log_det(own.covariances) + (linear * own.means).sum(axis=2))
        return prior.log_density_of_moments(own) - deviance.sum(axis=0) / 2

    n_entries = {Covariance.FULL: 6, Covariance.TIED: 3, Covariance.DIAG: 4, Covariance.SPHERICAL: 2}[kind]
    score = (log_target(1.0001) - log_target(0.9999)) / 0.0002 + 4 + 2 * n_entries
    assert abs(score.mean()) < 0.35
