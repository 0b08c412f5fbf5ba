"""A table of results that prints in a terminal, shows in a notebook, and converts to a data frame or to markup."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._data.options import flag, one_of, whole_number
from robustboot._errors import import_extra
from robustboot._results import Result, frozen, lazy

from . import cells
from .cells import show, show_label
from .row_names import find_rows, notes_on_hiding, renamed, unknown_name
from .sheet import Row, Sheet, as_text

MAX_ROWS_SHOWN = 120
MAX_DIGITS = 15
ESTIMATES = ("estimate", "lower", "upper")


def _plain(value: Any) -> Any:
    """In Python's own types, since pandas writes a frame's attrs to Parquet as JSON."""
    if isinstance(value, Mapping):
        return {str(name): _plain(part) for name, part in value.items()}
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, str | int | float) else show(value)


@dataclass(frozen=True, eq=False, repr=False)
class Table(Result):
    """Results by row, under a title and some facts. ``table["name"]`` is a column, and `row` gives a row.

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
    digits : int or None
        The decimal places to show; see `format`.
    """

    title: str
    labels: Any
    columns: Mapping[str, NDArray[Any]]
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    label_name: str = "parameter"
    floors: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    digits: int | None = field(default=None, kw_only=True)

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
            raise KeyError(f"the table has the columns {list(self.columns)}, not {column!r}; row() looks up a row")
        return self.columns[column]

    @lazy
    def _rows_by_label(self) -> dict[Any, list[int]]:
        rows: dict[Any, list[int]] = {}
        for i, label in enumerate(self.labels):
            rows.setdefault(label, []).append(i)
        return rows

    def row(self, label: Any) -> dict[str, Any]:
        """Look up one row.

        Parameters
        ----------
        label : object
            One of `labels`, or the text that it prints as.

        Returns
        -------
        dict
            The row's figures, by the columns' names.
        """
        if not (rows := self._rows_by_label.get(label)):
            names = list(map(show_label, self.labels))
            if not (rows := [i for i, name in enumerate(names) if name == label]):
                raise KeyError(unknown_name("label", label, names))
        if len(rows) > 1:
            raise KeyError(f"{len(rows)} rows have the label {label!r}; to_frame() can give them all")
        return {name: column.item(rows[0]) for name, column in self.columns.items()}

    def format(
        self,
        *,
        digits: int | None = None,
        hide: Any = None,
        rename: Mapping[Any, str] | Callable[[Any], str] | None = None,
        columns: Sequence[str] | None = None,
        title: str | None = None,
    ) -> "Table":
        """Prepare the table for readers. Its figures keep their full precision.

        Parameters
        ----------
        digits : int, optional
            Decimal places. A p-value too small for them prints as a bound, and any other figure that they would
            lose keeps two significant digits.
        hide : str or list of str, optional
            Rows to leave out, by label or by term: ``"C(firm)"`` is all its levels. A note says what is hidden.
        rename : dict or callable, optional
            From labels to new ones.
        columns : list of str, optional
            The columns to keep, in order.
        title : str, optional
            A new title.

        Returns
        -------
        Table
            A new table.
        """
        labels, hidden = list(self.labels), find_rows("hide", hide, self.labels)
        kept = np.setdiff1d(np.arange(len(labels)), [i for rows in hidden.values() for i in rows])
        new_labels = labels if rename is None else renamed(labels, rename)
        is_array = rename is None and hasattr(self.labels, "take")  # a pandas index keeps its names and levels
        names = self.columns if columns is None else [columns] if isinstance(columns, str) else columns
        return self._formatted(
            title=self.title if title is None else str(title),
            labels=self.labels[kept] if is_array else [new_labels[i] for i in kept],
            columns={name: self[one_of("a column", name, self.columns)][kept] for name in names},
            notes=notes_on_hiding(self.notes, hidden, labels),
            digits=self.digits if digits is None else whole_number("digits", digits, 0, MAX_DIGITS),
        )

    def _formatted(self, **changes: Any) -> "Table":
        """A plain table, since a subclass may rely on the rows and columns that it was made with."""
        return Table(facts=self.facts, label_name=self.label_name, floors=self.floors, **changes)

    @lazy
    def _counts(self) -> set[str]:
        """The columns of whole numbers held as floats, such as degrees of freedom."""
        floats = {name: column for name, column in self.columns.items() if column.dtype.kind == "f"}
        return {name for name, x in floats.items() if np.array_equal(x, x.round(), equal_nan=True)} - {*ESTIMATES}

    def _cell(self, name: str, i: int) -> str:
        value, floor = self[name][i], self.floors.get(name)
        if self.digits is not None and "p-value" in name:
            return cells.show_rounded_p_value(value, self.digits, floor or 0)
        if floor is not None and (bound := cells.show_bound(value, floor)):
            return bound
        lower, upper = np.nan, np.nan
        if name in ESTIMATES and self.columns.keys() >= {"lower", "upper"}:
            lower, upper = float(self["lower"][i]), float(self["upper"][i])
        if self.digits is None:
            return show(value, cells.digits_to_tell_apart(lower, upper))
        return cells.show_rounded(value, 0 if name in self._counts else self.digits, (upper - lower) / 4)

    def _lines(self, i: int) -> list[Row]:
        return [[show_label(self.labels[i]), *(self._cell(name, i) for name in self.columns)]]

    def _frame(self) -> Sheet:
        """All but the rows."""
        facts = [f"{show(name)}: {show(fact)}" for name, fact in self.facts.items()]
        return Sheet(show(self.title), facts, ["", *map(show, self.columns)], [], [], list(map(show, self.notes)))

    def _sheet(self, *, whole: bool) -> Sheet:
        n, half, sheet = len(self.labels), MAX_ROWS_SHOWN // 8, self._frame()

        def lines(start: int, stop: int) -> list[Row]:
            return [line for i in range(start, stop) for line in self._lines(i)]

        if whole or n <= MAX_ROWS_SHOWN:
            return sheet._replace(body=lines(0, n))
        gap = [f"({n - 2 * half} more)", *["..."] * (len(sheet.header) - 1)]
        return sheet._replace(body=[*lines(0, half), gap, *lines(n - half, n)])

    def __repr__(self) -> str:
        return as_text(self._sheet(whole=False))

    def _repr_html_(self) -> str:
        from .markup import as_html

        return as_html(self._sheet(whole=False))

    def to_markdown(self) -> str:
        """The whole table as Markdown, with its title, facts and notes.

        Returns
        -------
        str
            A pipe table, as GitHub, Jupyter, MkDocs and Pandoc read it.
        """
        from .markup import as_markdown

        return as_markdown(self._sheet(whole=True))

    def to_html(self) -> str:
        """The whole table as HTML, with its title, facts and notes.

        Returns
        -------
        str
            A ``div`` element.
        """
        from .markup import as_html

        return as_html(self._sheet(whole=True))

    def to_latex(self, *, label: str | None = None) -> str:
        """The whole table as LaTeX, with its title as the caption, and its facts and notes beneath.

        Parameters
        ----------
        label : str, optional
            The key by which the document refers to the table.

        Returns
        -------
        str
            A ``table`` or, beyond 40 lines, a ``longtable``. Load the packages booktabs and longtable.
        """
        from .markup import as_latex

        return as_latex(self._sheet(whole=True), label)

    def to_frame(self, backend: str = "pandas", *, annotate: bool = False) -> Any:
        """The table as a data frame.

        Parameters
        ----------
        backend : str
            ``"pandas"``, where the labels are the index, or another library that narwhals knows, such as
            ``"polars"``, where they are the first column.
        annotate : bool
            Whether to add the columns "title", "facts" and "notes", with the same text in every row. They survive
            stacking and any file format.

        Returns
        -------
        data frame
            Of that library. One of pandas has the title, facts, notes and floors in its ``attrs``.
        """
        about = {"title": self.title, "facts": _plain(self.facts), "notes": list(self.notes)}
        columns = dict(self.columns)
        if flag("annotate", annotate):
            if taken := about.keys() & {*columns, self.label_name}:
                raise ValueError(f"the table cannot be annotated, since it has a column {min(taken)!r} already")
            facts = "; ".join(f"{name}: {fact}" for name, fact in _plain(self.facts).items())
            texts = zip(about, (self.title, facts, " ".join(self.notes)), strict=True)
            columns |= {name: np.array([text], object).repeat(len(self.labels)) for name, text in texts}
        if backend == "pandas":
            pandas = import_extra("pandas", "formula")
            index = self.labels
            if not isinstance(index, pandas.Index):
                index = pandas.Index(index)  # of several levels, if the labels are tuples
                names = self.label_name.split(", ", index.nlevels - 1)
                index.names = names + [None] * (index.nlevels - len(names))
            frame = pandas.DataFrame(columns, index=index)
            frame.attrs = about | {"floors": _plain(self.floors)}
            return frame
        import narwhals.stable.v2 as nw

        has_tuples = any(isinstance(label, tuple) for label in self.labels[:1])
        labels: Any = self.labels if has_tuples else np.asarray(self.labels)
        # Other libraries have no column of tuples or of mixed types.
        if has_tuples or labels.dtype == object:
            labels = [label if isinstance(label, str) else show_label(label) for label in labels]
        columns = {self.label_name: labels, **columns}
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]
