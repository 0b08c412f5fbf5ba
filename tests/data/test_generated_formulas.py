"""A generated formula gives formulaic's own design, and predicts any of its rows, or says why it cannot."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from analyses import REGRESSIONS, call, columns, examples, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

N = 90
ROW_WISE = [
    *("x", "z", "k", "g", "h", "log(z)", "I(x**2)", "{x + z}", "Q('x')", "np.abs(x)", "x.fillna(0)", "x.clip(-1, 1)"),
    *(
        "center(z)",
        "scale(z)",
        "poly(x, 2)",
        "bs(z, df=4)",
        "cr(z, df=3)",
        "I(z > 3)",
        "I(k % 2)",
        "np.where(z > 2, x, 0)",
    ),
    *("C(k)", "C(g, Sum)", "C(g, contr.treatment('b'))", "C(k, contr.poly)", "C(z > 3)", "g.str.upper()"),
    "g.map({'a': 1, 'b': 2, 'c': 7})",
]
NEEDING_OTHER_ROWS = [
    "x.shift(1)",
    "lag(z)",
    "z.rank()",
    "I(z / z.max())",
    "x.ffill()",
    "z.cumsum()",
    "C(z > z.mean())",
]


@st.composite
def formulas(draw):
    factors = st.sampled_from(ROW_WISE + NEEDING_OTHER_ROWS)
    pairs = st.builds("".join, st.tuples(factors, st.sampled_from([":", " * ", " / "]), st.sampled_from(["x", "h"])))
    terms = draw(st.lists(factors | pairs, min_size=1, max_size=3))
    return f"{draw(st.sampled_from(['y', 'np.arcsinh(y)']))} ~ {draw(st.sampled_from(['', '0 + ']))}{' + '.join(terms)}"


@st.composite
def frames(draw):
    frame = pd.DataFrame(columns(draw(seeds), N))
    for name, row in draw(st.lists(st.tuples(st.sampled_from("yxg"), st.integers(0, N - 1)), max_size=5)):
        frame.loc[row, name] = np.nan
    return frame.set_axis(np.arange(N)[::-1] * 2) if draw(st.booleans()) else frame


@pytest.mark.filterwarnings("ignore::robustboot.ConvergenceWarning")
@pytest.mark.parametrize("name", REGRESSIONS)
@examples(20)
@given(formula=formulas(), frame=frames())
def test_the_design_is_formulaics_own(name, formula, frame):
    fit = call(name, formula, frame)
    dropped = set()
    y, X = formulaic.materializers.PandasMaterializer(frame).get_model_matrix(formula, dropped, output="numpy")
    assert fit.param_names == X.model_spec.column_names
    assert fit.row_labels.equals(frame.index.delete(sorted(dropped)))
    assert_allclose(fit._fitted.data(), np.column_stack([X, y]).astype(float), atol=1e-9)
    assert len(fit.aliased) == X.shape[1] - np.linalg.matrix_rank(np.asarray(X, float), 1e-9)


@pytest.mark.filterwarnings("ignore::robustboot.ConvergenceWarning")
@pytest.mark.parametrize("name", REGRESSIONS)
@examples(20)
@given(formula=formulas(), frame=frames(), rows=st.lists(st.integers(0, 10**6), min_size=1, max_size=12))
def test_any_of_the_rows_predict_their_fitted_values(name, formula, frame, rows):
    fit = call(name, formula, frame)
    rows = np.array(rows) % len(fit.fitted)
    new = frame.loc[fit.row_labels[rows]]
    if any(term in formula for term in NEEDING_OTHER_ROWS):
        try:
            fit.predict(new)
        except ValueError as error:
            assert "depends on the whole column" in str(error)
            return
    assert_allclose(fit.predict(new), fit.fitted[rows], atol=1e-8)
    whole = fit.predict(interval="confidence")[frame.index.get_indexer(new.index)]
    assert_allclose(fit.predict(new, interval="confidence"), whole, atol=1e-6)
