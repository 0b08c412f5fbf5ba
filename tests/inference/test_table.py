"""A table in the terminal, in a data frame and in a paper."""

import numpy as np
import pytest

import robustboot as rb


@pytest.mark.parametrize(
    ("n_resamples", "bound"), [(9999, "0.0001"), (999, "0.001"), (599, "0.0017"), (300, "0.0034"), (19, "0.05")]
)
def test_a_value_at_its_floor_prints_as_a_bound(n_resamples, bound):
    floor = 1 / (n_resamples + 1)
    values = np.array([floor, float(f"{floor:.2g}"), 2 * floor, np.nan])
    table = rb.Table("", list("abcd"), {"p-value": values, "other": values}, floors={"p-value": floor})
    assert [f"< {bound} " in line for line in repr(table).splitlines()[-4:]] == [True, True, False, False]
    assert repr(table).count("<") == table._repr_html_().count(f"&lt; {bound}") == 2
    assert table["p-value"][0] == floor
