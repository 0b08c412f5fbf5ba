"""Files that earlier releases wrote. These samples and their answers must never be changed to make a test pass."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from saved_fits import answers, assert_same_answers
from support import DATA

import robustboot as rb
from robustboot._storage.archive import FORMAT

SAMPLES = sorted(DATA.glob("format_*/*.rbfit"))


def test_every_format_has_samples():
    assert {path.parent.name for path in SAMPLES} == {f"format_{j + 1}" for j in range(FORMAT)}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_sample_answers_as_it_did_when_it_was_saved(path):
    stored, fit = json.loads(path.with_suffix(".json").read_text()), rb.load(path)
    expected = stored["answers"]
    if "weights" in expected:
        assert_allclose(fit.weights, expected.pop("weights"), atol=1e-6)
    assert_same_answers(answers(fit, pd.DataFrame(stored["new"])), expected, 1e-9)
