import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_fits import FITS, answers, assert_same_answers, edited, members, new_rows, table
from support import DATA, contaminated

import robustboot as rb

FRESH = """
import pathlib, pickle, sys
import robustboot as rb
from saved_fits import answers, new_rows
folder = pathlib.Path(sys.argv[1])
found = {path.stem: answers(rb.load(path), new_rows()) for path in folder.glob("*.rbfit")}
(folder / "found").write_bytes(pickle.dumps(found))
"""


@cache
def fitted(name):
    return FITS[name](table())


def reloaded(fit, folder, **options):
    fit.save(folder / "fit.rbfit", **options)
    return rb.load(folder / "fit.rbfit")


def test_every_kind_of_fit_answers_the_same_in_a_fresh_process(tmp_path):
    for name in FITS:
        fitted(name).save(tmp_path / f"{name}.rbfit")
    paths = os.pathsep.join([str(DATA.parent), *sys.path])
    subprocess.run([sys.executable, "-c", FRESH, tmp_path], check=True, env=os.environ | {"PYTHONPATH": paths})
    found = pickle.loads((tmp_path / "found").read_bytes())
    for name in FITS:
        assert_same_answers(found[name], answers(fitted(name), new_rows()), 1e-12)


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_has_the_same_class_and_summary_and_saves_the_same_again(name, tmp_path):
    fit = fitted(name)
    loaded = pickle.loads(pickle.dumps(reloaded(fit, tmp_path)))
    assert type(loaded) is type(fit)
    assert (repr(loaded), repr(loaded.summary())) == (repr(fit), repr(fit.summary()))
    assert not loaded.params.flags.writeable
    loaded.save(tmp_path / "again")
    first, again = members(tmp_path / "fit.rbfit"), members(tmp_path / "again")
    assert (json.loads(again["fit.json"]), again["arrays.bin"]) == (json.loads(first["fit.json"]), first["arrays.bin"])


OF_ROWS = {
    "residuals": lambda fit: fit.residuals,
    "weights": lambda fit: fit.weights,
    "fitted": lambda fit: fit.fitted,
    "spread": lambda fit: fit.spread,
    "row_labels": lambda fit: fit.row_labels,
    "own rows": lambda fit: fit.predict(interval="prediction"),
    "diagnostics": lambda fit: fit.diagnostics()["leverage"],
    "deviance": lambda fit: fit.anova(kind="deviance")["statistic"],
    "bootstrap": lambda fit: fit.bootstrap(40, rng=0).conf_int(),
    "clustered bootstrap": lambda fit: fit.bootstrap(40, rng=0, clusters=fit.row_labels // 3).conf_int(),
    "refits": lambda fit: fit.bootstrap(2, rng=0, method="warm").replicates,
}


@pytest.mark.parametrize("name", ["mm", "tau_spread_formula", "m_weights"])
def test_what_needs_the_rows_names_the_option_and_works_with_it(name, tmp_path):
    fit = fitted(name)
    without, with_rows = reloaded(fit, tmp_path), reloaded(fit, tmp_path, keep_rows=True)
    assert_array_equal(with_rows.params, fit.params)
    for what, get in OF_ROWS.items():
        if what == "deviance" and name == "tau_spread_formula":
            continue
        with pytest.raises(ValueError, match="keep_rows=True"):
            get(without)
        assert_allclose(get(with_rows), get(fit), 1e-5, 1e-8, err_msg=what)


@pytest.mark.parametrize("name", ["t_location", "t_scatter", "t_mixture", "clustered", "clustered_mixture"])
def test_other_families_keep_their_rows_too(name, tmp_path):
    fit = fitted(name)
    without, with_rows = reloaded(fit, tmp_path), reloaded(fit, tmp_path, keep_rows=True)
    for get in (OF_ROWS["weights"], OF_ROWS["refits"]):
        with pytest.raises(ValueError, match="keep_rows=True"):
            get(without)
        assert_allclose(get(with_rows), get(fit), 1e-6)


def test_a_fit_with_its_rows_goes_to_an_executor(tmp_path):
    class Pickling(ThreadPoolExecutor):
        def submit(self, task):
            return super().submit(pickle.loads(pickle.dumps(task)))

    loaded = reloaded(fitted("tau_spread_formula"), tmp_path, keep_rows=True)
    with Pickling(1) as executor:
        remote = loaded.bootstrap(40, rng=0, executor=executor)
    assert_array_equal(remote.replicates, loaded.bootstrap(40, rng=0).replicates)


def test_of_two_equal_minima_the_saved_one_is_found_again(tmp_path):
    """The fit follows either row of the last level, and has no error by which to tell them apart."""
    X, y = contaminated(30, 2, share=0)
    X, y[-2:] = np.column_stack([X, np.arange(30) >= 28]), (-50, 50)
    fits = [rb.mm_regression(X, y, rng=seed) for seed in range(12)]
    fit = next(fit for fit in fits if fit.params[2] * fits[0].params[2] < 0)
    fit.save(tmp_path / "fit", keep_rows=True)
    with edited(tmp_path / "fit") as document:
        document["estimator"]["seed"] = fits[0]._fitted.seed
    assert_allclose(rb.load(tmp_path / "fit").residuals, fit.residuals, atol=1e-6)


def test_rows_that_lead_to_another_estimate_are_not_passed_off_as_its_own(tmp_path):
    fit = reloaded(fitted("ks2014"), tmp_path, keep_rows=True)
    with edited(tmp_path / "fit.rbfit") as document:
        document["estimator"]["options"]["efficiency"] = 0.7
    changed = rb.load(tmp_path / "fit.rbfit")
    assert_array_equal(changed.predict(new_rows()), fit.predict(new_rows()))
    with pytest.raises(ValueError, match="another estimate than the saved one"):
        _ = changed.residuals


def test_a_users_model_keeps_only_its_numbers(tmp_path):
    fit = fitted("equations")
    loaded = reloaded(fit, tmp_path)
    assert loaded.blocks == fit.blocks
    with pytest.raises(ValueError, match="call fit_equations again"):
        loaded.bootstrap(10)
    with pytest.raises(ValueError, match="cannot hold the model's code"):
        fit.save(tmp_path / "rows", keep_rows=True)


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n in (3000, 30_000):
        rb.mm_regression(*contaminated(n, 4)).save(tmp_path / "fit")
        sizes.append(sum(map(len, members(tmp_path / "fit").values())))
    assert sizes[1] < 1.05 * sizes[0] < 30_000


def test_a_reference_fit_is_saved_too(tmp_path):
    X, y = contaminated(30, 2)
    fit = rb.reference.m_regression(X, y)
    loaded = reloaded(fit, tmp_path, keep_rows=True)
    assert_allclose(loaded.predict(X, interval="prediction"), fit.predict(X, interval="prediction"), 1e-12)
    assert_allclose(loaded.residuals, fit.residuals, atol=1e-8)


def test_arrays_need_neither_pandas_nor_formulaic(tmp_path):
    script = (
        "import sys; sys.modules.update(pandas=None, formulaic=None); import robustboot as rb;"
        "rb.m_regression(range(9), [1, 3, 2, 5, 4, 7, 5, 9, 8]).save(sys.argv[1], keep_rows=True);"
        "print(rb.load(sys.argv[1]).predict([1]).shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "fit"], text=True).strip() == "(1,)"


def test_many_rows_get_about_the_same_joint_tests(tmp_path):
    fit = fitted("mm_large")
    matrix = np.array([[0, 1, 0], [0, 0, 1.0]])
    assert_allclose(reloaded(fit, tmp_path).test(matrix), fit.test(matrix), 0.01)
