"""Text that names parameters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustboot._inference.contrasts.reading import read_function, read_restrictions
from robustboot._inference.intervals import read_null

NAMES = (
    "a", "b", "a-b", "a:b", "C(g)[T.b-1]", "C(g)[T.b]", "C(g)[T.x, y = 2]", "np.log(a)", "I(a ** 2)", "mean[0, x]",
    "net income", "2020", "2nd", "exp", "I(`a b` + 1)", "-z", "(Intercept)", "größe",
)  # fmt: skip
VALUES = np.random.default_rng(0).uniform(1, 2, len(NAMES))
V = dict(zip(NAMES, VALUES, strict=True))


def value(text):
    return read_function(text, NAMES)[0](VALUES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - b", V["a"] - V["b"]),
        ("a-b", V["a-b"]),
        ("`a`-`b`", V["a"] - V["b"]),
        ("C(g)[T.b-1]-C(g)[T.b]-1", V["C(g)[T.b-1]"] - V["C(g)[T.b]"] - 1),
        ("np.log(a) + np.log(`a`) + log(b)", V["np.log(a)"] + np.log(V["a"] * V["b"])),
        ("I(a**2) + mean[0,x]", V["I(a ** 2)"] + V["mean[0, x]"]),
        ("2020 * `2020` + 2nd", 2020 * V["2020"] + V["2nd"]),
        ("exp(exp)", np.exp(V["exp"])),
        ("-a ** 2 + 2 ^ -b", -(V["a"] ** 2) + 2 ** -V["b"]),
        ("a ** b ** 2", V["a"] ** V["b"] ** 2),
        ("a / b / 2 - (a - b) * 1e-1", V["a"] / V["b"] / 2 - (V["a"] - V["b"]) / 10),
        ("(a + b) / sqrt(4)", (V["a"] + V["b"]) / 2),
    ],
)
def test_arithmetic(text, expected):
    assert_allclose(value(text), [expected])


def test_any_two_names_combine():
    for first in set(NAMES) - {"2020"}:
        for second in NAMES:
            quoted = f"`{second}`" if second == "2020" else second
            expected = [V[first] - 2 * V[second], V[first]]
            assert_allclose(value(f"{first} - 2*{quoted}, ({first})"), expected)


def test_a_long_sum_needs_no_recursion():
    assert_allclose(value(" + ".join(["a"] * 3000)), 3000 * V["a"])


@pytest.mark.parametrize(
    ("text", "matrix", "null"),
    [
        ("a = b, c = 1", [[1, -1, 0], [0, 0, 1]], [0, 1]),
        ("a = b = c", [[1, -1, 0], [0, 1, -1]], [0, 0]),
        ("a == b == 2", [[1, 0, 0], [0, 1, 0]], [2, 2]),
        ("-1 = 2 * (a - c / 4)", [[2, 0, -0.5]], [-1]),
        (["a = b + 3", "c"], [[1, -1, 0], [0, 0, 1]], [3, 0]),
        ({"c": 1, "a": -1}, [[-1, 0, 1]], [0]),
        (pd.Series({"c": 1, "a": -1}), [[-1, 0, 1]], [0]),
        (pd.DataFrame({"c": [1, 0], "b": [2, 3]}), [[0, 2, 1], [0, 3, 0]], [0, 0]),
    ],
)
def test_restrictions(text, matrix, null):
    func, nulls, _ = read_restrictions("it", text, ("a", "b", "c"), None)
    assert_array_equal(func.matrix, matrix)
    assert_array_equal(nulls - func.offsets, null)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + net incme", "'net incme' is not a parameter; did you mean 'net income'"),
        ("C(g)[T.c-1] - a", r"'C\(g\)\[T.c-1\]' is not a parameter; did you mean 'C\(g\)\[T.b-1\]'"),
        ("a +", "expected a parameter or a number at its end"),
        ("(a", "expected an operator or"),
        ("2 a", "expected an operator at 'a'"),
        ("a > 1", "two-sided"),
        ("gamma(a)", "The functions are"),
        ("__import__('os').getcwd()", "is not a parameter"),
        ("a.real", "'a.real' is not a parameter"),
        ("2020 - 1", "backticks"),
        ("a / 0", "divides by zero"),
        ("a = b", "no equals sign"),
        ("(" * 200 + "a" + ")" * 200, "nested"),
        ("a+" * 10**5, "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        value(text)


def test_random_text_gives_a_function_or_a_value_error():
    rng, pieces = np.random.default_rng(0), [*NAMES, *"+-*/^(),=` 0.e[]", "log(", "**", "1e999"]
    n_read = 0
    for _ in range(1500):
        try:
            func, labels = read_function("".join(rng.choice(pieces, rng.integers(1, 6))), NAMES)
        except ValueError:
            continue
        assert func(VALUES).shape == (len(labels),)
        n_read += 1
    assert n_read > 100


def test_a_name_that_only_one_fit_has_needs_no_number():
    names = ("x [0]", "x [1]", "m [1]")
    assert read_function("x[0] * m", names)[0](np.array([2.0, 3, 5])) == 10
    with pytest.raises(ValueError, match=r"'x' could be 'x \[0\]' or 'x \[1\]'"):
        read_function("x * m", names)


def test_null_values_by_name():
    names = ("Intercept", "x", "z")
    assert_array_equal(read_null({"z": 2}, names), [0, 0, 2])
    assert_array_equal(read_null(pd.Series({"const": 1, "x": 2, "z": 3}), names), [1, 2, 3])
    for mistaken in ({"zz": 2}, pd.Series({"z": 1, "x": 2, "zz": 3})):
        with pytest.raises(ValueError, match="'zz' is not a parameter; did you mean 'z'"):
            read_null(mistaken, names)
