"""Each regression estimator's options, checked and turned into what an engine needs.

The number of coefficients comes last, so that a `partial` of the options is the estimator for any design.
"""

import math
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, NamedTuple

from robustboot._data.options import MAX_CANDIDATES, between, one_of, whole_number
from robustboot._solve.protocol import Engine
from robustboot._solve.student import NORMAL_DF, starting_df

from .design_scale import design_criterion
from .losses import (
    BOUNDED,
    FAMILIES,
    WeightFunction,
    choose_weight_function,
    for_breakdown,
    for_efficiency,
    for_tau_efficiency,
)
from .spec import Criterion, Loss, LossKind, ScaleRule, Shape, Spec, Stage, Start

MIN_CANDIDATES = 500
M_LOSSES = tuple(name for name in FAMILIES if name != "t")


def candidates_needed(n_params: int, probability: float = 0.99, contamination: float = 0.5) -> int:
    """How many random subsets give at least one without outliers.

    Parameters
    ----------
    n_params : int
        The size of a subset: the number of coefficients, intercept included.
    probability : float
        The chance wanted of a clean subset.
    contamination : float
        The share of the rows that are outliers.

    Returns
    -------
    int
        ``log(1 - probability) / log(1 - (1 - contamination) ** n_params)``, rounded up.
    """
    n_params = whole_number("n_params", n_params, 1, 1000)
    probability = between("probability", probability, 0, 1)
    if contamination == 0:
        return 1
    clean = (1 - between("contamination", contamination, 0, 1)) ** n_params
    if clean < 1e-305:
        raise ValueError(f"more than 1e305 subsets are needed for {n_params} coefficients")
    return max(1, math.ceil(math.log1p(-probability) / math.log1p(-min(clean, 1 - 1e-16))))


def guarded_contamination(n_params: int, n_candidates: int) -> float:
    """The share of outliers at which this many subsets still hold a clean one with probability 99%."""
    return min(0.5, 1 - math.pow(-math.expm1(math.log(0.01) / n_candidates), 1 / n_params))


