"""Tests of what users ask, on a fit and on a bootstrap's replicates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robustboot._types import Floats

from ..model import FittedModel, SingularHypothesisError
from ..terms import TermModel
from ..units.influence import combine
from ..units.plans import InfluenceChunk, Plan
from ..units.solved import each_with_its_columns, influence_chunks
from .delta import Delta, derive
from .expressions import Function, Linear
from .joint import SINGULAR, Test, adjusted_test, calibrated_test, joint_test
from .reading import read_restrictions, require_independent


def _of_terms(model: FittedModel | None, given: Any, null: Any) -> Floats | None:
    return model.term_restrictions(given) if null is None and isinstance(model, TermModel) else None


def of_parameters(names: Sequence[str], given: Any, null: Any) -> tuple[Function, Floats]:
    if isinstance(given, Mapping):
        raise TypeError("a mapping could hold weights or null values; write the hypothesis as text, such as 'x = 1'")
    func, nulls, _ = read_restrictions("the hypothesis", given, names, null)
    if isinstance(func, Linear):
        require_independent(func.matrix)
    return func, nulls


def read_hypothesis(model: FittedModel | None, names: Sequence[str], given: Any, null: Any) -> tuple[Function, Floats]:
    """The function and its null value. `model` is that whose parameters have these names, if they are one model's."""
    given = list(given) if isinstance(given, Iterator) else given
    if (matrix := _of_terms(model, given, null)) is not None:
        return Linear(matrix), np.zeros(len(matrix))
    return of_parameters(names, given, null)


def test_fit(model: FittedModel, given: Any, null: Any, covariance: str) -> Test:
    given = list(given) if isinstance(given, Iterator) else given
    if (matrix := _of_terms(model, given, null)) is not None:
        return joint_test(model, matrix, 0.0, covariance)
    func, nulls = of_parameters(model.param_names, given, null)
    if isinstance(func, Linear) and (len(nulls) > 1 or covariance == "sandwich"):
        return joint_test(model, func.matrix, nulls - func.offsets, covariance)
    delta = Delta(model, *derive(model, func), covariance)
    gradient, distances = delta.derivation.gradient, delta.estimate - nulls
    if not np.isfinite(distances).all():
        return Test(np.nan, len(distances), np.nan)
    if len(distances) == 1:
        return test_alone(distances, delta.errors, delta.p_values(nulls))
    require_independent(gradient)
    return joint_test(model, gradient, model.values_of(gradient) - distances, covariance)


def test_alone(distance: Floats, error: Floats, p_value: Floats) -> Test:
    """Of one restriction, with the p-value that goes with its interval."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return Test(float((distance[0] / error[0]) ** 2), 1, float(p_value[0]))


def _whitening(root: Floats) -> Floats:
    """Of results whose covariance is `root @ root.T`."""
    errors = np.hypot.reduce(root, axis=1).clip(1e-300)
    vectors, lengths, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
    if len(lengths) < len(root) or lengths[-1] <= SINGULAR * lengths[0]:
        raise SingularHypothesisError(
            "some combination of them is the same in every resample, or rests on too few rows, clusters or resamples"
        )
    return np.asarray((vectors / lengths).T / errors)


def test_by_replicates(deviations: Floats, distances: Floats) -> Test:
    """How often a replicate is as far from the estimate, in the replicates' own metric, as the null value is."""
    complete = deviations[np.isfinite(deviations).all(axis=1)]
    if len(complete) < 2 or not np.isfinite(distances).all():
        return Test(np.nan, len(distances), np.nan)
    whitening = _whitening((complete - complete.mean(axis=0)).T / np.sqrt(len(complete) - 1))
    statistic = float(np.sum((whitening @ distances) ** 2))
    beyond = np.count_nonzero(np.sum((complete @ whitening.T) ** 2, axis=1) >= statistic)
    return Test(statistic, len(distances), float(beyond + 1) / (len(complete) + 1))


def _across_fits(fits: Sequence[FittedModel], plan: Plan, gradient: Floats, distances: Floats) -> Test:
    """By Hotelling's distribution, as for one fit."""

    def units(matrix: Floats) -> Iterator[InfluenceChunk]:
        return combine(matrix, plan.pool(influence_chunks(fits, True)))

    triangle: Floats = np.zeros((0, len(gradient)))
    for values, counts in units(gradient):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, (values * np.sqrt(counts)).T]), mode="r"))
    whitening = _whitening(triangle.T)
    statistic = float(np.sum((whitening @ distances) ** 2))
    return adjusted_test(statistic, gradient, units(whitening @ gradient), plan, plan.dof)


def test_resampled(
    fits: Sequence[FittedModel], plan: Plan, gradient: Floats, deviations: Floats, distances: Floats, calibrated: bool
) -> Test:
    """As a bootstrap's intervals are: the fit's own where that is calibrated, and otherwise no bolder than the formula.

    `plan` is the adjusted one, and `distances` are those of the estimate from the null value.
    """
    if not np.isfinite(distances).all():
        return Test(np.nan, len(distances), np.nan)
    used = [(fit, gradient[:, columns]) for fit, columns in each_with_its_columns(fits) if gradient[:, columns].any()]
    if len(used) == 1:
        model, matrix = used[0][0].under(plan), used[0][1]
        null = model.values_of(matrix) - distances
        if calibrated and (outcome := calibrated_test(model, matrix, null)) is not None:
            return outcome
        formula = joint_test(model, matrix, null, "adjusted")
    else:
        formula = _across_fits(fits, plan, gradient, distances)
    resampled = test_by_replicates(deviations, distances)
    return formula if np.isnan(formula.p_value) or formula.p_value > resampled.p_value else resampled
