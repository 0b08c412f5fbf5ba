"""Small simulations of how often 95% intervals hold the truth. The full ones are in bench/."""

import numpy as np
from scipy.signal import lfilter
from scipy.stats import lognorm

import robustboot as rb

N_SETS = 1000


def simulate(analysis):
    return np.array([analysis(np.random.default_rng(seed)) for seed in range(N_SETS)])


def assert_coverage(limits, truth, least, most):
    covered = np.mean((limits[:, 0] <= truth) & (truth <= limits[:, 1]))
    noise = 2 * np.sqrt(covered * (1 - covered) / N_SETS)
    assert least - noise <= covered <= most + noise


def test_t4_location_by_default_and_with_fixed_weights():
    def analysis(rng):
        fit = rb.t_location(rng.standard_t(4, 100))
        return [fit.bootstrap(499, method=method, rng=rng).conf_int()[0] for method in (None, "fixed")]

    limits = simulate(analysis)
    assert_coverage(limits[:, 0], 0, 0.935, 0.96)
    assert_coverage(limits[:, 1], 0, 0.83, 0.85)


def test_forty_clusters_with_effects_in_x_and_y():
    cluster = np.arange(200) % 40

    def analysis(rng):
        x, errors = rng.normal(size=(2, 40))[:, cluster] + rng.normal(size=(2, 200))
        return rb.mm_regression(x, x + errors).bootstrap(499, rng=rng, clusters=cluster).conf_int()[1]

    assert_coverage(simulate(analysis), 1, 0.92, 0.97)


def test_blocks_of_an_autoregression():
    def analysis(rng):
        x, errors = lfilter([1], [1, -0.5], rng.normal(size=(2, 500)))
        return rb.mm_regression(x, x + errors).bootstrap(199, rng=rng, block_length=10).conf_int()[1]

    assert_coverage(simulate(analysis), 1, 0.91, 0.97)


def test_a_product_of_two_slopes():
    def analysis(rng):
        x, first, second = rng.normal(size=(3, 200))
        m = 0.4 * x + first
        fits = [rb.mm_regression(x, m), rb.mm_regression(np.column_stack([m, x]), 0.4 * m + second)]
        return rb.bootstrap(fits, 499, rng=rng).transform(lambda p: p[1] * p[3], vectorized=True).conf_int()[0]

    assert_coverage(simulate(analysis), 0.16, 0.93, 0.97)


def test_s_slopes_under_normal_errors():
    """The curvature at the minimum alone would cover 87%."""

    def analysis(rng):
        return rb.s_regression(rng.normal(size=(100, 4)), rng.normal(size=100), n_candidates=100).conf_int()[1]

    assert_coverage(simulate(analysis), 0, 0.93, 0.97)


def test_tau_intercepts_under_lognormal_errors():
    quantiles = lognorm(1).ppf((np.arange(20_000) + 0.5) / 20_000)
    limit = rb.tau_regression(np.empty((len(quantiles), 0)), quantiles).params[0]

    def analysis(rng):
        return rb.tau_regression(rng.normal(size=(100, 2)), rng.lognormal(size=100), n_candidates=100).conf_int()[0]

    assert_coverage(simulate(analysis), limit, 0.93, 0.97)
