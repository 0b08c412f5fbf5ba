"""How fits and bootstraps show themselves in a notebook."""

import numpy as np
import pytest
from user_models import StudentLocation

import robustboot as rb


class Rough(StudentLocation):
    smooth = False


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning", "ignore::robustboot.ConvergenceWarning")
def test_a_result_shows_its_summary_even_if_it_has_no_errors(frame):
    fit, rough = rb.mm_regression("y ~ x", frame), rb.fit_equations(Rough(), frame.x.to_numpy())
    for result, words in [
        (fit, "standard error"),
        (fit.bootstrap(20, rng=0), "MC error"),
        (rough.bootstrap(1, rng=0), "percentile"),
        (rough, "not smooth"),
        (rb.mm_regression("I(2 * x) ~ x", frame), "exactly on the fit"),
        (rb.normal_mixture(np.r_[frame.x, 1e6], 2), "collapsed"),
    ]:
        assert result._repr_html_() == result.summary().to_html()
        assert words in result._repr_html_()


def test_a_large_result_computes_no_errors_unasked(monkeypatch):
    rng = np.random.default_rng(0)
    long, wide = rb.m_location(rng.normal(size=200_001)), rb.m_regression(rng.normal(size=(200, 60)), np.arange(200))
    boot = wide.bootstrap(5, rng=0)
    monkeypatch.setattr(rb.Fit, "summary", None)
    monkeypatch.setattr(rb.Bootstrap, "summary", None)
    for result, estimate in [(long, long.params), (wide, wide.params), (boot, wide.params)]:
        assert all(text in result._repr_html_() for text in ("estimates alone", f"{estimate[-1]:.5g}"))
