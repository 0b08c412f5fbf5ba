import copyreg
import io
import pickle
import tomllib
from pathlib import Path

import pytest
from support import contaminated

import robustboot as rb
from robustboot import _results


def test_the_stamp_is_the_projects_version():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["version"] == _results.VERSION


def test_another_version_is_refused_before_any_class_is_looked_up(monkeypatch):
    fit = rb.mm_regression(*contaminated(30, 2))
    with monkeypatch.context() as patch:
        patch.setattr(_results, "VERSION", "0.0.9")
        pickles = [pickle.dumps(own) for own in (fit, fit.summary(), fit.bootstrap(9), fit._fitted.solution)]
    for pickled in pickles:
        with pytest.raises(pickle.UnpicklingError, match=r"another robustboot \(0\.0\.9\).*fit\.save"):
            pickle.loads(pickled.replace(b"RegressionFit", b"LongSinceGone"))


def test_a_pickle_without_a_stamp_is_refused():
    class Unstamped(pickle.Pickler):
        def reducer_override(self, own):
            if isinstance(own, rb.Table):
                return copyreg.__newobj__, (rb.Table,), own.__getstate__()
            return NotImplemented

    Unstamped(buffer := io.BytesIO()).dump(rb.m_location([1, 2, 4, 8, 9]).summary())
    with pytest.raises(pickle.UnpicklingError, match="an earlier version"):
        pickle.loads(buffer.getvalue())


@pytest.mark.parametrize("estimator", [rb.mm_regression, lambda X, _: rb.normal_mixture(X, 2)])
def test_a_pickle_holds_no_address(estimator):
    """A struct's pointers would differ between two copies."""
    solution = estimator(*contaminated(40, 3))._fitted.solution
    pickled = pickle.dumps(solution)
    assert pickle.dumps(pickle.loads(pickled)) == pickled
