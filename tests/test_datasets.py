"""The bundled data sets hold the published values, in the documented form."""

import dataclasses
import keyword
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustboot import datasets

# The shape of X, the response, and R's sum over its own copy of X and y.
PUBLISHED = {
    "stackloss": ((21, 3), "stack_loss", 3892),
    "phones": ((24, 1), "calls", 2675.8),
    "stars": ((47, 1), "log_light", 438.14),
    "hbk": ((75, 3), "Y", 1298.5),
    "education": ((50, 3), "Y", 297163),
    "tooth_growth": ((60, 1), "length", 1198.8),
    "faithful": ((272, 2), None, 20232.677),
    "galaxies": ((82, 1), None, 1707.91),
}
each_dataset = pytest.mark.parametrize("name", PUBLISHED)


def load(name):
    return getattr(datasets, name)()


def test_every_loader_is_tested():
    assert set(datasets.__all__) == {"Dataset", *PUBLISHED}


@each_dataset
def test_values_match_r(name):
    shape, target_name, total = PUBLISHED[name]
    data = load(name)
    assert (data.X.shape, data.X.dtype, data.target_name) == (shape, np.float64, target_name)
    if target_name is None:
        assert data.y is None
        assert_allclose(data.X.sum(), total, rtol=1e-13)
    else:
        assert (data.y.shape, data.y.dtype) == (shape[:1], np.float64)
        assert_allclose(data.X.sum() + data.y.sum(), total, rtol=1e-13)


@each_dataset
def test_columns_match_the_arrays_and_suit_formulas(name):
    data = load(name)
    assert_array_equal(data.X.T, [data.columns[feature] for feature in data.feature_names])
    if data.y is not None:
        assert_array_equal(data.y, data.columns[data.target_name])
    assert all(column.isidentifier() and not keyword.iskeyword(column) for column in data.columns)


@each_dataset
def test_is_credited(name):
    assert "(19" in load(name).credit


def test_education_keeps_its_labels_out_of_the_predictors():
    pandas = pytest.importorskip("pandas")
    data = datasets.education()
    frame = pandas.DataFrame(data.columns)
    assert list(frame) == ["State", "Region", "X1", "X2", "X3", "Y"]
    assert data.feature_names == ("X1", "X2", "X3")
    assert list(frame.iloc[0]) == ["ME", 1, 508, 3944, 325, 235]
    assert frame["Region"].dtype == np.int64


def test_the_rows_that_the_docstrings_name():
    assert_array_equal(np.flatnonzero(datasets.stars().X[:, 0] < 3.6), [10, 19, 29, 33])
    phones = datasets.phones()
    assert_array_equal(phones.X[phones.y > 100, 0], range(64, 70))
    assert datasets.galaxies().X[77, 0] == 26.69


def test_changing_one_array_changes_no_other():
    data = datasets.phones()
    data.X[:] = data.y[:] = 0
    assert data.columns["year"].all()
    assert data.columns["calls"].all()
    assert datasets.phones().y.all()


def test_is_frozen_and_pickles():
    data = datasets.phones()
    with pytest.raises(dataclasses.FrozenInstanceError):
        data.y = None
    assert_array_equal(pickle.loads(pickle.dumps(data)).X, data.X)


def test_repr_leaves_out_the_values():
    assert repr(datasets.phones()) == "Dataset(24 rows, feature_names=('year',), target_name='calls')"
