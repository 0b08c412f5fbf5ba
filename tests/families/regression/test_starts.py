"""No estimate depends on the order of the rows, the coding of the columns, or a plane added to the response."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS

import robustboot as rb

LOSSES = ("huber", "fair", "tukey", "cauchy", "welsch", "squared")


def two_clusters(n):
    return np.random.default_rng(0).normal(size=n) + 30 * (np.arange(n) < 0.48 * n)


@pytest.mark.parametrize(
    ("function", "options"),
    [("m_location", {"loss": "tukey"}), ("m_location", {"loss": "cauchy", "scale": 1}), ("t_location", {"df": 0.5})],
)
def test_a_location_starts_from_the_true_median(api, function, options):
    x, rng, locate = two_clusters(1000), np.random.default_rng(1), getattr(api, function)
    orders = np.array([rng.permutation(x) for _ in range(12 if api is rb else 6)])
    expected = locate(x, freq_weights=np.ones(len(x)), **options).location
    assert_allclose([locate(order, **options).location for order in orders], expected, atol=1e-8)
    assert_allclose(locate(-orders, axis=1, **options).params[:, 0], -expected, atol=1e-8)


def test_several_columns_start_from_their_true_medians(api):
    rng = np.random.default_rng(1)
    x = two_clusters(1000)[:, None] + rng.normal(size=(1000, 2))
    fits = np.array([api.t_location(rng.permutation(x), df=0.1).params for _ in range(8 if api is rb else 3)])
    assert_allclose(fits, fits[[0] * len(fits)], atol=1e-6)


def test_the_median_is_symmetric(api):
    x = np.array([0, 0.1, 0.3, 10, 10.2, 10.6])
    one, other = (api.m_location(sign * x, loss="cauchy", scale=1).location for sign in (1, -1))
    assert one == pytest.approx(-other)
    for sign in (1, -1):
        with pytest.warns(rb.ExactFitWarning):
            assert api.t_location(sign * np.array([0, 0, 0, 1, 1, 2]), df=1).exact_fit


def test_a_full_replicate_starts_from_its_own_median(api):
    x = two_clusters(41)
    counts = np.random.default_rng(0).multinomial(41, np.full(41, 1 / 41), 12).astype(float)
    refitted = api.m_location(x, loss="tukey")._fitted.solution.refit(counts, 0, 0).values[:, 0]
    assert_allclose(refitted, [api.m_location(x, loss="tukey", freq_weights=c).location for c in counts], atol=1e-8)


def test_ties_are_seen_whatever_rows_are_sampled(api):
    rng = np.random.default_rng(0)
    sampled = (np.arange(255) * 0.6180339887498949 % 1 * 1000).astype(int)
    X = rng.uniform(size=(1000, 4))
    X[np.setdiff1d(np.arange(1000), sampled), 0] = 0.5
    X[:500, 1], X[500:, 2] = -1, 2
    assert list(api.m_regression(X, rng.normal(size=1000))._fitted.solution.continuous) == [0, 0, 0, 0, 1]


def mostly_zero(n=300, share=0.55):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    return X, np.exp(rng.normal(size=n) / 2 + X[:, 0] / 4) * (np.arange(n) >= share * n)


# MASS::rlm(X, y, scale.est, maxit = 1000, acc = 1e-12), whose MAD is over 0.6745: the coefficients and the scale.
RLM = {
    ("mad", 0.55, 3): [0.447993, 0.112403, -0.0180883, 0.660193],
    ("huber", 0.62, 3): [0.33834, 0.0561782, 0.00179536, 0.52667],
    ("mad", 0.55, 1): [0.421223, 0.624497],
    ("huber", 0.62, 1): [0.325117, 0.512109],
}


@pytest.mark.parametrize(("scale", "share", "p"), RLM)
def test_ties_do_not_hide_rlms_solution(api, scale, share, p):
    X, y = mostly_zero(share=share)
    for order in (np.arange(300), np.random.default_rng(0).permutation(300)):
        fit = api.m_regression(X[order], y[order], scale=scale) if p > 1 else api.m_location(y[order], scale=scale)
        assert_allclose([*fit.params, fit.scale], RLM[scale, share, p], rtol=2e-3)


@pytest.mark.parametrize("loss", ["huber", "fair"])
def test_ties_in_groups_and_replicates_and_beside_a_far_outlier(api, loss):
    X, y = mostly_zero()
    fit = api.m_regression(X, y, loss=loss)
    assert fit.scale > 0.1
    assert_allclose(api.m_regression(X, y + X @ [3, -2], loss=loss).params, fit.params + np.array([0, 3, -2]))
    assert_allclose(api.fit_groups(api.m_regression, X, y, groups=np.zeros(300), loss=loss).params[0], fit.params)
    warm, full = (fit.bootstrap(4, method=method, rng=0).replicates for method in ("warm", "full"))
    assert_allclose(full, warm, atol=1e-7, equal_nan=False)
    near, far = (api.m_regression(X, np.append(y[:-1], value), loss=loss).params for value in (1e5, 1e300))
    assert_allclose(far, near, atol=1e-6)


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
@pytest.mark.parametrize("scale", ["mad", "huber"])
@pytest.mark.parametrize("loss", ["huber", "fair"])
def test_a_convex_fit_of_counts_is_equivariant(loss, scale):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        levels = np.eye(3)[np.append([0, 1, 2], rng.integers(0, 3, rng.choice([5, 20, 300])))]
        y = rng.poisson(levels @ [0.3, 0.6, 1])
        first, second = (
            rb.m_regression(X, response, loss=loss, scale=scale)
            for X, response in [(levels[:, 1:], y), (levels[:, :2], y + levels @ rng.normal(size=3))]
        )
        assert first.exact_fit == second.exact_fit
        assert_allclose(first.residuals, second.residuals, atol=1e-5 if first.exact_fit else 1e-8)


@pytest.mark.parametrize("loss", LOSSES)
def test_two_against_two(api, loss):
    fit = api.m_regression([0, 0, 1, 1], [7.1, 7.4, 9.0, 9.6], loss=loss, n_candidates=16)
    assert_allclose(fit.params, [7.25, 2.05])  # as rlm
    assert np.isfinite(fit.conf_int()).all()
    for method in METHODS:
        assert fit.bootstrap(50 if api is rb else 2, method=method, rng=0).replicates.shape[1] == 2


@pytest.mark.parametrize(
    ("X", "y", "remedy"),
    [
        (np.arange(9.0), [0, 1, 0, -1, 0, 0, 1, -1, 0], {"scale": "huber"}),
        (*mostly_zero(share=0.8), {"loss": "squared"}),
        (mostly_zero()[0], np.arange(300) % 5 == 0, {"loss": "squared"}),
    ],
)
def test_the_advice_on_an_exact_fit_works(api, X, y, remedy):
    with pytest.warns(rb.ExactFitWarning) as caught:
        api.m_regression(X, y)
    assert ('scale="huber"' in str(caught[0].message)) == ("scale" in remedy)
    assert api.m_regression(X, y, **remedy).scale > 0.1


def small_regression(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(24, 3))
    return X, X.sum(axis=1) + rng.standard_t(2, 24)


def test_gross_outliers_do_not_hold_the_scale_near_that_of_least_squares(api):
    X, y = small_regression(21)
    near, far = (api.m_regression(X, y + size * (np.arange(24) < 6)) for size in (1e5, 1e300))
    assert near.scale < 5
    assert_allclose(near.params, far.params)


@pytest.mark.parametrize("df", [None, 1])
def test_a_t_fit_is_equivariant(df):
    for seed in range(3450, 3600):
        X, y = small_regression(seed)
        residuals = rb.t_regression(X, y, df=df).residuals
        assert_allclose(rb.t_regression(X, -3 * y, df=df).residuals, -3 * residuals, atol=1e-6)
        assert_allclose(rb.t_regression(X[:, ::-1], y + X @ [5, -4, 2], df=df).residuals, residuals, atol=1e-6)


def test_a_spike_at_the_floor_of_df_loses_to_a_proper_maximum(api):
    assert api.t_regression(*small_regression(50), df=None, n_candidates=100).df > 1


def test_the_floor_of_df_is_reported_and_held(api):
    x = np.array([-1e9, -1e5, -30, -0.1, 0, 0.2, 50, 1e4, 1e8])
    free, fixed = api.t_location(x, df=None), api.t_location(x, df=0.25)
    assert free.df == 0.25
    assert free.undetermined == ("df",)
    assert_allclose(free.standard_error, [*fixed.standard_error, np.nan], rtol=1e-6)
    assert_allclose(api.t_location([x], axis=1, df=None).standard_error[0], free.standard_error)
    assert_allclose(*(fit.bootstrap(20, rng=0).replicates[:, :2] for fit in (free, fixed)), rtol=1e-5)
    for fit in (free, api.t_regression(np.cos(np.arange(9)), x, df=None, n_candidates=16)):
        summary = " ".join(str(fit.summary()).split())
        assert "(its floor)" in summary
        assert "The errors treat df as known" in summary


@pytest.mark.parametrize("loss", ["huber", "tukey"])
@pytest.mark.parametrize("scale", [1e-300, 1e-18, 1e-14, 1e-9, 1e300])
def test_an_unusable_scale_is_refused(api, loss, scale):
    X, y = small_regression(0)
    options = {"loss": loss, "scale": scale}
    with pytest.raises(rb.FitError, match="far too small or too large") as caught:
        api.m_regression(X, y, n_candidates=8, **options)
    assert caught.value.status == rb.Status.UNUSABLE_SCALE
    assert_array_equal(api.m_location([y, y * scale], axis=1, **options).status, [rb.Status.UNUSABLE_SCALE, 0])


def test_a_tiny_scale_suits_tiny_errors(api):
    X, y = small_regression(0)
    fit = api.m_regression(X, X @ [1, 2, 3] + 1e-11 * y, scale=1e-11)
    assert_allclose(fit.weights, api.m_regression(X, y, scale=1).weights, atol=1e-3)


def test_infinite_df_is_least_squares(api):
    X, y = small_regression(0)
    fit, plain = api.t_regression(X, y, df=np.inf), api.m_regression(X, y, loss="squared")
    assert fit.search is None
    assert_allclose(fit.scale, np.sqrt(np.mean(plain.residuals**2)))
    assert_allclose(fit.conf_int(covariance="adjusted"), plain.conf_int(covariance="adjusted"))
    for method in METHODS:
        assert_allclose(*(each.bootstrap(5, method=method, rng=0).replicates for each in (fit, plain)))
