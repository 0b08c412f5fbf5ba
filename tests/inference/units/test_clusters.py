"""A fit with clusters: its errors, tests, predictions and bootstrap, and per-row options given by name."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import robustboot as rb
from robustboot._inference.units.shares import dof_of_shares


def uneven(rng, n_clusters, size=10):
    sizes = 1 + rng.multinomial((size - 1) * n_clusters, rng.dirichlet(np.ones(n_clusters)))
    return np.repeat(np.arange(n_clusters), sizes)


def shared(labels, rng):
    return rng.standard_normal(labels.max() + 1)[labels] + rng.standard_normal(len(labels))


def panel(n_clusters=16, seed=0):
    rng = np.random.default_rng(seed)
    firm = uneven(rng, n_clusters)
    columns = {"y": shared(firm, rng), "x": shared(firm, rng), "z": rng.standard_normal(len(firm))}
    return pd.DataFrame(columns | {"firm": [f"f{j}" for j in firm], "region": firm % 2})


class Mean(rb.Equations):
    blocks = (rb.Block("mean"),)

    def statistics(self, params, data):
        return {"n": np.ones(len(data["y"])), "sum": data["y"]}

    def update(self, params, sums):
        return {"mean": sums["sum"] / sums["n"]}

    def starts(self, data, rng):
        return [{"mean": 0.0}]


def two_components(frame):
    return frame[["y", "firm"]].assign(y=frame.y + 12 * (frame.z > 0))


ESTIMATORS = {
    **{
        name: lambda engine, frame, name=name: partial(getattr(engine, name), "y ~ x", frame)
        for name in ("mm_regression", "s_regression", "tau_regression", "m_regression", "t_regression")
    },
    "spread": lambda engine, frame: partial(engine.m_regression, "y ~ x", frame, spread="~ z"),
    "m_location": lambda engine, frame: partial(engine.m_location, frame[["y", "firm"]]),
    "t_location": lambda engine, frame: partial(engine.t_location, frame[["y", "firm"]]),
    "scatter": lambda engine, frame: partial(engine.t_location, frame[["y", "x", "firm"]]),
    "normal_mixture": lambda engine, frame: partial(engine.normal_mixture, two_components(frame), 2),
    "t_mixture": lambda engine, frame: partial(engine.t_mixture, two_components(frame), 2),
    "equations": lambda engine, frame: partial(engine.fit_equations, Mean(), frame[["y", "firm"]]),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_allows_for_clusters_in_both_engines(name):
    frame = panel()
    fit, twin = (ESTIMATORS[name](engine, frame)(clusters="firm") for engine in (rb, rb.reference))
    alone = ESTIMATORS[name](rb, frame.assign(firm=np.arange(len(frame))))(clusters="firm")
    np.testing.assert_array_equal(fit.params, alone.params)
    assert (fit.standard_error / alone.standard_error).max() > 1.5
    np.testing.assert_allclose(
        np.sqrt(np.diag(fit.covariance("adjusted"))), fit.summary(covariance="adjusted")["standard error"]
    )
    np.testing.assert_allclose(fit.covariance("adjusted"), twin.covariance("adjusted"), 1e-3, 1e-7)
    assert fit.summary().facts["clusters"] == "16"
    boot = fit.bootstrap(99, rng=0, method="frb")
    assert "of 16 clusters" in boot.summary().facts["resamples"]
    assert np.diff(boot.conf_int())[0] > 0.8 * np.diff(fit.conf_int())[0]


def test_the_sandwich_of_least_squares_is_that_of_the_textbook():
    frame = panel()
    fit, design = rb.m_regression("y ~ x", frame, loss="squared", clusters="firm"), np.c_[np.ones(len(frame)), frame.x]
    scores = pd.DataFrame(design * fit.residuals[:, None]).groupby(frame.firm).sum().to_numpy()
    scores = scores @ np.linalg.inv(design.T @ design)
    np.testing.assert_allclose(fit.covariance("sandwich"), scores.T @ scores * 16 / 15, 1e-6)


@pytest.mark.parametrize("sizes", [[5, 5, 5], [24, 4, 2], [30, 8, 6, 4, 2], [9, 1]])
def test_the_degrees_of_freedom_of_a_mean_are_bell_and_mccaffreys(sizes):
    labels, n = np.repeat(np.arange(len(sizes)), sizes), sum(sizes)
    columns = (np.eye(n) - 1 / n) @ np.eye(len(sizes))[labels] / np.sqrt(1 - np.array(sizes) / n)
    gram = columns.T @ columns
    assert dof_of_shares(np.array(sizes) / n, len(sizes)) == pytest.approx(np.trace(gram) ** 2 / np.sum(gram**2))


def test_all_results_of_one_fit_agree():
    fit = rb.mm_regression("y ~ x + z", panel(10), clusters="firm")
    np.testing.assert_allclose(fit.anova()["p-value"], fit.p_values()[1:], 1e-6)
    np.testing.assert_allclose(fit.predict({"x": [0], "z": [0]}, interval="confidence")[0, 1:], fit.conf_int()[0], 1e-6)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).conf_int(), fit.conf_int())
    assert fit.anova().facts == {"clusters": "10"}


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_the_intervals_follow_the_units(unit):
    frame = panel(10)
    fits = [rb.mm_regression("y ~ x", own, clusters="firm") for own in (frame, frame.assign(y=frame.y * unit))]
    np.testing.assert_allclose(fits[1].conf_int() / unit, fits[0].conf_int(), 1e-5)


def test_counts_equal_repeated_rows_and_labels_and_order_do_not_matter():
    frame = panel().assign(n=lambda own: np.arange(len(own)) % 3)
    counted = rb.m_regression("y ~ x", frame, freq_weights="n", clusters="firm")
    repeated = frame.loc[frame.index.repeat(frame.n)].sample(frac=1, random_state=0)
    plain = rb.m_regression("y ~ x", repeated, clusters=[label[::-1] for label in repeated.firm])
    np.testing.assert_allclose(counted.conf_int(), plain.conf_int(), 1e-4)


@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression])
def test_joint_tests_hold_their_size_with_twenty_uneven_clusters(estimator):
    rng, p_values = np.random.default_rng(1), []
    for k in range(150):
        labels = uneven(rng, 20)
        X = np.column_stack([shared(labels, rng), rng.standard_normal((20, 1 + k % 3))[labels]])
        fit = estimator(X, shared(labels, rng), clusters=labels, n_candidates=20)
        p_values.append(fit.test(np.eye(len(fit.params))[1:]).p_value)
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.09


def test_three_uneven_clusters_get_a_wide_interval():
    rng, labels = np.random.default_rng(2), np.repeat([0, 1, 2], [50, 4, 2])
    fits = [rb.m_location(shared(labels, rng), clusters=labels) for _ in range(150)]
    for limits in ([fit.conf_int() for fit in fits], [fit.bootstrap(49, rng=0).conf_int() for fit in fits]):
        assert np.mean(np.prod(limits, axis=2) < 0) > 0.92


def test_two_treated_clusters_that_agree_by_chance_leave_one_degree_of_freedom():
    rng, labels = np.random.default_rng(3), np.repeat(np.arange(30), 40)
    y = shared(labels, rng)
    y[:80] = np.tile(y[:40], 2)
    fit = rb.m_regression(np.c_[labels < 2, rng.standard_normal(len(y))], y, clusters=labels)
    assert np.diff(fit.conf_int())[1, 0] > 2 * 6 * fit.standard_error[1]
    assert fit.test(["x1", "x2"]).p_value > fit.p_values()[1] / 2


def test_a_much_noisier_group_within_clusters_gets_its_interval():
    rng = np.random.default_rng(4)
    labels = uneven(rng, 15, 8)
    noisy, covered = rng.random(len(labels)) < 0.15, []
    for _ in range(40):
        y = shared(labels, rng) * np.where(noisy, 70, 1)
        fit = rb.mm_regression(noisy * 1.0, y, clusters=labels, n_candidates=20)
        covered.append(np.prod(limits := fit.conf_int()[1]) < 0)
        boot = rb.mm_regression(noisy * 1.0, y, n_candidates=20).bootstrap(49, clusters=labels, rng=0)
        np.testing.assert_allclose(boot.conf_int()[1], limits)
        np.testing.assert_allclose(boot.predict([[1.0]]), fit.predict([[1.0]], interval="confidence"))
    assert np.mean(covered) >= 0.875


def test_the_calibration_follows_the_correlation_in_both_directions():
    rng, pair = np.random.default_rng(5), np.repeat(np.arange(12), 2)
    treated, y = np.tile([0.0, 1.0], 12), 4 * rng.standard_normal(12)[pair] + rng.standard_normal(24)
    ratios = rb.mm_regression(treated, y, clusters=pair).standard_error / rb.mm_regression(treated, y).standard_error
    assert ratios[1] < 0.6
    between = rb.mm_regression(pair % 2, y, clusters=pair).standard_error / rb.mm_regression(pair % 2, y).standard_error
    assert between[1] > 1.25


def test_the_clusters_own_effects_have_no_interval_and_the_slope_has():
    fit = rb.m_regression("y ~ x + firm", panel(8), clusters="firm")
    lost = np.isnan(fit.conf_int()[:, 0])
    assert [name for name, own in zip(fit.param_names, lost, strict=True) if not own] == ["x"]
    assert "one cluster alone decides it" in " ".join(fit.summary().notes)
    assert "8 clusters" not in " ".join(fit.anova().notes)
    assert np.isnan(fit.anova()["p-value"]).tolist() == [False, True]


def test_missing_labels_follow_the_option():
    frame = panel()
    frame.loc[5, "firm"] = None
    wanted = rb.m_regression("y ~ x", frame.dropna(), clusters="firm").conf_int()
    for formula in ("y ~ x", "y ~ I(x)"):
        np.testing.assert_allclose(rb.m_regression(formula, frame, clusters="firm").conf_int(), wanted)
        with pytest.raises(ValueError, match=r"clusters is missing .* in row 5"):
            rb.m_regression(formula, frame, clusters="firm", missing="raise")
    np.testing.assert_allclose(
        rb.m_regression(frame.x, frame.y, clusters=frame.firm, missing="drop").conf_int(), wanted
    )
    with pytest.raises(ValueError, match=r"clusters is missing .* in row 5"):
        rb.m_regression(frame.x, frame.y, clusters=frame.firm)


def test_a_named_column_is_no_predictor():
    frame = panel().assign(w=2.0).drop(columns=["z", "region"])
    for data in (("y ~ .", frame), (frame.drop(columns="y"), frame.y)):
        assert rb.m_regression(*data, clusters="firm", var_weights="w").param_names == ("Intercept", "x")


@pytest.mark.parametrize("kind", ["pandas", "polars", "dict"])
def test_a_bootstrap_reads_columns_as_they_were_at_the_fit(kind):
    frame = panel()
    columns = {name: np.array(frame[name].tolist()) for name in frame}
    data = {"pandas": frame.copy(), "polars": pl.DataFrame(frame.to_dict("list")), "dict": columns}[kind]
    fit = rb.m_regression("y ~ x", data)
    wanted = fit.bootstrap(20, clusters=frame.firm, strata=frame.region, rng=0).replicates
    if kind == "dict":
        data["region"][:50] = 7
    else:
        (data.loc if kind == "pandas" else data)[3, "region"] = 7
    np.testing.assert_array_equal(fit.bootstrap(20, clusters="firm", strata="region", rng=0).replicates, wanted)


def test_a_pickle_holds_no_unused_column():
    fit = rb.m_regression("y ~ x", panel().assign(note="confidential"))
    pickled = pickle.dumps(fit)
    assert b"confidential" not in pickled
    with pytest.raises(TypeError, match="pass the labels themselves"):
        pickle.loads(pickled).bootstrap(20, clusters="firm")


def test_what_conflicts_with_the_clusters_is_refused():
    frame = panel()
    fit = rb.m_regression("y ~ x", frame, clusters="firm")
    same = fit.bootstrap(20, clusters=frame.firm + "!", rng=0)
    np.testing.assert_array_equal(same.replicates, fit.bootstrap(20, rng=0).replicates)
    for call, message in (
        (lambda: fit.bootstrap(20, clusters="region"), "16 clusters of its own"),
        (lambda: fit.bootstrap(20, block_length=4), "a fit that has clusters"),
        (lambda: fit.bootstrap(20, strata="country"), "no column of labels called 'country'"),
        (lambda: rb.bootstrap([rb.m_regression("y ~ z", frame), fit], 20), "different clusters"),
        (lambda: fit.test("x", kind="deviance"), "cannot allow for clusters"),
        (lambda: fit.anova(kind="deviance"), "cannot allow for clusters"),
        (lambda: rb.m_location(frame.y, clusters=np.zeros(len(frame))), "all of one cluster"),
        (lambda: rb.m_location(frame.y, clusters=frame[["firm", "region"]]), "one column of labels"),
        (lambda: rb.m_location(frame.y, clusters=[1, 2]), "but clusters has 2"),
        (lambda: rb.m_location(frame.y, clusters="firm"), "must be a data frame"),
        (lambda: rb.m_location(frame.y, clusters=frame.firm, axis=0), "cannot be combined with axis"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            call()
