"""`validate` says yes when the engines agree, and no when they do not."""

import numpy as np
import pytest
from support import METHODS, contaminated

import robustboot as rb
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.fit import fitted_model

X, Y = contaminated(40, 2)


@pytest.mark.parametrize(
    ("estimator", "data", "options"),
    [
        (rb.mm_regression, (X, Y), {"n_candidates": 10}),
        (rb.reference.m_regression, (X, Y), {"rng": 5}),
        (rb.t_location, (Y,), {}),
        (rb.normal_mixture, (rb.datasets.faithful().X, 2), {"n_starts": 2}),
    ],
)
def test_the_engines_agree(estimator, data, options):
    check = rb.validate(estimator, *data, n_resamples=3, methods=METHODS, **options)
    assert check.trusted
    assert len(check.labels) == 2 + len(METHODS)


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_an_exact_fit_is_compared_without_inference():
    check = rb.validate(rb.m_location, np.zeros(9))
    assert check.trusted
    assert check.labels == ["estimate", "refusal of inference"]


def tampered(change):
    """A location whose reference twin sees other data."""

    @entry_point()
    def location(x):
        return rb.m_location(x) if ENGINE.compiled else rb.reference.m_location(change(x))

    return location


def test_a_shifted_estimate_is_measured_in_standard_errors():
    shift = 0.01 * rb.m_location(Y).standard_error[0]
    shifted = tampered(lambda x: x + shift)
    check = rb.validate(shifted, Y, n_resamples=3)
    assert not check.trusted
    assert check["largest difference"][0] == pytest.approx(0.01, rel=1e-3)
    assert rb.validate(shifted, Y, n_resamples=3, tolerance=0.02).trusted


def test_other_resamples_are_noticed():
    check = rb.validate(tampered(lambda x: x[::-1]), Y, n_resamples=3, methods="frb")
    assert check["agrees"].tolist() == [True, True, False]


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_a_refusal_by_one_engine_is_noticed():
    assert rb.validate(tampered(lambda x: 0 * x), Y)["largest difference"][-1] == np.inf


@pytest.mark.parametrize(("lower", "starts"), [("compiled", (64, 1)), ("reference", (1, 64))])
def test_different_local_minima_are_compared_by_their_objectives(lower, starts):
    x = rb.datasets.galaxies().X
    fits = [rb.normal_mixture(x, 4, n_starts=n) for n in starts]
    assert abs(fits[0].log_likelihood - fits[1].log_likelihood) > 1

    @entry_point()
    def search():
        return fits[not ENGINE.compiled]

    check = rb.validate(search)
    assert not check.trusted
    assert check.labels == ["estimate"]
    assert f"different local minima: the {lower} engine's negative log likelihood is lower" in check.notes[1]
    assert [float(fact) for fact in check.facts.values()] == pytest.approx([-fit.log_likelihood for fit in fits])


def test_a_regressions_objectives():
    fit = rb.mm_regression(X, Y)
    loss = fit.loss.rho(fit.residuals / fit.scale).mean()
    assert fitted_model(fit).objectives() == pytest.approx({"scale": rb.s_regression(X, Y).scale, "mean loss": loss})
    fit = rb.t_regression(X, Y)
    assert fitted_model(fit).objectives() == {"negative log likelihood": -fit.log_likelihood}
    assert fitted_model(rb.m_regression(X, Y)).objectives() == {}


def test_bad_requests():
    with pytest.raises(TypeError, match="estimator must be one of"):
        rb.validate(np.median, Y)
    with pytest.raises(TypeError, match="integer rng"):
        rb.validate(rb.m_location, Y, rng=np.random.default_rng(0))
