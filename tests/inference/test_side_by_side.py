"""Several models in one table."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import robustboot as rb


def made_up(labels, **columns):
    return rb.Table("", labels, {name.replace("_", " "): np.array(values) for name, values in columns.items()})


def test_models_of_any_family_are_matched_by_name(frame):
    fit, other = rb.mm_regression("y ~ x + z", frame), rb.t_regression("y ~ z + g", frame)
    boot, mixture = other.bootstrap(99, rng=0), rb.normal_mixture(frame.y, 1)
    table = rb.table([fit, other, boot, mixture])
    assert list(table.labels) == ["Intercept", "x", "z", "g[T.b]", "g[T.c]", "mean[0]", "variance[0]"]
    row = table.row("z")
    assert (row["(1)"], row["(2)"], row["(3)"]) == (fit.params[2], other.params[1], other.params[1])
    assert (row["(1) (s.e.)"], row["(3) (s.e.)"]) == (fit.standard_error[2], boot.standard_error[1])
    assert np.isnan(row["(4)"])
    assert set(table.facts["rows"].values()) == {72}
    assert table.facts["scale"]["(3)"] == pytest.approx(other.scale, rel=1e-4)
    assert list(table.facts["BIC"]) == ["(4)"]
    assert repr(pickle.loads(pickle.dumps(table))) == repr(table)


def test_the_layout():
    a = made_up(["x", "big", "lone"], estimate=[1.23456, 12345.6, 2.0], standard_error=[0.0456, 234.4, np.nan])
    b = made_up(["tiny", "x"], estimate=[1.2341e-11, -0.5], standard_error=[2e-12, 0.25])
    expected = """\
             a          b
x       1.2346    -0.5000
      (0.0456)   (0.2500)
big      12346
         (234)
lone         2
           n/a
tiny            1.234e-11
                  (2e-12)
"""
    assert repr(rb.table({"a": a, "b": b})) == expected + "\nStandard errors in parentheses."


def test_intervals_and_p_values_stand_beneath(frame):
    fit = rb.mm_regression("y ~ x", frame)
    table = rb.table({"MM": fit}, show="interval", level=0.8, digits=2)
    assert_array_equal(np.column_stack([table["MM (lower)"], table["MM (upper)"]]), fit.conf_int(0.8))
    assert "[{:.2f}, {:.2f}]".format(*fit.conf_int(0.8)[1]) in table.to_markdown()
    assert "80%" in table.notes[1]
    at_floor = rb.Table("", ["x"], {"estimate": [1.0], "p-value": [0.01]}, floors={"p-value": 0.01})
    assert re.search(r"\(< 0.001\)\s+\(< 0.01\)", repr(rb.table([fit, at_floor], show="p-value", hide="Intercept")))


def test_hiding_renaming_and_the_foot(frame):
    fits = {"a": rb.m_regression("y ~ x", frame), "b": rb.m_regression("y ~ x + C(k)", frame)}
    table = rb.table(fits, hide=["C(k)", "Intercept"], rename={"x": "Dose"}, facts=["rows"], title="Mine")
    assert (table.title, table.labels, table.facts) == ("Mine", ["Dose"], {"rows": {"a": 72, "b": 72}})
    assert table.notes[-1] == "Not shown: C(k) (3 rows), Intercept."
    assert re.search(r"\\midrule\n rows +& +72 & +72 \\\\\n\\bottomrule", table.to_latex())
    assert table.to_frame().attrs["facts"] == table.facts


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_each_models_warnings_are_kept(frame):
    table = rb.table({"exact": rb.mm_regression("I(2 * x) ~ x", frame), "usual": rb.mm_regression("y ~ x", frame)})
    assert np.isnan(table["exact (s.e.)"]).all()
    assert any(note.startswith("exact: No errors are given") for note in table.notes)


def test_bad_arguments_are_named(frame):
    fit = rb.m_regression("y ~ x", frame)
    for results, options, message in [
        ([], {}, "nothing to show"),
        ([fit, 3], {}, "not int"),
        ([fit.anova()], {}, 'needs the column "estimate"'),
        ({1: fit, "1": fit}, {}, "must differ"),
        ({"a": fit, "a (s.e.)": fit}, {}, "another model's column"),
        (made_up(["a", "a"], estimate=[1, 2]), {}, "two rows of one name"),
        (fit, {"show": "t"}, "show must be"),
        (fit, {"facts": ["AIC"]}, "a fact must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            rb.table(results, **options)
