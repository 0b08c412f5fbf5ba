"""The text of one cell of a table, before any markup."""

import decimal
import math
from typing import Any

import numpy as np

SIGNIFICANT = 5
LARGEST_FIXED = 1e15  # beyond it, a float has no decimals to show


def show(value: Any, significant: int = SIGNIFICANT) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.{significant}g}"
    if isinstance(value, tuple):  # a label of a pandas MultiIndex
        return ", ".join(show(part, significant) for part in value)
    text = str(value)
    # A name with a line break or an escape code must not rearrange a terminal.
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def show_label(label: Any) -> str:
    return show(label, 15)


def show_decimals(value: Any, decimals: int) -> str:
    if not isinstance(value, float | np.floating) or not math.fabs(value) < LARGEST_FIXED:
        return show(value)
    return f"{value:z.{decimals}f}"


def show_bound(value: Any, floor: float) -> str | None:
    """A value at its floor is only a bound. It may have been stored with two digits, and so a little above it."""
    if not value <= max(floor * (1 + 1e-9), float(f"{floor:.2g}")):
        return None
    bound = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING).create_decimal(f"{floor:.9g}")
    return f"< {float(bound):.2g}"


def show_rounded_p_value(value: float, decimals: int, floor: float) -> str:
    """Rounding makes a bound too, since no p-value is zero."""
    decimals = max(decimals, 2)
    if max(value, floor) < 10.0**-decimals * (1 - 1e-9):
        return f"< {10.0**-decimals:.{decimals}f}"
    return (floor and show_bound(value, floor)) or show_decimals(value, decimals)


def show_rounded(value: Any, decimals: int, precision: float = math.nan) -> str:
    """With so many decimals, unless that would show as zero a value that its error, `precision`, tells from zero."""
    smallest = 0.5 * 10.0**-decimals
    if isinstance(value, float | np.floating) and 0 < math.fabs(value) < smallest and not precision >= smallest:
        return f"{value:#.2g}"
    return show_decimals(value, decimals)


def digits_to_tell_apart(lower: float, upper: float) -> int:
    """An estimate that is large beside its interval, such as a date, needs more significant digits than others."""
    if not 0 < upper - lower < abs(upper) < math.inf:
        return SIGNIFICANT
    return min(max(SIGNIFICANT, 3 + math.ceil(math.log10(abs(upper) / (upper - lower)))), 17)
