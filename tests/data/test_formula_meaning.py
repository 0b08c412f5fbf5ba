"""A formula means what it means to formulaic, in the fit and in new rows, or is refused with the reason."""

import logging

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustboot as rb


@pytest.fixture
def data():
    rng, n = np.random.default_rng(0), 200
    x, dose = rng.uniform(1, 100, n), rng.choice(["lo", "mid", "hi"], n)
    frame = pd.DataFrame({"x": x, "dose": dose, "k": rng.integers(1, 9, n), "y": x / 20 + rng.normal(size=n)})
    return frame.assign(gappy=frame.x.where(np.arange(n) % 4 != 1), t=pd.date_range("2020-01-01", periods=n))


def least_squares(formula, data, **options):
    return rb.m_regression(formula, data, loss="squared", **options)


def assert_formulaics_own(fit, matrices):
    y, X = matrices
    assert fit.param_names == tuple(X.columns)
    assert fit.n_rows == len(X)
    assert_allclose(fit.params, np.linalg.lstsq(X.to_numpy(float), y.to_numpy(float), rcond=None)[0][:, 0], rtol=1e-7)


def standardised(values):
    return (values - values.mean()) / values.std()


@pytest.mark.parametrize(
    "term",
    [
        "I(x / x.max())",
        "I(k - k.min())",
        "x.rank()",
        "x.cumsum()",
        "x.shift(1)",
        "lag(x)",
        "np.sort(x)",
        "x.clip(upper=x.quantile(0.99))",
        "x.clip(lower=x.nsmallest(2).max())",
        "gappy.ffill()",
        "gappy.fillna(gappy.mean())",
        "dose.map(dose.value_counts())",
        "I(dose.astype('category').cat.codes)",
        "I(x.groupby(dose).transform('mean'))",
        "I((t - t.min()).dt.days)",
        "I(np.arange(len(x)))",
        "standardised(x)",
        "I(center(x) * center(x))",  # formulaic remembers only one of the two
    ],
)
def test_a_term_that_depends_on_other_rows_cannot_predict(data, term):
    fit = least_squares(f"y ~ {term}", data)
    with pytest.raises(ValueError, match="whole column"):
        fit.predict(data.iloc[[7, 5, 9]])
    assert_allclose(fit.predict(data), fit.predict())


def test_a_gap_that_only_new_rows_have_is_not_filled_from_them(data):
    fit = least_squares("y ~ x.fillna(x.mean())", data)
    assert_allclose(fit.predict(data[:3]), fit.fitted[:3])
    with pytest.raises(ValueError, match="whole column"):
        fit.predict({"x": [1, np.nan, 3]})


@pytest.mark.parametrize(
    "right",
    [
        "x.shift(1)",
        "lag(x, 2) + dose",
        "I(x.rolling(3).mean())",
        "gappy.fillna(0) + gappy.isna()",
        "center(x) + poly(k, 2)",
        "dose.map({'lo': 1, 'mid': 2, 'hi': 5})",
        "I(dose + '!')",
        "I(t.dt.day_of_year)",
        "C(k.astype(str).str[-1])",
        "I(k & 1)",
        "I(gappy.fillna(0) > 50)",
        "I((gappy > 50) * gappy)",
        "bs(x, df=4, include_intercept=True)",
        "hashed(k, levels=2):x",
    ],
)
def test_the_design_is_formulaics_own_where_the_response_has_gaps(data, right):
    data.loc[::7, "y"] = np.nan
    if "hashed" in right:
        data = data.dropna()  # formulaic's own encoder cannot drop rows
    assert_formulaics_own(least_squares(f"y ~ {right}", data), formulaic.model_matrix(f"y ~ {right}", data))


def test_a_formula_sees_the_index(data):
    panel, formula = data.set_index(["dose", "t"]), "y ~ I(x.groupby(level=0).shift(1))"
    assert_formulaics_own(least_squares(formula, panel), formulaic.model_matrix(formula, panel))
    with pytest.raises(ValueError, match="another order"):
        least_squares("y ~ x.sort_values()", data)
    with pytest.raises(ValueError, match="another order"):
        least_squares("y ~ x.sort_index()", data[::-1])


