"""The example that the README runs."""

import re
import runpy

import pytest


def test_the_example_sets_least_squares_beside_mm(capsys, r_values):
    runpy.run_module("robustboot.example", run_name="__main__")
    printed = capsys.readouterr()
    figures = re.findall(r"(\S+) million more a year \(95% interval (\S+) to (\S+)\)", printed.out)
    squares, robust = ([float(figure) for figure in line] for line in figures)
    assert squares[0] == 5.04  # Rousseeuw and Leroy (1987), who count in tens of millions
    assert robust[0] == pytest.approx(r_values["lmrob"]["phones"]["coefficients"][1], abs=0.005)
    assert robust[1] < robust[0] < robust[2] < squares[0]
    assert "1964, 1965, 1966, 1967, 1968, 1969" in printed.out
    assert not printed.err
