import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator
from support import contaminated

import robustboot as rb
from robustboot.sklearn import MMRegressor, MRegressor, RobustMixture, SRegressor, TauRegressor, TRegressor

REGRESSORS = {
    MMRegressor: rb.mm_regression,
    SRegressor: rb.s_regression,
    TauRegressor: rb.tau_regression,
    MRegressor: rb.m_regression,
    TRegressor: rb.t_regression,
}


EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "it has more columns than rows; tested below"}


@pytest.mark.filterwarnings("ignore::robustboot.ConvergenceWarning")  # some checks fit a handful of tied values
@pytest.mark.parametrize("kind", [*REGRESSORS, RobustMixture])
@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_scikit_learns_own_checks_pass(kind):
    results = check_estimator(kind(), expected_failed_checks=EXPECTED_FAILURES, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "xfail"}
    assert failed.keys() == EXPECTED_FAILURES.keys()
    assert all(error.status == rb.Status.TOO_FEW_ROWS for error in failed.values())


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_regressor_is_its_function(frame, kind, intercept):
    model = kind(fit_intercept=intercept, random_state=3).fit(frame[["x", "z"]], frame.y)
    fit = REGRESSORS[kind](frame[["x", "z"]], frame.y, intercept=intercept, rng=3)
    assert_allclose([model.intercept_, *model.coef_], [0] * (not intercept) + list(fit.params))
    assert_allclose(model.predict(frame[["x", "z"]]), fit.fitted)
    assert str(model.fit_.summary()) == str(fit.summary())


@pytest.mark.parametrize("kind", [*REGRESSORS, RobustMixture])
def test_whole_weights_repeat_rows_and_fractions_are_shares(kind):
    X, y = contaminated(200, 3)
    counts = np.arange(200) % 4

    def params(*data):
        return kind().fit(*data).fit_.params

    repeated = params(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(params(X, y, counts), repeated, atol=1e-6)
    assert_allclose(params(X, y, np.full(200, 1 / 200)), params(X, y), atol=1e-6)
    assert_allclose(params(X, y, counts / 7), params(X, y, counts * 1e-9), atol=1e-6)
    assert np.abs(params(X, y, counts / 7) - repeated).max() < np.abs(params(X, y) - repeated).max() / 3


def test_weighted_least_squares_is_scikit_learns(frame):
    data = frame[["x", "k"]], frame.y, frame.z
    assert_allclose(MRegressor(loss="squared").fit(*data).coef_, LinearRegression().fit(*data).coef_)


def test_light_rows_cannot_outvote_heavy_ones():
    X, y = contaminated(100, 2, share=0.7)
    model = MMRegressor().fit(X, y, np.where(np.arange(100) < 70, 0.05, 1))
    assert_allclose([model.intercept_, *model.coef_], [0, 1], atol=0.5)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_weights_are_refused(frame, bad):
    with pytest.raises(ValueError, match="sample_weight"):
        MMRegressor().fit(frame[["x"]], frame.y, np.r_[bad, np.ones(71)])


def test_a_search_over_a_pipeline_finds_the_curve_among_outliers():
    x, noise = np.random.default_rng(0).normal(size=(2, 150))
    y = x**2 + 0.2 * noise + 30 * (np.arange(150) % 7 == 0)
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), MMRegressor())
    grid = {"polynomialfeatures__degree": [1, 2], "mmregressor__efficiency": [0.85, 0.95]}
    search = GridSearchCV(pipeline, grid, scoring="neg_median_absolute_error", cv=3)
    search.fit(x[:, None], y, mmregressor__sample_weight=np.linspace(0.5, 1, 150))
    assert_allclose(search.best_estimator_[-1].coef_, [0, 1], atol=0.06)


def test_a_full_set_of_dummies_is_explained(frame):
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(sparse_output=False), ["g"])), MMRegressor())
    with pytest.raises(rb.FitError, match='drop="first"'):
        pipeline.fit(frame, frame.y)


def test_a_normal_mixture_is_scikit_learns():
    X = rb.datasets.faithful().X
    ours = RobustMixture(2, family="normal").fit(X)
    theirs = GaussianMixture(2, tol=1e-12, reg_covar=0, means_init=[[2, 55], [4, 80]], random_state=0).fit(X)
    for name in ("weights_", "means_", "covariances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4)
    for name in ("predict", "predict_proba", "score_samples", "score"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-4)
    assert GridSearchCV(RobustMixture(), {"n_components": [1, 2]}, cv=3).fit(X).best_params_ == {"n_components": 2}