def _count_candidates(given: int | None, p: int) -> int:
    if given is not None:
        return whole_number("n_candidates", given, 1, MAX_CANDIDATES)
    # Past ten coefficients the rule doubles with each one, so spend what ten cost instead.
    return max(MIN_CANDIDATES, candidates_needed(min(p, 10)) * 100 // max(p, 10) ** 2)


def multiplications(spec: Spec, n: int, p: int, method: str) -> float:
    """Roughly what one replicate costs; that of "full" is also a fit's. It only sizes chunks of work."""
    searched = spec.n_candidates * (2 * min(n, max(256, 10 * p)) + 20) + 300 * min(n, 2048) * spec.searches
    return ((p + 3) ** 2 / 2 + 20) * {"warm": 30 * n + 3000, "full": 50 * n + searched + 3000}.get(method, n + 50)


class Model(NamedTuple):
    """An estimator for a given number of coefficients."""

    name: str
    spec: Spec
    loss: WeightFunction
    settings: str
    fallback: "Model | None" = None  # if the scale collapses on the p rows that any plane can pass through
    options: tuple[Any, ...] = ()  # from which it was built, between the engine and the number of coefficients


def _searched(
    engine: Engine, p: int, loss: str, breakdown: float, n_candidates: int | None
) -> tuple[WeightFunction, Criterion, Spec]:
    one_of("loss", loss, BOUNDED)
    breakdown = between("breakdown", breakdown, 0, 0.5, up_to=True)
    robust = for_breakdown(engine, loss, breakdown)
    level = breakdown * robust._ceiling
    criterion = Criterion(robust._loss, robust._loss, ScaleRule.SOLVED, Shape.NONE, level, robust._ceiling, True)
    return robust, criterion, Spec((Stage(Start.SEARCH, criterion),), p + 1, _count_candidates(n_candidates, p))


def _then(spec: Spec, criterion: Criterion) -> Spec:
    """With one more stage."""
    stage = Stage(Start.PREVIOUS if spec.stages else Start.LEAST_SQUARES, criterion)
    return spec._replace(stages=(*spec.stages, stage))


def _remembered(build: Callable[..., Model]) -> Callable[..., Model]:
    """A small fit takes microseconds, so it cannot afford to check the same options each time."""

    def built(*options: object) -> Model:
        return build(*options)._replace(options=options[1:-1])

    cached = lru_cache(256, typed=True)(built)

    @wraps(build)
    def remembered(*options: object) -> Model:
        try:
            return cached(*options)
        except TypeError:  # an unhashable option: the checks say what is wrong with it
            return built(*options)

    return remembered


@_remembered
def s_model(engine: Engine, loss: str, breakdown: float, n_candidates: int | None, p: int) -> Model:
    robust, _, spec = _searched(engine, p, loss, breakdown, n_candidates)
    return Model("S", spec, robust, f"{loss}, breakdown {breakdown:g}")


@_remembered
def mm_model(
    engine: Engine, loss: str, efficiency: float, breakdown: float, scale: str, n_candidates: int | None, p: int
) -> Model:
    one_of("scale", scale, ("s", "design"))
    robust, _, spec = _searched(engine, p, loss, breakdown, n_candidates)
    efficient = for_efficiency(engine, loss, between("efficiency", efficiency, 0, 1))
    if efficient.tuning < robust.tuning:
        raise ValueError(
            f"efficiency must be at least {robust.efficiency:.3f}, which the S-estimate with breakdown "
            f"{breakdown:g} has already, not {efficiency!r}"
        )
    final = Criterion(efficient._loss, robust._loss, ScaleRule.FIXED)
    settings = f"{loss}, efficiency {efficiency:g}, breakdown {breakdown:g}"
    spec = _then(spec, final)
    if scale == "design":
        spec = _then(_then(spec, design_criterion(efficient)), final._replace(scale_loss=efficient._loss))
        settings += ", design-adaptive scale"
    return Model("MM", spec, efficient, settings)


@_remembered
def tau_model(
    engine: Engine, loss: str, efficiency: float, breakdown: float, n_candidates: int | None, p: int
) -> Model:
    robust, criterion, spec = _searched(engine, p, loss, breakdown, n_candidates)
    efficient = for_tau_efficiency(robust, between("efficiency", efficiency, 0, 1))
    search = criterion._replace(loss=efficient._loss, shape=Shape.TAU)
    settings = f"{loss}, efficiency {efficiency:g}, breakdown {breakdown:g}"
    return Model("tau", spec._replace(stages=(Stage(Start.SEARCH, search),)), efficient, settings)


def _started(engine: Engine, p: int, robust_start: bool, n_candidates: int | None) -> Spec:
    """From an S-estimate, or else from least squares; a location, from the median."""
    # These estimators have no high breakdown point for a wider search to protect.
    spec = _searched(engine, p, "tukey", 0.5, MIN_CANDIDATES if n_candidates is None else n_candidates)[2]
    return spec if robust_start else spec._replace(stages=(), n_candidates=0)


def _proposal_2(loss: Loss) -> Criterion:
    k = FAMILIES["huber"].efficient
    tails = math.erfc(k / math.sqrt(2))
    mean_square = 1 + (k * k - 1) * tails - k * math.sqrt(2 / math.pi) * math.exp(-k * k / 2)
    return Criterion(loss, Loss(LossKind.TRUNCATED, k), ScaleRule.SOLVED, Shape.NONE, mean_square / 2, k * k / 2, True)


def proposal_2_share() -> float:
    """With more than this share of the n - p residuals off a plane, scale="huber" cannot collapse on it."""
    criterion = _proposal_2(Loss(LossKind.HUBER, 1))
    return criterion.level / criterion.ceiling


@_remembered
def m_model(
    engine: Engine,
    location: bool,
    loss: str,
    efficiency: float | None,
    tuning: float | None,
    scale: str | float,
    n_candidates: int | None,
    p: int,
) -> Model:
    function = choose_weight_function(engine, one_of("loss", loss, M_LOSSES), tuning, efficiency)
    spec = _started(engine, p, FAMILIES[loss].redescends and not location, n_candidates)
    final = Criterion(function._loss, function._loss, ScaleRule.FIXED)
    if isinstance(scale, str):
        one_of("scale, if not a number,", scale, ("mad", "huber"))
    if (loss, scale) == ("squared", "huber"):
        raise ValueError('scale="huber" does not apply to least squares, whose scale is the root mean square')
    if not isinstance(scale, str):
        spec = spec._replace(scale=between("scale", scale, 0), vets_scale=True)
    elif loss == "squared":
        final = final._replace(rule=ScaleRule.SOLVED, level=0.5, ceiling=1e300, spends_coefficients=True)
    elif scale == "huber":
        final = _proposal_2(function._loss)
    else:
        final = final._replace(rule=ScaleRule.MEDIAN)
    settings = "least squares" if loss == "squared" else f"{loss}, tuning {function.tuning:.6g}, scale {scale}"
    fallback = None
    if final.rule == ScaleRule.MEDIAN:
        fallback = m_model(engine, location, loss, efficiency, tuning, "huber", n_candidates, p)
    return Model("M", _then(spec, final), function, settings, fallback)


@_remembered
def t_model(engine: Engine, location: bool, df: float | None, n_candidates: int | None, p: int) -> Model:
    start = starting_df(df)
    function = WeightFunction("t", start, engine)
    shape = Shape.FREE_DF if df is None else Shape.FIXED_DF
    final = Criterion(function._loss, Loss(LossKind.GEMAN, start), ScaleRule.SOLVED, shape)
    # The likelihood is unbounded once the p rows that any plane can pass through are df / (df + 1) of all.
    min_rows = 2 * p + 1 if df is None else p + math.floor(p / start) + 1
    searches = not location and start < NORMAL_DF  # the normal likelihood has one maximum
    spec = _then(_started(engine, p, searches, n_candidates), final)._replace(df=start, min_rows=min_rows)
    return Model("Student t", spec, function, "df estimated" if df is None else f"df {df:g}")


def with_fewer_columns(model: Model, p: int) -> Model:
    return model._replace(
        spec=model.spec._replace(n_candidates=min(model.spec.n_candidates, _count_candidates(None, p)))
    )


def at_scale(loss: WeightFunction, scale: float, p: int) -> Model:
    """M regression with this loss at a known scale, with no search."""
    final = Criterion(loss._loss, loss._loss, ScaleRule.FIXED)
    start = Start.MEDIAN if FAMILIES[loss.name].redescends else Start.LEAST_SQUARES
    return Model("M", Spec((Stage(start, final),), p + 1, scale=scale), loss, "")
