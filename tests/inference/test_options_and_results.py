"""No option is ignored or needlessly refused, no result can be changed, and no exact fit passes in silence."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import contaminated

import robustboot as rb
from robustboot.sklearn import MMRegressor, RobustMixture


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (rb.mm_regression, {"efficiency": 0.85}),
        (rb.mm_regression, {"efficiency": 0.99}),
        (rb.s_regression, {}),
        (rb.tau_regression, {}),
        (rb.m_regression, {"loss": "tukey", "tuning": 3}),
    ],
)
def test_kept_only_draws_the_rows_that_have_weight(estimator, options):
    x, errors = np.random.default_rng(0).standard_t(1, (2, 300))
    fit = estimator(x, errors, **options)
    boot = fit.bootstrap(200, rng=0, kept_only=True)
    assert_array_equal(boot._plan.draw(0, 200).any(axis=0), fit.weights > 0)


def test_a_loss_that_never_reaches_zero_cuts_where_an_equally_efficient_one_does():
    x, errors = np.random.default_rng(0).standard_t(1, (2, 300))
    assert "rows beyond 3.44 scales" in rb.mm_regression(x, errors, loss="welsch", efficiency=0.85).summary().facts
    assert "rows beyond 4.69 scales" in rb.m_regression(x, errors).summary().facts


def arrays_in(result):
    values = [getattr(result, name, None) for name in dir(result) if not name.startswith("_")]
    values += list(getattr(result, "columns", {}).values())
    return [value for value in values if isinstance(value, np.ndarray)]


def test_no_result_can_be_changed():
    X, y = contaminated(60, 3)
    fit = rb.mm_regression(X, y)
    boot, groups = fit.bootstrap(30, rng=0), rb.fit_groups(rb.m_regression, X, y, groups=np.arange(60) % 2)
    results = [boot, boot.summary(), boot.check(), boot.transform(np.sum), groups, groups.summary(), fit.diagnostics()]
    results += [
        fit.summary(),
        fit.anova(),
        fit.select_terms(n_resamples=5),
        rb.select_components(y, [1], n_resamples=0),
    ]
    results += [fit, rb.t_location(y), rb.t_location(X), rb.normal_mixture(X, 2)]
    for result in (*results, *pickle.loads(pickle.dumps(results))):
        arrays, again = arrays_in(result), arrays_in(result)
        assert arrays
        for array, other in zip(arrays, again, strict=True):
            assert not (array.flags.writeable and np.shares_memory(array, other))
    with pytest.raises(ValueError, match="read-only"):
        fit.diagnostics()["leverage"][:] *= 100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: rb.m_regression(X, y, loss="squared", scale="huber"), "does not apply to least squares"),
        (lambda X, y: rb.m_location(y, loss="squared", scale="huber"), "does not apply to least squares"),
        (lambda X, y: rb.fit_groups(rb.m_regression, X, y, groups=y > 0, method="warm"), "needs n_resamples"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(*contaminated(40, 2))


def test_infinite_degrees_of_freedom_are_the_normal_model(api):
    X, y = contaminated(40, 2)
    fit = api.t_regression(X, y, df=np.inf, n_candidates=8)
    assert fit.df == np.inf
    assert_allclose(fit.params, api.m_regression(X, y, loss="squared").params)
    assert_allclose(api.t_location(y, df=np.inf).params, [y.mean(), y.std()])


def test_a_random_state_is_a_seed():
    fit = rb.m_location(contaminated(40, 2)[1])
    first, again, other = (fit.bootstrap(9, rng=np.random.RandomState(seed)).replicates for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_scalar_sample_weight_is_a_weight_for_every_row():
    X, y = contaminated(40, 2)
    assert_array_equal(MMRegressor().fit(X, y, 0.5).coef_, MMRegressor().fit(X, y, np.ones(40)).coef_)
    assert MMRegressor().fit(X, y, 2).fit_.n_rows == 80
    mixture = RobustMixture().fit(X, sample_weight=1.0)
    assert mixture.score(X, sample_weight=3) == pytest.approx(mixture.score(X))


def test_a_subclass_may_have_a_parameter_of_its_own():
    class Tagged(MMRegressor):
        def __init__(self, tag="a", efficiency=0.9):
            super().__init__(efficiency=efficiency, breakdown=0.3)
            self.tag = tag

    X, y = contaminated(40, 2)
    assert_array_equal(Tagged().fit(X, y).fit_.params, rb.mm_regression(X, y, efficiency=0.9, breakdown=0.3).params)


@pytest.mark.parametrize("response", ["mostly zero", "0/1"])
def test_an_exact_fit_names_the_ties_and_what_to_use(response):
    x, noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    y = (np.arange(200) >= 130) * (np.exp(noise[:, 0]) if response == "mostly zero" else 1)
    for call in (rb.mm_regression, rb.s_regression, rb.reference.tau_regression, MMRegressor().fit):
        with pytest.warns(rb.ExactFitWarning, match='tied at 0 in 130 rows.*loss="squared"') as caught:
            call(x, y)
        assert caught[0].filename == __file__ or call.__name__ == "fit"


@pytest.mark.parametrize("resampling", [{}, {"block_length": 20}])
def test_a_band_at_every_row_takes_memory_in_proportion(resampling):
    X, y = contaminated(4000, 3)
    boot = rb.m_regression(X, y).bootstrap(50, rng=0, **resampling)
    few = boot.predict(X[:5])
    tracemalloc.start()
    try:
        assert_allclose(boot.predict(X)[:5], few)
        assert tracemalloc.get_traced_memory()[1] < 2e7  # a value for each pair of rows would take 128 MB
    finally:
        tracemalloc.stop()
    exact = boot.transform(lambda params: params[0] + X[:5] @ params[1:]).conf_int()
    assert_allclose(np.diff(few[:, 1:]), np.diff(exact), rtol=0.01)
