"""Regressions with a model of the errors' spread."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS, published

import robustboot as rb
from robustboot import sklearn as rb_sklearn

ESTIMATORS = ("mm_regression", "s_regression", "tau_regression", "m_regression", "t_regression")
FORMULA = "~ np.log(x) + C(lab)"
DOSES = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 5)


def assays(n=150, seed=0):
    """The spread is proportional to x, and four times as large in lab b."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.lognormal(size=n), "lab": np.resize(list("abc"), n), "z": rng.normal(size=n)})
    data["sd"] = data.x * np.where(data.lab == "b", 4, 1)
    return data.assign(y=1 + data.x + data.sd * rng.normal(size=n))


@pytest.mark.parametrize("spread", ["auto", FORMULA])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_fit_is_the_ordinary_one_at_the_fitted_precisions(name, spread):
    data, estimator = assays(400), getattr(rb, name)
    fit = estimator("y ~ x + lab", data, spread=spread)
    assert np.std(np.log(fit.spread / data.sd)) < 0.2
    known = estimator("y ~ x + lab", data, var_weights=(fit.scale / fit.spread) ** 2)
    assert_allclose(fit.params, known.params, 1e-6)
    assert_allclose(fit.spread, known.spread, 1e-6)
    assert_allclose(fit.diagnostics()["standardised"], fit.residuals / fit.spread)
    assert "lab" in fit.summary().facts["spread"]


def test_a_formula_finds_the_power_beyond_var_weights():
    data = assays(2000)
    fit = rb.mm_regression("y ~ x", data, spread=FORMULA, var_weights=1 / data.x)
    assert_allclose(fit.spread, data.sd, rtol=0.2)


def test_equal_spread_is_left_alone(frame):
    fit, plain = (rb.mm_regression("y ~ x + g", frame, spread=spread) for spread in ("auto", "equal"))
    assert_array_equal(fit.params, plain.params)
    assert_array_equal(fit.spread, np.full(len(frame), plain.scale))


def test_a_calibration_line_is_nearly_as_precise_as_with_the_true_weights():
    rng, slopes = np.random.default_rng(1), []
    for _ in range(100):
        y = DOSES * rng.normal(size=len(DOSES))
        slopes.append(
            [rb.mm_regression(DOSES, y, **own).params[1] for own in ({"spread": "auto"}, {"var_weights": DOSES**-2})]
        )
    fitted, known = np.std(slopes, axis=0)
    assert fitted < 1.2 * known


def test_default_intervals_keep_the_formulas_allowance_for_the_spread():
    rng = np.random.default_rng(0)
    for _ in range(5):
        fit = rb.mm_regression(DOSES, DOSES * rng.normal(size=len(DOSES)), spread="auto")
        for limits in (fit.conf_int, partial(fit.predict, [3, 150], interval="confidence")):
            assert (np.ptp(limits(), axis=1) >= np.ptp(limits(covariance="adjusted"), axis=1) * (1 - 1e-9)).all()
        assert_allclose(fit.p_values(null=fit.conf_int()[:, 0]), 0.05, atol=1e-3)


def test_a_level_that_one_scale_rejects_whole_is_found():
    noisy = np.arange(200) < 30
    y = np.random.default_rng(0).normal(size=200) * np.where(noisy, 1000, 1)
    assert_allclose(rb.mm_regression(noisy, y, spread="auto").spread, np.where(noisy, 1000, 1), rtol=0.35)


@pytest.mark.parametrize("name", ["phones", "stars", "hbk"])
def test_published_outliers_stay_rejected(name):
    fit, plain = (rb.mm_regression(*published(name), spread=spread) for spread in ("auto", "equal"))
    assert (plain.weights == 0).sum() >= 4
    assert_array_equal(fit.weights == 0, plain.weights == 0)


def test_far_clusters_on_both_sides_are_not_noise():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    x[:60] += 10
    y[:60] += np.resize([-80, 80], 60)
    assert not rb.mm_regression(x, y, spread="auto").weights[:60].any()


def test_a_real_trend_is_not_followed_out_to_the_outliers():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 300)
    y = np.exp(2 * np.abs(x)) * rng.normal(size=300)
    x[:30] += 10
    y[:30] += 300
    fit = rb.mm_regression(x, y, spread="auto")
    assert np.ptp(np.log(fit.spread)) > 1
    assert not fit.weights[:30].any()


