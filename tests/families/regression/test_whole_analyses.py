"""From a data frame to a table and a figure."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import robustboot as rb
from robustboot import plots


@pytest.mark.parametrize("library", [pd, pl])
def test_education_agrees_with_lmrob(r_values, library):
    r = r_values["education"]
    columns = {name: values.tolist() for name, values in rb.datasets.education().columns.items()}
    for cell in r["blanked"]:
        columns[cell["column"]][cell["row"]] = None
    data = library.DataFrame(columns)
    fit = rb.mm_regression("Y ~ C(Region) + X1 + X2 + X3", data)

    summary = fit.summary(covariance="sandwich")
    assert "47 (3 dropped as incomplete)" in str(summary)
    assert_allclose(summary["estimate"], r["coefficients"], rtol=1e-5)
    assert_allclose(summary["standard error"], r["standard_errors"], rtol=1e-5)
    assert_allclose([fit.r_squared, fit.adjusted_r_squared], [r["r_squared"], r["adjusted_r_squared"]], rtol=1e-4)

    smaller = rb.mm_regression("Y ~ X1 + X2 + X3", data)
    for kind in ("wald", "deviance"):
        for hypothesis, key in ((smaller, "drop_region"), ("C(Region)", "drop_region"), ("X1", "drop_x1")):
            outcome = fit.test(hypothesis, kind=kind, covariance="sandwich")
            assert outcome._asdict() == pytest.approx(r[key][kind], rel=1e-4)

    for interval in ("confidence", "prediction"):
        predicted = fit.predict(library.DataFrame(r["new_rows"]), interval=interval, covariance="sandwich")
        assert_allclose(predicted, np.column_stack([r["predictions"], r[f"{interval}_intervals"]]), rtol=1e-5)

    rows = fit.diagnostics().to_frame()
    assert rows.index[rows.verdict == "dropped"].tolist() == [4, 17, 32]
    assert_allclose(rows.weight.dropna(), r["robustness_weights"], atol=1e-5)
    assert rows.verdict[49] == "bad leverage"
    assert plots.outlier_map(fit, ax=Figure().subplots()).texts[0].get_text() == "49"


def test_a_mediation_analysis_takes_five_lines():
    x, e, f = np.random.default_rng(0).normal(size=(3, 300))
    data = pd.DataFrame({"x": x, "m": 0.5 * x + e, "y": 0.2 * x + 0.8 * (0.5 * x + e) + f})
    data.loc[:14, ["m", "y"]] += [-8, 15]

    first = rb.mm_regression("m ~ x", data)
    second = rb.mm_regression("y ~ m + x", data)
    boot = rb.bootstrap([first, second], 999, rng=0)
    indirect = boot.transform(lambda params: params[1] * params[3], "indirect")
    table = indirect.summary()

    assert 0.2 < table["lower"][0] < 0.4 < table["upper"][0] < 0.65
    sobel = np.hypot(first.params[1] * second.standard_error[1], second.params[1] * first.standard_error[1])
    assert table["standard error"][0] == pytest.approx(sobel, rel=0.15)
