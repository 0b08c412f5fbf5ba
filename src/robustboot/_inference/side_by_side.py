"""Several models in one table, as papers show them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robustboot._data.options import between, one_of
from robustboot._types import Floats

from .bootstrap.result import Bootstrap, bootstrapped_models
from .fit import Fit, fitted_model
from .tables import cells
from .tables.sheet import Row, Sheet
from .tables.table import Table

# What can stand beneath an estimate: the columns of a summary that it takes, and their suffixes here.
BENEATH = {
    "standard error": {"standard error": "s.e."},
    "interval": {"lower": "lower", "upper": "upper"},
    "p-value": {"p-value": "p-value"},
}
ERROR_DIGITS = 3  # by default, a row has the decimals that give its smallest error so many significant digits
MAX_DECIMALS = 8
MISSING = "n/a"
# A fact that is a number, or one with an aside in parentheses, fits in a cell of the foot.
_NUMBER = re.compile(r"(-?(?:\d+\.?\d*(?:e[-+]\d+)?|inf))(?: \(.*\))?")


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Table):
    """Each model has a column of estimates under its heading, and more with a suffix. Facts are dicts by heading."""

    _headings: tuple[str, ...] = field(default=(), kw_only=True)
    _suffixes: tuple[str, ...] = field(default=(), kw_only=True)

    def _formatted(self, **changes: Any) -> Table:
        if not (headings := tuple(name for name in changes["columns"] if name in self._headings)):
            raise ValueError(f"columns must include one of the headings {', '.join(map(repr, self._headings))}")
        return replace(self, _headings=headings, **changes)

    def _beneath(self, heading: str, i: int) -> list[float]:
        names = [f"{heading} ({suffix})" for suffix in self._suffixes]
        return [float(self[name][i]) for name in names] if self.columns.keys() >= set(names) else []

    def _error(self, heading: str, i: int) -> float:
        beneath = self._beneath(heading, i)
        if not beneath or self._suffixes == ("p-value",):
            return math.nan
        return beneath[0] if len(beneath) == 1 else (beneath[1] - beneath[0]) / 4

    def _decimals(self, i: int) -> int | None:
        """None where no number of decimals would serve."""
        if self.digits is not None:
            return self.digits
        errors = [error for heading in self._headings if 0 < (error := self._error(heading, i)) < math.inf]
        decimals = ERROR_DIGITS - 1 - math.floor(math.log10(min(errors))) if errors else math.inf
        return max(int(decimals), 0) if abs(decimals) <= MAX_DECIMALS else None

    def _cells(self, heading: str, i: int, decimals: int | None) -> tuple[str, str]:
        estimate, beneath, error = float(self[heading][i]), self._beneath(heading, i), self._error(heading, i)
        if math.isnan(estimate):
            return "", ""

        def figure(value: float) -> str:
            if decimals is None:
                return cells.show(value, cells.digits_to_tell_apart(abs(value) - error, abs(value) + error) - 1)
            return cells.show_rounded(value, decimals, error)

        if not beneath:
            return figure(estimate), ""
        if np.isnan(beneath).any():
            return figure(estimate), MISSING
        if self._suffixes == ("p-value",):
            floor = self.floors.get(f"{heading} (p-value)", 0)
            return figure(estimate), f"({cells.show_rounded_p_value(beneath[0], self.digits or 3, floor)})"
        texts = ", ".join(map(figure, beneath))
        return figure(estimate), f"({texts})" if len(beneath) == 1 else f"[{texts}]"

    def _lines(self, i: int) -> list[Row]:
        decimals = self._decimals(i)
        above, below = zip(*(self._cells(heading, i, decimals) for heading in self._headings), strict=True)
        return [[cells.show_label(self.labels[i]), *above], *([["", *below]] if any(below) else [])]

    def _frame(self) -> Sheet:
        def text(fact: Any) -> str:
            if self.digits is not None:
                return cells.show_rounded(fact, self.digits)
            # Likelihoods and criteria are compared by their differences, however large they are.
            return cells.show_decimals(fact, 1) if isinstance(fact, float) and abs(fact) >= 1000 else cells.show(fact)

        foot = [
            [cells.show(name), *(text(facts.get(heading, "")) for heading in self._headings)]
            for name, facts in self.facts.items()
        ]
        return super()._frame()._replace(facts=[], header=["", *map(cells.show, self._headings)], foot=foot)


def by_heading(given: Any, default: Callable[[list[Any]], list[str]]) -> dict[str, Any]:
    """One result, a list of them under `default` headings, or a dict whose keys are the headings."""
    results = list(given.values() if isinstance(given, Mapping) else given if isinstance(given, Sequence) else [given])
    if not results:
        raise ValueError("there is nothing to show")
    headings = list(map(cells.show_label, given)) if isinstance(given, Mapping) else default(results)
    if len(set(headings)) < len(results):
        raise ValueError(f"the headings must differ as text, and are {headings}")
    return dict(zip(headings, results, strict=True))


def _summary(result: Any, level: float) -> Table:
    """With the name of the model among its facts, and for a bootstrap the facts of its fit too."""
    if isinstance(result, Table):
        if "estimate" not in result.columns:
            raise ValueError(f'a table needs the column "estimate", and this has {list(result.columns)}')
        return result
    if not isinstance(result, Fit | Bootstrap):
        raise TypeError(f"results must be fits, bootstraps or their tables, not {type(result).__name__}")
    summary = result.summary(level)
    if isinstance(result, Fit):
        return replace(summary, facts={"model": fitted_model(result).label, **summary.facts})
    models = bootstrapped_models(result)
    facts = {"model": " and ".join(model.label for model in models), "rows": models[0].n_rows}
    return replace(summary, facts=facts | (models[0].facts() if len(models) == 1 else {}) | dict(summary.facts))


def _sort_facts(summary: Table, show: str) -> tuple[dict[str, Any], str]:
    """Those that fit in the foot, and a sentence that has the title and the rest."""
    foot: dict[str, Any] = {}
    phrases = [summary.title]
    for name, fact in summary.facts.items():
        if name == "model" or isinstance(fact, float):
            foot[name] = fact
        elif number := _NUMBER.fullmatch(str(fact)):
            foot[name] = int(number[1]) if number[1].lstrip("-").isdigit() else float(number[1])
        elif name != "search":
            # The level has no bearing on errors or p-values, but the kind has.
            is_kind = name == "intervals" and show != "interval"
            phrases.append(str(fact).partition(", ")[2] if is_kind else f"{name}: {cells.show(fact)}")
    return foot, "; ".join(filter(None, phrases)) + "."


def _aligned(summary: Table, column: str, places: Mapping[Any, int]) -> Floats:
    values = np.full(len(places), np.nan)
    values[[places[label] for label in summary.labels]] = summary.columns.get(column, np.nan)
    return values


def _merge(summaries: Mapping[str, Table], show: str) -> SideBySide:
    labels = list(dict.fromkeys(label for summary in summaries.values() for label in summary.labels))
    places = {label: i for i, label in enumerate(labels)}
    columns: dict[str, Floats] = {}
    floors: dict[str, float] = {}
    facts: dict[str, dict[str, Any]] = {}
    remarks: dict[str, list[str]] = {}  # the headings that each applies to
    for heading, summary in summaries.items():
        if len(set(summary.labels)) < len(summary.labels):
            raise ValueError(f"{heading} has two rows of one name, which cannot be matched with the others")
        names = {"estimate": heading} | {column: f"{heading} ({suffix})" for column, suffix in BENEATH[show].items()}
        for column, name in names.items():
            if name in columns:
                raise ValueError(f"the heading {name!r} is also the name of another model's column; change it")
            columns[name] = _aligned(summary, column, places)
        floors |= {names[column]: floor for column, floor in summary.floors.items() if column in names}
        foot, description = _sort_facts(summary, show)
        for name, fact in foot.items():
            facts.setdefault(name, {})[heading] = fact
        for remark in (description, *summary.notes):
            remarks.setdefault(remark, []).append(heading)
    key = f"{show.capitalize()}s in {'brackets' if show == 'interval' else 'parentheses'}.".replace("P-", "p-")
    notes = [key, *(f"{', '.join(headings)}: {remark}" for remark, headings in remarks.items() if remark != ".")]
    suffixes = tuple(BENEATH[show].values())
    return SideBySide("", labels, columns, facts, notes, floors=floors, _headings=tuple(summaries), _suffixes=suffixes)


def table(
    results: Any,
    *,
    show: str = "standard error",
    level: float = 0.95,
    digits: int | None = None,
    hide: Any = None,
    rename: Mapping[Any, str] | Callable[[Any], str] | None = None,
    facts: Sequence[str] | None = None,
    title: str = "",
) -> Table:
    """Put models side by side, with their parameters matched by name.

    Parameters
    ----------
    results : list or dict
        Fits of any family, bootstraps, or tables with a column "estimate", such as a summary with another kind of
        error. A dict's keys are the headings; a list is numbered.
    show : {"standard error", "interval", "p-value"}
        What stands beneath each estimate.
    level : float
        The confidence level, between 0 and 1. A table keeps the level that it was made with.
    digits : int, optional
        Decimal places. By default each row has those that give its smallest error three significant digits.
    hide : str or list of str, optional
        Rows to leave out, by parameter or by term: ``"C(firm)"`` is all its levels. A note says what is hidden.
    rename : dict or callable, optional
        From the parameters' names to new ones.
    facts : list of str, optional
        What to show at the foot, such as ``["rows", "scale"]``. By default, the model and every fact that is a number.
    title : str
        The caption.

    Returns
    -------
    Table
        Each heading is a column of estimates, NaN where a model lacks the parameter. What stands beneath them is in
        columns such as ``"heading (s.e.)"``. Each of the facts is a dict by heading.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> fits = {"MM": rb.mm_regression(data.X, data.y), "M": rb.m_regression(data.X, data.y)}
    >>> rb.table(fits, hide="Intercept").facts["rows"]
    {'MM': 21, 'M': 21}
    """
    show, level = one_of("show", show, BENEATH), between("level", level, 0, 1)
    headed = by_heading(results, lambda listed: [f"({j + 1})" for j in range(len(listed))])
    merged = _merge({heading: _summary(result, level) for heading, result in headed.items()}, show)
    if facts is not None:
        names = [one_of("a fact", name, merged.facts) for name in ([facts] if isinstance(facts, str) else facts)]
        merged = replace(merged, facts={name: merged.facts[name] for name in names})
    return merged.format(digits=digits, hide=hide, rename=rename, title=title)
