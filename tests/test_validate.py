"""`validate` says yes when the engines agree, and no when they do not."""

import numpy as np
import pytest
from support import METHODS, contaminated

import robustboot as rb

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


def test_a_shifted_estimate_is_measured_in_standard_errors(monkeypatch):
    shift, honest = 0.01 * rb.m_location(Y).standard_error[0], rb.reference.m_location
    monkeypatch.setattr(rb.reference, "m_location", lambda x: honest(x + shift))
    check = rb.validate(rb.m_location, Y, n_resamples=3)
    assert not check.trusted
    assert check["largest difference"][0] == pytest.approx(0.01, rel=1e-3)
    assert rb.validate(rb.m_location, Y, n_resamples=3, tolerance=0.02).trusted


def test_other_resamples_are_noticed(monkeypatch):
    honest = rb.reference.m_location
    monkeypatch.setattr(rb.reference, "m_location", lambda x: honest(x[::-1]))
    assert rb.validate(rb.m_location, Y, n_resamples=3, methods="frb")["agrees"].tolist() == [True, True, False]


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_a_refusal_by_one_engine_is_noticed(monkeypatch):
    honest = rb.reference.m_location
    monkeypatch.setattr(rb.reference, "m_location", lambda x: honest(0 * x))
    assert rb.validate(rb.m_location, Y)["largest difference"][-1] == np.inf


def test_bad_requests():
    with pytest.raises(ValueError, match="estimator must be one of"):
        rb.validate(np.median, Y)
    with pytest.raises(TypeError, match="integer rng"):
        rb.validate(rb.m_location, Y, rng=np.random.default_rng(0))
