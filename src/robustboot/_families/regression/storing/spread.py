"""A fitted spread in a file, and what a prediction interval needs to know of the noise."""

import numpy as np

from robustboot._data.options import MAX_COLUMNS
from robustboot._data.spread import SpreadDesign
from robustboot._inference.storing.reading import Loading
from robustboot._storage.record import Document, Record

from ..patterns import Pattern, Shape
from ..spread.model import LogSpread
from ..spread.noise import Forecaster, ObservedSizes, RelativeSpread, Rivals
from ..spread.terms import Terms
from .design import read_recipe, write_recipe

SHAPES = {"level": Shape.LEVEL, "trend": Shape.TREND, "both ends": Shape.BOTH_ENDS, "distance": Shape.DISTANCE}
MAX_PATTERNS = 8 * MAX_COLUMNS


def _write_pattern(pattern: Pattern) -> Document:
    (shape,) = [name for name, known in SHAPES.items() if known == pattern.shape]
    return {"shape": shape, "columns": np.array(pattern.columns), "knots": pattern.knots, "heights": pattern.heights}


def _read_pattern(record: Record, p: int) -> Pattern:
    shape, columns = SHAPES[record["shape"].choice(SHAPES)], record["columns"].places(p + 1).tolist()
    knots = record["knots"].floats(len(columns) if shape == Shape.LEVEL else None)
    record.require(0 < len(columns) <= p and len(knots), "of some columns and knots")
    return Pattern(shape, "", columns, knots, record["heights"].floats(len(knots)))


def _write_formula(formula: SpreadDesign, keep_rows: bool) -> Document:
    return {
        "text": formula.text,
        "design": write_recipe(formula.recipe, keep_rows),
        "predictors": formula.predictors,
        "x": formula.x if keep_rows else None,
    }


def _read_formula(record: Record, loading: Loading, p: int) -> SpreadDesign:
    recipe, rows = read_recipe(record["design"], loading), loading.given_rows
    width = len(recipe.names) - 1
    record["design"].require(width > 0, "more than an intercept")
    x = np.empty((0, width)) if rows is None else record["x"].finite(rows.n_kept, width)
    return SpreadDesign(
        record["text"].text(), x, recipe, record["predictors"].optional(lambda entry: entry.texts(1, p))
    )


def write_curve(curve: RelativeSpread, keep_rows: bool) -> Document:
    terms, model = curve.terms, curve.model
    return {
        "formula": None if terms.formula is None else _write_formula(terms.formula, keep_rows),
        "patterns": list(map(_write_pattern, terms.patterns)),
        "coefficients": terms.coefficients,
        "chosen": np.array(model.chosen, np.int64),
        "limits": model.limits,
        "centres": model.centres,
        "basis": model.transform,
        "weights": model.coefficients,
        "typical": model.typical,
        "variance": model.variance,
        "mean": curve.centre,
    }


def _count(terms: Terms) -> int:
    return int(terms.values.shape[1])


def read_curve(record: Record, loading: Loading, p: int) -> RelativeSpread:
    formula = record["formula"].optional(lambda entry: _read_formula(entry, loading, p))
    patterns = [_read_pattern(entry, p) for entry in record["patterns"].each(0, MAX_PATTERNS)]
    no_rows = np.empty((0, len(patterns) if formula is None else formula.x.shape[1]))
    terms = Terms(no_rows, (), [], patterns, record["coefficients"].floats(p), formula)
    chosen = record["chosen"].places(_count(terms)).tolist()
    basis = record["basis"].floats(len(chosen) + 1, None)
    record.require(len(chosen) <= _count(terms) and 0 < basis.shape[1] <= len(basis), "of no more terms than there are")
    model = LogSpread(
        chosen,
        record["limits"].floats(2, len(chosen)),
        record["centres"].floats(len(chosen)),
        basis,
        record["weights"].floats(basis.shape[1]),
        record["typical"].number(),
        record["variance"].number(),
        np.zeros(0, bool),
    )
    return RelativeSpread(terms, model, record["mean"].number())


def write_noise(forecaster: Forecaster) -> Document:
    """But for its curve."""
    rivals, observed = forecaster.rivals, forecaster.observed
    return {
        "rivals": {
            "patterns": rivals.patterns,
            "limits": rivals.limits,
            "overlaps": rivals.overlaps,
            "chances": rivals.chances,
            "slopes": rivals.slopes,
            "variances": rivals.variances,
        },
        "residuals": {"dof": observed.total, "levels": observed.levels, "log_sizes": observed.log_sizes},
    }


def read_noise(record: Record, curve: RelativeSpread) -> Forecaster:
    of_rivals, residuals = record["rivals"], record["residuals"]
    patterns, levels = of_rivals["patterns"].places(_count(curve.terms)), residuals["levels"].floats(None)
    n = len(patterns)
    record.require(n <= _count(curve.terms) and len(levels), "of some residuals, and of no more rivals than patterns")
    rivals = Rivals(
        patterns,
        of_rivals["limits"].floats(2, n),
        of_rivals["overlaps"].floats(len(curve.model.coefficients), n),
        *(of_rivals[key].floats(n) for key in ("chances", "slopes", "variances")),
    )
    observed = ObservedSizes(residuals["dof"].positive(), levels, residuals["log_sizes"].floats(len(levels)))
    return Forecaster(curve, rivals, observed)
