"""Joint tests for any family, and a model under another plan than its own."""

import pickle

import numpy as np
import pytest

import robustboot as rb
from robustboot._inference.contrasts.joint import joint_test
from robustboot._inference.fit import fitted_model
from robustboot._inference.units.plans import make_plan

KINDS = ("calibrated", "adjusted", "sandwich")


def clustered(n_clusters=12, size=6):
    rng, labels = np.random.default_rng(3), np.repeat(np.arange(n_clusters), size)
    values = rng.standard_normal((n_clusters, 3))[labels] + rng.standard_normal((len(labels), 3))
    return values[:, :2], values[:, 2], labels


def under(fit, **options):
    model = fitted_model(fit)
    return model.under(make_plan(model.engine, 0, model.rows, **options))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_clusters", [4, 40])
def test_a_null_value_is_a_shift_of_the_response(kind, n_clusters):
    X, y, _ = clustered(n_clusters)
    null = np.array([0.3, -0.2])
    shifted = rb.m_regression(X, y - X @ null).test(["x1", "x2"], covariance=kind)
    own = joint_test(fitted_model(rb.m_regression(X, y)), np.eye(3)[1:], null, kind)
    np.testing.assert_allclose(own, shifted, 1e-5)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_one_restriction_agrees_with_the_p_value_in_any_family_and_plan(kind):
    X, y, labels = clustered()
    for fit in (rb.mm_regression(X, y), rb.t_location(y, df=4), rb.t_location(X, df=4)):
        for model in (fitted_model(fit), under(fit, clusters=labels), under(fit, block_length=4)):
            null = 1.2 * fit.params
            own = [joint_test(model, row[None], row @ null, kind).p_value for row in np.eye(len(null))]
            np.testing.assert_allclose(own, model.p_values(null, kind), 1e-4)


def test_the_wald_statistic_of_another_family_is_the_textbook_one():
    fit = rb.t_location(clustered()[0], df=4)
    matrix, null = np.eye(5)[[0, 1, 3]], np.array([0.1, 0.0, 0.2])
    gap = matrix @ fit.params - null
    wanted = gap @ np.linalg.solve(matrix @ fit.covariance("sandwich") @ matrix.T, gap)
    assert joint_test(fitted_model(fit), matrix, null, "sandwich").statistic == pytest.approx(wanted)


def test_under_clusters_the_sandwich_of_least_squares_is_liang_and_zegers():
    X, y, labels = clustered()
    fit, design = rb.m_regression(X, y, loss="squared"), np.column_stack([np.ones(len(y)), X])
    scores = (np.eye(12)[labels].T @ (design * fit.residuals[:, None])) @ np.linalg.inv(design.T @ design)
    model = under(fit, clusters=labels)
    np.testing.assert_allclose(model.covariance("sandwich"), scores.T @ scores * 12 / 11, 1e-6)
    assert model.dof("sandwich") == pytest.approx(11)


def test_another_plan_shares_the_solution_and_leaves_the_fit_alone():
    X, y, labels = clustered()
    fit = rb.mm_regression(X, y)
    before, model = fit.conf_int(), under(fit, clusters=labels)
    assert model.linear is fitted_model(fit).linear
    assert model.errors("calibrated")[0] > 1.3 * fit.standard_error[0]
    np.testing.assert_array_equal(fit.conf_int(), before)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).errors("calibrated"), model.errors("calibrated"))


def test_too_few_clusters_for_the_restrictions_are_refused():
    X, y, labels = clustered(2, 100)
    with pytest.raises(ValueError, match="2 clusters are too few to test 2 restrictions"):
        joint_test(under(rb.m_regression(X, y), clusters=labels), np.eye(3)[1:], 0.0, "adjusted")