def test_the_weights_do_not_tip_a_level_over_to_its_outliers():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=200), np.arange(200) < 40
    y = np.exp(x / 2) * rng.normal(size=200)
    # Just under half of the level are outliers, which agree, and lie where the rows weigh least.
    x[:19], y[:19] = rng.uniform(1, 2, 19), 500 + rng.normal(size=19)
    x[19:40], y[19:40] = rng.uniform(-2, -1, 21), 0.9 * rng.normal(size=21)
    X = np.column_stack([x, level])
    assert not rb.mm_regression(X, y).weights[:19].any()
    assert rb.mm_regression(X, y, spread="~ x1").weights[:19].all()
    assert not rb.mm_regression(X, y, spread="auto").weights[:19].any()


def test_a_tied_level_keeps_a_positive_spread():
    tied = np.arange(90) < 20
    fit = rb.mm_regression(tied, np.where(tied, 3, np.random.default_rng(0).normal(size=90)), spread="~ x1")
    assert 1e-4 < fit.spread[0] / fit.spread[-1] < 1e-2


@pytest.mark.parametrize("spread", ["auto", FORMULA])
def test_order_labels_units_and_counts_change_nothing(spread):
    data = assays().assign(count=np.resize([1, 2, 0, 1, 3], 150))
    fit = rb.mm_regression("y ~ x + z + lab", data, spread=spread, freq_weights="count")
    other = data.loc[data.index.repeat(data["count"])].sample(frac=1, random_state=0)
    other = other.assign(
        x=other.x * 1e6, z=-other.z, y=other.y * 1e-9, lab=other.lab.map({"a": "r", "b": "p", "c": "q"})
    )
    moved = rb.mm_regression("y ~ lab + z + x", other, spread=spread)
    assert_allclose(moved.spread * 1e9, fit.spread[other.index], 1e-5)


@pytest.mark.parametrize(("spread", "estimator"), [("auto", rb.m_regression), (FORMULA, rb.mm_regression)])
def test_the_engines_agree(spread, estimator):
    methods = METHODS if estimator is rb.m_regression else ("frb", "warm")
    assert rb.validate(estimator, "y ~ x + lab", assays(60), spread=spread, n_resamples=2, methods=methods)


@pytest.mark.parametrize("errors", ["normal", "exponential"])
def test_errors_and_one_step_replicates_follow_refits_of_the_spread(errors):
    """Under skewed errors, replicates at fixed precisions stray from the refits by a quarter of their spread."""
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 3000)
    fit = rb.mm_regression(x, x * getattr(rng, errors)(size=len(x)), spread="~ np.log(x1)")
    one_step, warm = (fit.bootstrap(30, method=method, rng=0).replicates for method in ("frb", "warm"))
    assert (np.std(one_step - warm, axis=0) < 0.12 * fit.standard_error).all()
    assert_allclose(fit.bootstrap(2000, rng=0).replicates.std(axis=0), fit.standard_error, 0.06)


@pytest.mark.parametrize("method", ["warm", "full"])
def test_refits_fit_the_spread_again(method):
    data = assays()
    fit = rb.m_regression("y ~ x + lab", data, spread=FORMULA)
    fixed = rb.m_regression("y ~ x + lab", data, var_weights=fit.spread**-2)
    # The resamples depend only on the seed, and the mean of a row's dummy is its count over n.
    dummies = [rb.m_regression(np.ones(150), row, intercept=False, loss="squared") for row in np.eye(150)]
    counts = (150 * rb.bootstrap(dummies, 5, method="warm", rng=3).replicates).round()
    by_hand = [rb.m_regression("y ~ x + lab", data, spread=FORMULA, freq_weights=own).params for own in counts]
    refitted, unchanged = (own.bootstrap(5, method=method, rng=3).replicates - by_hand for own in (fit, fixed))
    assert np.abs(refitted).max() < (1e-6 if method == "full" else 0.3 * np.abs(unchanged).max())


