"""The bootstrap's result: several fits, functions of the parameters, failures, and what it keeps."""

import dataclasses
import pickle

import numpy as np
import pytest
from linear_models import MODELS, counts_of, fit_model, skewed
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS

import robustboot as rb

KINDS = ("adjusted", "percentile", "basic", "bca", "normal")
N = 60
X, Y = skewed(N, 3)
RARE = np.arange(N) < 3


@pytest.fixture(scope="module")
def fit():
    return rb.mm_regression(X, Y)


@pytest.fixture(scope="module")
def boot(fit):
    return fit.bootstrap(999, rng=0)


def with_a_rare_level():
    return rb.m_regression(np.column_stack([X, RARE]), Y, loss="fair")


def test_defaults(fit):
    boot = fit.bootstrap()
    assert (boot.replicates.shape, boot.method, boot.param_names) == ((9999, 3), "frb", fit.param_names)
    assert (boot.n_failed, boot.failures) == (0, {})
    assert_array_equal(boot.estimate, fit.params)
    assert (boot.replicates[0] != fit.bootstrap(1).replicates).all()


def test_a_generator_advances_and_a_seed_repeats(fit):
    generator = np.random.default_rng(3)
    first, second, seeded = (fit.bootstrap(5, rng=rng).replicates for rng in (generator, generator, 3))
    assert_array_equal(first, seeded)
    assert (first != second).all()


@pytest.mark.parametrize("method", METHODS)
def test_several_fits_share_their_resamples(fit, method):
    fits = [fit, rb.t_location(Y), rb.m_regression(X[:, 0], X[:, 1])]
    together = rb.bootstrap(fits, 40, method=method, rng=0)
    alone = [each.bootstrap(40, method=method, rng=0) for each in fits]
    assert_array_equal(together.replicates, np.hstack([each.replicates for each in alone]))
    assert len(set(together.param_names)) == 7
    for kind in KINDS:
        assert_allclose(together.conf_int(kind=kind), np.vstack([each.conf_int(kind=kind) for each in alone]))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (rb.m_location(Y[1:]), "same rows, but have 60 and 59"),
        (rb.m_location(np.where(RARE, np.nan, Y), missing="drop"), "dropped different incomplete rows"),
        (rb.m_location(Y, freq_weights=1 + RARE), "different frequency weights"),
    ],
)
def test_several_fits_must_be_of_the_same_rows(fit, other, message):
    with pytest.raises(ValueError, match=message):
        rb.bootstrap([fit, other])


@pytest.mark.parametrize("kind", KINDS)
def test_a_linear_transform_carries_every_interval_along(boot, kind):
    moved = boot.transform(lambda p: 5 - 2 * p[1:]).transform(lambda p: p / 4, names=np.array(["a", "b"]))
    assert moved.param_names == ("a", "b")
    assert_allclose(moved.conf_int(kind=kind), (5 - 2 * boot.conf_int(kind=kind)[1:, ::-1]) / 4, rtol=1e-8)


@pytest.mark.parametrize("kind", ["percentile", "bca"])
def test_percentile_and_bca_respect_a_monotone_transform(boot, kind):
    assert_allclose(boot.transform(np.exp).conf_int(kind=kind), np.exp(boot.conf_int(kind=kind)), rtol=1e-5)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_transform_is_applied_to_each_replicate(boot, vectorized):
    product = boot.transform(lambda p: p[1] * p[2], "product", vectorized=vectorized)
    assert product.param_names == ("product",)
    assert_array_equal(product.estimate, [boot.estimate[1] * boot.estimate[2]])
    assert_array_equal(product.replicates[:, 0], boot.replicates[:, 1] * boot.replicates[:, 2])
    assert_array_equal(boot.transform(lambda p: p[::-1], vectorized=vectorized).replicates, boot.replicates[:, ::-1])


def test_replicates_that_a_transform_cannot_use_are_counted(boot):
    partial = boot.transform(lambda p: p[1] if p[1] > 0.1 else np.nan)
    assert partial.failures == {"not_finite": np.count_nonzero(boot.replicates[:, 1] <= 0.1)}
    assert partial.summary()["valid"] == 999 - partial.n_failed


def test_a_transform_fails_only_where_it_needs_what_was_lost():
    boot = with_a_rare_level().bootstrap(200, rng=0)
    assert boot.transform(lambda p: p[1]).n_failed == 0
    assert boot.transform(lambda p: p[1:]).failures == boot.failures != {}