def test_the_callers_functions_come_before_formulaics(data):
    def scale(values):
        return values / 10

    log = np.log2  # noqa: F841
    fit = rb.m_regression("y ~ scale(x) + log(k)", data, loss="squared")
    assert_formulaics_own(fit, formulaic.model_matrix("y ~ scale(x) + log(k)", data))
    assert_allclose(fit.params, least_squares(np.column_stack([data.x / 10, np.log2(data.k)]), data.y).params)


def test_a_name_that_cannot_be_called_hides_no_function(data):
    log = logging.getLogger(__name__)  # noqa: F841
    assert_allclose(rb.m_regression("y ~ log(x)", data).params, rb.m_regression(np.log(data.x), data.y).params)


@pytest.mark.parametrize("term", ["I(gappy > 50)", "C(np.log(gappy) > 3)", "np.where(gappy > 50, 1, 0)"])
def test_a_missing_value_is_never_compared_in_silence(data, term):
    with pytest.raises(ValueError, match="compares a missing value in row 1"):
        least_squares(f"y ~ {term}", data)
    fit = least_squares(f"y ~ {term}", data, missing="drop")
    assert_allclose(fit.params, least_squares(f"y ~ {term}", data.dropna()).params)
    assert np.isnan(fit.predict(data[:3])).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "term", ["center(v)", "scale(v)", "bs(v, df=3, degree=0)", "cr(v, df=3, constraints='center')"]
)
def test_a_gap_spoils_only_its_own_row_of_a_transform(data, term):
    fit = least_squares(f"y ~ {term}", data.assign(v=data.gappy))
    assert_formulaics_own(fit, formulaic.model_matrix(f"y ~ {term}", data.assign(v=data.gappy).dropna()))
    assert np.isnan(fit.predict({"v": [np.nan, 50]})).tolist() == [True, False]
    assert np.isnan(fit.predict({"v": [None]})).all()


def test_exp10_is_a_power_of_ten(data):
    assert_allclose(least_squares("y ~ exp10(k)", data).params, least_squares(10.0**data.k, data.y).params)


def test_a_step_function_has_no_value_out_of_its_range(data):
    fit = least_squares("y ~ bs(x, df=3, degree=0, extrapolation='na')", data)
    assert np.isnan(fit.predict({"x": [-5, 50, 500]})).tolist() == [True, False, True]


def test_arithmetic_on_integers_neither_wraps_nor_rounds(data):
    data = data.assign(small=data.k.astype(np.uint8), serial=data.k + 10**18)
    for term, column in {
        "I(small - 5)": data.k - 5,
        "I(small * 200)": data.k * 200,
        "I(serial % 10)": data.k,
        "I(serial - 10**18)": data.k,
        "I(k**25)": data.k.astype(float) ** 25,
    }.items():
        assert_allclose(least_squares(f"y ~ {term}", data).params, least_squares(column, data.y).params)


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("log(Sepal.Width)", "`Sepal.Width`", "log(`Sepal.Width`)"),
        ("C(`class`)", "Q('class')", "C(Q('class'))"),
        ("I(x^2)", "x**2", "I(x**2)"),
        ("I(k^2)", "x**2", "I(k**2)"),
        ("factor(k)", "C(g)", "C(k)"),
        ("sqrt(x)", "np.sqrt(x)", "np.sqrt(x)"),
        ("relevel(dose, 'lo')", "contr.treatment", "C(dose, contr.treatment('lo'))"),
        ("ns(x, 4)", "constraints='center'", "cr(x, df=4, constraints='center')"),
    ],
)
def test_the_message_gives_the_spelling_that_works(data, wrong, advice, right):
    data = data.assign(**{"Sepal.Width": data.x, "class": data.k})
    with pytest.raises(ValueError, match="Here") as caught:
        least_squares(f"y ~ {wrong}", data)
    assert advice in str(caught.value)
    assert np.isfinite(least_squares(f"y ~ {right}", data).params).all()