def test_aliased_columns_rare_levels_and_pickles():
    data = assays().assign(twice=lambda d: 2 * d.x)
    data.loc[0, "lab"] = "rare"
    fit = pickle.loads(pickle.dumps(rb.mm_regression("y ~ x + twice + lab", data, spread="~ np.log(x)")))
    plain = rb.mm_regression("y ~ x + lab", data, spread="~ np.log(x)")
    assert fit.aliased == ("twice",)
    assert_allclose(fit.spread, plain.spread, 1e-6)
    own, others = (each.bootstrap(8, method="warm", rng=0).replicates for each in (fit, plain))
    assert_allclose(np.delete(own, 2, axis=1), others, 1e-5)
    assert np.isnan(others[:, -1]).any()
    assert np.isfinite(others[:, 1]).all()


@pytest.mark.parametrize("spread", ["auto", FORMULA])
def test_each_group_has_its_own_spread(spread):
    data = assays(360).assign(site=np.arange(360) // 180, shift=np.resize(list("pqrs"), 360))
    data.loc[5, "x"] = np.nan
    options = {"groups": "site", "spread": spread, "n_resamples": 3, "method": "warm", "rng": 1}
    fits = rb.fit_groups(rb.mm_regression, "y ~ x + lab + shift", data, **options)
    for site, rows in data.groupby("site"):
        alone = rb.mm_regression("y ~ x + lab + shift", rows, spread=spread, rng=1)
        assert_allclose(fits.params[site], alone.params, 1e-6)
        assert_allclose(
            fits.replicates[site], alone.bootstrap(3, method="warm", rng=int(fits.seeds[site])).replicates, 1e-5
        )


def test_arrays_frames_groups_and_scikit_learn_read_the_formula_alike():
    data = assays()
    fit = rb.mm_regression("y ~ z + x", data, spread="~ np.log(x)")
    frame = data[["z", "x"]]
    for X, spread in ((frame, "~ np.log(x)"), (frame.to_numpy(), "~ np.log(x2)")):
        other = rb.mm_regression(X, data.y, spread=spread)
        assert_allclose(other.predict(X[:4], interval="prediction"), fit.predict(data[:4], interval="prediction"))
        assert_allclose(rb_sklearn.MMRegressor(spread=spread).fit(X, data.y).fit_.spread, fit.spread)
        assert_allclose(
            rb.fit_groups(rb.mm_regression, X, data.y, groups=np.zeros(150), spread=spread).params[0], fit.params
        )


def test_a_row_that_lacks_a_variable_of_the_spread_is_incomplete():
    data = assays()
    data.loc[3, "lab"] = None
    fit = rb.mm_regression("y ~ x", data, spread=FORMULA)
    assert_allclose(fit.spread, rb.mm_regression("y ~ x", data.drop(3), spread=FORMULA).spread)
    assert np.isnan(fit.predict(interval="prediction")[3]).all()
    with pytest.raises(ValueError, match=r"in spread: .*lab.* row"):
        rb.mm_regression("y ~ x", data, spread=FORMULA, missing="raise")


@pytest.mark.parametrize(
    ("spread", "error", "message"),
    [
        ("automatic", ValueError, 'must be "equal", "auto"'),
        ("y ~ x", ValueError, "no left side"),
        (np.ones(150), TypeError, "var_weights"),
        ("~ dose", ValueError, "in spread: .*'dose'"),
        ("~ y", ValueError, "cannot depend on the response"),
        ("~ np.abs(y) + x", ValueError, "cannot depend on the response"),
        ("~ x - 1", ValueError, "keep its intercept"),
        ("~ 1", ValueError, "no terms"),
        ("~ np.log(z)", ValueError, r"in spread: .*np.log\(z\)"),
        ("~ C(z)", rb.FitError, "needs at least"),
    ],
)
def test_a_bad_spread_is_named(spread, error, message):
    with pytest.raises(error, match=message):
        rb.mm_regression("y ~ x", assays(), spread=spread)


def held_by_quartile(fit, new, **options):
    _, lower, upper = fit.predict(new, interval="prediction", **options).T
    return ((lower < new.y) & (new.y < upper)).groupby(pd.qcut(new.sd, 4), observed=True).mean().to_numpy()


@pytest.mark.parametrize("spread", ["equal", "auto", FORMULA, "~ np.log(x)"])
def test_prediction_intervals_hold_along_the_range(spread):
    fit = rb.mm_regression("y ~ x + lab", assays(1500), spread=spread)
    assert_allclose(held_by_quartile(fit, assays(8000, seed=1)), 0.955, atol=0.025)


def test_prediction_intervals_allow_for_a_trend_too_weak_to_choose():
    rng, held = np.random.default_rng(0), []
    for _ in range(150):
        x = np.append(rng.normal(size=20), np.full(100, 1.5))
        y = np.exp(x / 2) * rng.normal(size=120)
        _, lower, upper = rb.mm_regression(x[:20], y[:20]).predict(x[20:], interval="prediction").T
        held.append(np.mean((lower < y[20:]) & (y[20:] < upper)))
    assert np.mean(held) > 0.89


def test_prediction_intervals_with_var_weights():
    data, new = (assays(n, seed).assign(w=lambda d: d.sd**-2) for n, seed in ((500, 0), (8000, 1)))
    fit = rb.mm_regression("y ~ x", data, var_weights="w")
    assert_allclose(held_by_quartile(fit, new, var_weights="w"), 0.95, atol=0.025)
    assert_allclose(fit.predict(interval="prediction"), fit.predict(data, interval="prediction", var_weights=data.w))
    limits = fit.predict(new[:3], interval="prediction", var_weights=[0, np.nan, 2])
    assert_array_equal(limits[:, 2], [np.inf, np.nan, fit.predict(new[:3], interval="prediction", var_weights=2)[2, 2]])
    for given, message in ((None, "needs those of the new rows"), ([1, 2], "3 rows"), (-1, "negative")):
        with pytest.raises(ValueError, match=message):
            fit.predict(new[:3], interval="prediction", var_weights=given)
    with pytest.raises(ValueError, match="bear only on"):
        fit.predict(new, var_weights="w")


@pytest.mark.parametrize("options", [{"spread": FORMULA}, {"spread": "~ z"}, {"var_weights": "x"}])
def test_a_prediction_band_holds_what_it_needs_at_typical_values(options):
    from matplotlib.figure import Figure

    from robustboot import plots

    ax = plots.fit_with_band(rb.mm_regression("y ~ x", assays(), **options), band="prediction", ax=Figure().subplots())
    x, y = ax.collections[-1].get_paths()[0].vertices.T
    assert np.ptp(y[x == x.max()]) > 5 * np.ptp(y[x == x.min()]) > 0


@pytest.mark.parametrize("n", [200, 10000])
def test_the_summary_says_when_a_spread_would_help(n):
    (x, errors), noisy = np.random.default_rng(0).normal(size=(2, n)), np.arange(n) < 0.15 * n
    X = np.column_stack([x, noisy])
    for sd, named in ((np.exp(x / 2), "trend in x1"), (0.3 + np.abs(x), "x1"), (np.where(noisy, 100, 1), "x2 = 1")):
        (note,) = rb.mm_regression(X, sd * errors).summary().notes
        assert named in note
        assert 'spread="auto"' in note
        assert not rb.mm_regression(X, sd * errors, spread="auto").summary().notes
        assert not rb.mm_regression(X, sd * errors, var_weights=sd**-2.0).summary().notes
    assert not rb.mm_regression(X, np.exp(x / 6) * errors).summary().notes


def test_an_ordinary_summary_fits_no_spread(frame):
    fit = rb.mm_regression("y ~ x + z + g", frame)
    fit.summary()
    fit.predict(frame, interval="confidence")
    assert "chosen_spread" not in vars(fit._fitted)
    fit.predict(frame, interval="prediction")
    assert "chosen_spread" in vars(fit._fitted)


@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression])
def test_the_summary_says_when_the_rejected_rows_lie_on_one_side(estimator):
    rng = np.random.default_rng(0)
    x, skewed = rng.normal(size=300), rng.lognormal(size=300)
    assert "above the fit" in estimator(x, skewed).summary().notes[0]
    assert "below the fit" in estimator(x, -skewed).summary().notes[0]
    assert not estimator(x, rng.standard_t(1, 300)).summary().notes
    assert not rb.m_regression(x, skewed, loss="squared").summary().notes