@pytest.mark.parametrize(
    ("func", "options", "error", "message"),
    [
        (3, {}, TypeError, "func must be a function"),
        (lambda p: None, {}, TypeError, "not None"),
        (np.diag, {}, ValueError, "a number or a flat array"),
        (np.sum, {"vectorized": True}, ValueError, "values for each of"),
        (np.exp, {"names": ["a"]}, ValueError, "3 values, but there are 1 names"),
    ],
)
def test_bad_transforms(boot, func, options, error, message):
    with pytest.raises(error, match=message):
        boot.transform(func, **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_lost_level_spoils_only_its_own_coefficient(method):
    boot = with_a_rare_level().bootstrap(300, method=method, rng=0)
    lost = ~counts_of(boot)[:, RARE].any(axis=1)
    assert boot.failures == {"singular": lost.sum()}
    assert_array_equal(boot.status, lost * rb.Status.SINGULAR)
    assert_array_equal(np.isnan(boot.replicates), np.outer(lost, [0, 0, 0, 1]))
    assert_allclose(boot.standard_error, np.nanstd(boot.replicates, axis=0, ddof=1))
    assert_allclose(boot.conf_int(0.9, "percentile").T, np.nanquantile(boot.replicates, [0.05, 0.95], axis=0))


def test_resamples_that_are_mostly_one_value_fail_as_exact_fits(api):
    tied = np.arange(21) < 9
    boot = api.m_location(np.where(tied, 1.5, Y[:21]), loss="tukey").bootstrap(40, method="full", rng=0)
    exact = counts_of(boot)[:, tied].sum(axis=1) > 10
    assert boot.failures == {"exact_fit": exact.sum()}
    assert_array_equal(np.isnan(boot.replicates[:, 0]), exact)


def test_a_failure_of_one_fit_leaves_the_others_alone(fit):
    boot = rb.bootstrap([with_a_rare_level(), fit], 200, rng=0)
    assert boot.n_failed
    assert_array_equal(boot.replicates[:, 4:], fit.bootstrap(200, rng=0).replicates)


@pytest.mark.parametrize("model", MODELS)
def test_a_pickled_fit_bootstraps_to_the_same_bits(model):
    fit = fit_model(rb, model, X, Y)
    size, summary = len(pickle.dumps(fit)), repr(fit.summary())
    assert len(pickle.dumps(fit)) == size
    copy = pickle.loads(pickle.dumps(fit))
    assert repr(copy.summary()) == summary
    for method in METHODS:
        assert_array_equal(*(each.bootstrap(3, method=method, rng=0).replicates for each in (fit, copy)))


@pytest.mark.parametrize("scheme", [{}, {"clusters": np.arange(N) // 2}, {"block_length": 3}])
def test_a_pickled_bootstrap_gives_the_same_intervals(api, scheme):
    boot = api.m_regression(X, Y).bootstrap(30, rng=0, **scheme)
    for original in (boot, boot.transform(lambda p: p[1] * p[2])):
        copy = pickle.loads(pickle.dumps(original))
        for kind in KINDS:
            assert_array_equal(copy.conf_int(kind=kind), original.conf_int(kind=kind))
    with pytest.raises(ValueError, match="a pickle does not keep the function"):
        copy.check()


def test_results_never_change(fit, boot):
    for result in (fit, boot, boot.transform(np.exp)):
        for each in (result, pickle.loads(pickle.dumps(result))):
            with pytest.raises(dataclasses.FrozenInstanceError):
                each.param_names = ()
            arrays = {name: getattr(each, name, None) for name in dir(each) if not name.startswith("_")}
            for name, array in arrays.items():
                if isinstance(array, np.ndarray) and array.flags.writeable:
                    assert not np.shares_memory(array, getattr(each, name)), name


def test_a_transform_cannot_change_its_source(boot):
    before = boot.replicates.copy()
    doubled = boot.transform(lambda p: np.multiply(p, 2, out=p))
    assert_array_equal(boot.replicates, before)
    assert_array_equal(doubled.replicates, 2 * before)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_resamples": 0}, ValueError, "n_resamples must be at least 1"),
        ({"n_resamples": 99.5}, TypeError, "n_resamples must be a whole number"),
        ({"n_resamples": 10**12}, ValueError, "over the limit of 10,000,000"),
        ({"method": "fast"}, ValueError, "method must be one of 'frb', 'warm', 'full', 'fixed'"),
        ({"method": "warm", "correct_scale": False}, ValueError, 'applies to the method "frb"'),
        ({"rng": -1}, ValueError, "rng must be"),
        ({"rng": "seed"}, TypeError, "rng must be"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
        ({"executor": 2}, TypeError, "executor must be"),
        ({"bayesian": "yes"}, TypeError, "bayesian must be True or False"),
        ({"kept_only": 1}, TypeError, "kept_only must be True or False"),
        ({"progress": "no"}, TypeError, "progress must be True or False"),
    ],
)
def test_bad_options(fit, options, error, message):
    with pytest.raises(error, match=message):
        fit.bootstrap(**options)


@pytest.mark.parametrize("fits", [[], Y, "fit", [None]])
def test_only_fits_can_be_bootstrapped(fits):
    with pytest.raises(TypeError, match="a fit, or a list of fits"):
        rb.bootstrap(fits)
