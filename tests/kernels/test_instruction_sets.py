"""Each set of vector kernels that this processor runs gives the reference's results."""

import os
import pickle
import subprocess
import sys

import engine_cases
import pytest

from robustboot._kernels import isa


def run_with(name, *arguments):
    environment = os.environ | {"ROBUSTBOOT_ISA": name}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


# The tests in solve/ cover the set that this process chose.
@pytest.mark.parametrize("name", [name for name in isa.available if name != isa.chosen])
def test_other_sets_agree_with_the_reference(name, tmp_path):
    run = run_with(name, "-W", "error", engine_cases.__file__, tmp_path / "results")
    assert run.returncode == 0, run.stderr
    used, results = pickle.loads((tmp_path / "results").read_bytes())
    assert used == name
    for case in engine_cases.CASES:
        engine_cases.assert_agrees_with_reference(results[case], case)


def test_an_unknown_set_is_refused():
    run = run_with("abacus", "-c", "import robustboot")
    assert f"ROBUSTBOOT_ISA is 'abacus', but this processor runs only {', '.join(isa.available)}" in run.stderr
