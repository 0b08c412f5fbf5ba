"""A table of results that prints in a terminal, shows in a notebook, and converts to a data frame."""

import decimal
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._errors import import_extra
from robustboot._results import Result, frozen

MAX_ROWS_SHOWN = 120
DIGITS = 5


def _show(value: Any, digits: int = DIGITS) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.{digits}g}"
    if isinstance(value, tuple):  # a label of a pandas MultiIndex
        return ", ".join(_show(part, digits) for part in value)
    # A name with a line break or an escape code must not rearrange a terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def _show_above(floor: float | None, value: Any, digits: int) -> str:
    """A value at its floor is only a bound. It may have been stored with two digits, and so a little above it."""
    if floor is None or not value <= max(floor * (1 + 1e-9), float(f"{floor:.2g}")):
        return _show(value, digits)
    bound = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING).create_decimal(f"{floor:.9g}")
    return f"< {float(bound):.2g}"


@dataclass(frozen=True, eq=False, repr=False)
class Table(Result):
    """Results by row, under a title and some facts. ``table["name"]`` is a column.

    Attributes
    ----------
    title : str
        What the table shows.
    labels : sequence
        One for each row.
    columns : mapping of str to ndarray
        The figures, by the columns' names.
    facts : mapping of str to object
        What holds for the whole table.
    notes : sequence of str
        What a reader must know before trusting the figures.
    label_name : str
        What the labels are, such as parameters or groups.
    floors : mapping of str to float
        The least value that a column can hold, such as a bootstrap's p-value. A value there prints as a bound.
    """

    title: str
    labels: Any
    columns: Mapping[str, NDArray[Any]]
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    label_name: str = "parameter"
    floors: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        # Any of these may be an array that a fit keeps.
        if isinstance(self.labels, np.ndarray):
            self.__dict__["labels"] = frozen(self.labels.view())
        self.__dict__["columns"] = {name: frozen(np.asarray(column).view()) for name, column in self.columns.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__post_init__()

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self.columns:
            raise KeyError(f"the table has the columns {list(self.columns)}, not {column!r}")
        return self.columns[column]

    def _row(self, i: int) -> list[str]:
        """An estimate that is large beside its interval, such as a date, gets the digits to tell the limits apart."""
        digits = DIGITS
        if self.columns.keys() >= {"lower", "upper"}:
            lower, upper = float(self["lower"][i]), float(self["upper"][i])
            if 0 < upper - lower < abs(upper) < math.inf:
                digits = min(max(DIGITS, 3 + math.ceil(math.log10(abs(upper) / (upper - lower)))), 17)
        finer = dict.fromkeys(("estimate", "lower", "upper"), digits)
        figures = (_show_above(self.floors.get(name), self[name][i], finer.get(name, DIGITS)) for name in self.columns)
        return [_show(self.labels[i], 15), *figures]

    def _cells(self) -> list[list[str]]:
        n, half = len(self.labels), MAX_ROWS_SHOWN // 8
        shown = range(n) if n <= MAX_ROWS_SHOWN else [*range(half), *range(n - half, n)]
        cells = list(map(self._row, shown))
        if n > MAX_ROWS_SHOWN:
            cells.insert(half, [f"({n - 2 * half} more)", *["..."] * len(self.columns)])
        return [["", *map(_show, self.columns)], *cells]

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [_show(self.title), *(f"  {name}: {_show(fact)}" for name, fact in self.facts.items()), ""]
        for label, *figures in cells:
            lines.append("  ".join([label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]))
        for note in self.notes:
            lines += ["", *textwrap.wrap(_show(note), 100)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        import html

        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        header, *body = self._cells()
        facts = [f"{name}: {_show(fact)}" for name, fact in self.facts.items()]
        rows = "".join(f"<tr>{tagged('th', row[:1])}{tagged('td', row[1:])}</tr>" for row in body)
        # The classes keep MathJax from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{tagged("strong", [self.title])}'
            f"<ul>{tagged('li', facts)}</ul><table><thead><tr>{tagged('th', header)}</tr></thead>"
            f"<tbody>{rows}</tbody></table>{tagged('p', self.notes)}</div>"
        )

    def to_frame(self, backend: str = "pandas") -> Any:
        """The table as a data frame.

        Parameters
        ----------
        backend : str
            ``"pandas"``, where the labels are the index, or another library that narwhals knows, such as
            ``"polars"``, where they are the first column.

        Returns
        -------
        data frame
            Of that library.
        """
        if backend == "pandas":
            pandas = import_extra("pandas", "formula")
            index = (
                self.labels
                if isinstance(self.labels, pandas.Index)
                else pandas.Index(self.labels, name=self.label_name)
            )
            return pandas.DataFrame(dict(self.columns), index=index)
        import narwhals.stable.v2 as nw

        labels: Any = np.asarray(self.labels)
        if labels.dtype == object:  # other libraries have no column of tuples or of mixed types
            labels = [label if isinstance(label, str) else _show(label, 15) for label in labels]
        columns = {self.label_name: labels, **self.columns}
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]
