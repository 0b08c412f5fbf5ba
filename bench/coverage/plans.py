"""Fits under other ways of resampling: kept rows, strata, clusters, blocks, and two fits at once."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size, relative_width
from .cells import CELLS, Cell
from .grid import Score

N_DATA_SETS = 4000
N_FOR_KEPT_ONLY = 2000
N_RESAMPLES = 999
KEPT_ONLY_SHAPES = ((30, 5), (100, 5))
N_CLUSTERS, CLUSTER_SIZE = 40, 10
SERIES_LENGTH, AUTOCORRELATION = 500, 0.5
BLOCK_LENGTH = round(SERIES_LENGTH ** (1 / 3))
MEDIATION_ROWS, MEDIATION_SLOPE = 200, 0.4
N_FOR_SCHEMES, FEW_RESAMPLES, FEW_CANDIDATES = 500, 199, 50
N_DESIGNS = 8
N_FOR_TESTS, N_TESTED_CLUSTERS, N_RESTRICTIONS = 2000, 20, (2, 3, 4, 6)
# The standard deviations of a predictor between clusters and within them.
PREDICTOR_LEVELS = {"by row": (0, 1), "by both": (1, 1), "by cluster": (1, 0)}
# The numerator and the denominator of each filter.
PROCESSES = {
    "independent": ([1], [1]),
    "AR(-0.5)": ([1], [1, 0.5]),
    "AR(0.5)": ([1], [1, -0.5]),
    "AR(0.8)": ([1], [1, -0.8]),
    "AR(0.9)": ([1], [1, -0.9]),
    "MA(0.8)": ([1, 0.8], [1]),
    "ARMA(0.95, -0.7)": ([1, -0.7], [1, -0.95]),
}


def _slope_intervals(X: Floats, y: Floats, rng: Generator, **plan: Any) -> Floats:
    """The first slope, then its limits under `plan` and under plain resampling of rows."""
    fit = rb.mm_regression(X, y)
    boots = (fit.bootstrap(N_RESAMPLES, rng=rng, progress=False, **options) for options in (plan, {}))
    return np.append(fit.params[1], [boot.conf_int()[1] for boot in boots])


def _scores(results: Floats, truth: float) -> list[Score]:
    """From rows that hold an estimate and then pairs of limits."""
    limits = results[:, 1:].reshape(len(results), -1, 2)
    return list(map(Score, coverage(limits, truth), relative_width(limits, results[:, 0])))


def _kept_only(cell: Cell, rng: Generator) -> Floats:
    problem = cell.draw(rng)
    return _slope_intervals(problem.X, problem.y, rng, kept_only=True)


def _clusters(rng: Generator) -> Floats:
    labels = np.repeat(np.arange(N_CLUSTERS), CLUSTER_SIZE)
    x, errors = rng.standard_normal((2, N_CLUSTERS))[:, labels] + rng.standard_normal((2, len(labels)))
    return _slope_intervals(x[:, None], x + errors, rng, clusters=labels)


def _series(rng: Generator) -> Floats:
    shocks = rng.standard_normal((2, SERIES_LENGTH))
    shocks[:, 0] /= np.sqrt(1 - AUTOCORRELATION**2)  # stationary from the start
    x, errors = lfilter([1], [1, -AUTOCORRELATION], shocks)
    return _slope_intervals(x[:, None], x + errors, rng, block_length=BLOCK_LENGTH)


def _mediation(rng: Generator) -> Floats:
    x, first_errors, second_errors = rng.standard_normal((3, MEDIATION_ROWS))
    mediator = MEDIATION_SLOPE * x + first_errors
    y = MEDIATION_SLOPE * (mediator + x) + second_errors
    fits = [rb.mm_regression(x[:, None], mediator), rb.mm_regression(np.column_stack([mediator, x]), y)]
    boot = rb.bootstrap(fits, N_RESAMPLES, rng=rng, progress=False)
    product = boot.transform(lambda params: params[1] * params[3], vectorized=True)
    return np.append(product.estimate, product.conf_int())


def run_kept_only(study: Study) -> None:
    count = study.size(N_FOR_KEPT_ONLY)
    rows = [
        [*cell, *_scores(study.simulate(str(cell), partial(_kept_only, cell), count), 1)]
        for cell in CELLS
        if (cell.n, cell.p) in KEPT_ONLY_SHAPES
    ]
    caption = f"{describe_size(count)} a cell, and {N_RESAMPLES} resamples."
    study.page.table("kept-only", ["n", "p", "errors", "`kept_only=True`", "all rows"], rows, caption)


def run_dependent(study: Study) -> None:
    rows, count = [], study.size(N_DATA_SETS)
    for label, call, trial, truth, low, high in (
        (f"{N_CLUSTERS} clusters", "`clusters=labels`", _clusters, 1, 92, 97),
        ("AR(1) series", f"`block_length={BLOCK_LENGTH}`", _series, 1, 91, 100),
        ("product of two slopes", "`rb.bootstrap([a, b]).transform(...)`", _mediation, MEDIATION_SLOPE**2, 93, 97),
    ):
        own, *plain = _scores(study.simulate(label, trial, count), truth)
        rows.append([label, call, own, plain[0] if plain else ""])
        study.page.target_range(f"{label}: coverage", [own.coverage], low, high)
    caption = f"{describe_size(count)} a row, and {N_RESAMPLES} resamples."
    study.page.table("dependent", ["data", "call", "covers", "resampling single rows"], rows, caption)


def _figures(fit: rb.Fit, rng: Generator, **plan: Any) -> Floats:
    """For each parameter: its estimate, its standard error and its limits."""
    boot = fit.bootstrap(FEW_RESAMPLES, rng=rng, progress=False, **plan)
    return np.column_stack([fit.params, boot.standard_error, boot.conf_int()])


def _score(figures: Floats) -> Score:
    """Of one parameter, whose true value is zero."""
    return Score(float(coverage(figures[:, 2:], 0)), float(relative_width(figures[:, 2:], figures[:, 0])))


def _uneven_clusters(n_clusters: int, rng: Generator) -> Any:
    sizes = 1 + rng.multinomial((CLUSTER_SIZE - 1) * n_clusters, rng.dirichlet(np.ones(n_clusters)))
    return np.repeat(np.arange(n_clusters), sizes)


def _shared(labels: Any, rng: Generator) -> Floats:
    return np.asarray(rng.standard_normal(labels.max() + 1)[labels] + rng.standard_normal(len(labels)))


def _few_units(plan: dict[str, Any], rng: Generator) -> Floats:
    y = _shared(plan["clusters"], rng) if "clusters" in plan else rng.standard_normal(len(plan["strata"]))
    fit = rb.m_location(y)
    return np.vstack([_figures(fit, rng, **plan, bayesian=bayesian) for bayesian in (False, True)])


def _cluster_regression(estimator: Any, X: Floats, labels: Any, rng: Generator) -> Floats:
    return _figures(estimator(X, _shared(labels, rng), n_candidates=FEW_CANDIDATES), rng, clusters=labels)


def run_few_units(study: Study) -> None:
    count, row, rng = study.size(N_FOR_SCHEMES), np.arange(120), study.generator("few units")
    plans = {
        "60 strata of 2 rows": {"strata": row // 2},
        "strata of 2 to 15 rows": {"strata": np.repeat(np.arange(14), np.arange(2, 16))},
        "6 strata of 2 clusters": {"strata": row // 20, "clusters": row // 10},
        **{f"{n} even clusters": {"clusters": row % n} for n in (3, 5, 10)},
        **{f"{n} uneven clusters": {"clusters": _uneven_clusters(n, rng)} for n in (3, 5, 10)},
    }
    rows: list[list[object]] = []
    for label, plan in plans.items():
        results = study.simulate(label, partial(_few_units, plan), count)
        shares = np.sqrt(np.mean(results[..., 1] ** 2, axis=0)) / results[..., 0].std(axis=0)
        rows.append([label, *(f"{share:.2f}" for share in shares), _score(results[:, 0])])
    columns = ["data", "`standard_error` over the truth", "with `bayesian=True`", "covers"]
    study.page.table("few-units", columns, rows, f"{describe_size(count)} a row, and {FEW_RESAMPLES} resamples.")

    rows = []
    for n_clusters, (name, estimator) in product((10, 25), {"MM": rb.mm_regression, "Huber": rb.m_regression}.items()):
        scores = []
        for design in range(N_DESIGNS):
            label = f"{n_clusters} uneven clusters, design {design}"
            rng = study.generator(label)
            labels = _uneven_clusters(n_clusters, rng)
            X = np.column_stack([_shared(labels, rng), rng.standard_normal(n_clusters)[labels]])
            results = study.simulate(f"{label}: data", partial(_cluster_regression, estimator, X, labels), count)
            scores += [_score(results[:, j]) for j in range(3)]
        covers, widths = np.array(scores).T
        rows.append([n_clusters, name, f"{covers.min():.1f}", f"{np.median(covers):.1f}", f"{np.median(widths):.2f}"])
        study.page.target_range(f"{n_clusters} uneven clusters, {name}: coverage", covers, 92, 100)
    columns = ["clusters", "fit", "least coverage", "median coverage", "median width"]
    caption = f"{N_DESIGNS} designs a row, each with three coefficients and {describe_size(count)}."
    study.page.table("uneven-clusters", columns, rows, caption)


def _joint_test(estimator: Any, q: int, level: str, rng: Generator) -> Floats:
    """Whether a true hypothesis is rejected, on a design of its own."""
    labels = _uneven_clusters(N_TESTED_CLUSTERS, rng)
    between, within = PREDICTOR_LEVELS[level]
    X = between * rng.standard_normal((N_TESTED_CLUSTERS, q))[labels] + within * rng.standard_normal((len(labels), q))
    fit = estimator(X, _shared(labels, rng), clusters=labels, n_candidates=FEW_CANDIDATES)
    return np.array([not fit.test(np.eye(q + 1)[1:]).p_value >= 0.05], np.float64)


def run_joint_tests(study: Study) -> None:
    count, rows = study.size(N_FOR_TESTS), []
    for name, estimator in {"MM": rb.mm_regression, "Huber": rb.m_regression}.items():
        sizes = np.zeros((len(PREDICTOR_LEVELS), len(N_RESTRICTIONS)))
        for own, level in zip(sizes, PREDICTOR_LEVELS, strict=True):
            for j, q in enumerate(N_RESTRICTIONS):
                trial = partial(_joint_test, estimator, q, level)
                own[j] = 100 * study.simulate(f"clustered test, {name}, {level}, {q}", trial, count).mean()
            rows.append([name, level, *(f"{size:.1f}" for size in own)])
        study.page.target_range(
            f"{N_TESTED_CLUSTERS} uneven clusters, {name}: size of joint tests", sizes.ravel(), 2.5, 7.5
        )
    columns = ["fit", "predictors vary", *(f"q = {q}" for q in N_RESTRICTIONS)]
    study.page.table("clustered-tests", columns, rows, f"{describe_size(count)} a cell, each on a design of its own.")


def _auto_blocks(process: str, n: int, rng: Generator) -> Floats:
    """The figures of a location, of a slope on a series like the errors, and of a trend."""
    x, errors = lfilter(*PROCESSES[process], rng.standard_normal((2, n + 200)))[:, 200:]
    fits = rb.m_location(errors), rb.m_regression(x, errors), rb.m_regression(np.arange(n), errors)
    return np.array([_figures(fit, rng, block_length="auto")[-1] for fit in fits])


def run_series(study: Study) -> None:
    count, rows = study.size(N_FOR_SCHEMES), []
    for process, n in [*product(PROCESSES, (50, 200)), ("independent", 2000), ("AR(0.9)", 2000)]:
        results = study.simulate(f"{process}, {n}", partial(_auto_blocks, process, n), count)
        scores = [_score(results[:, j]) for j in range(3)]
        rows.append([process, n, *scores])
        if (process, n) == ("AR(0.8)", 200):
            study.page.target_range("AR(0.8), n = 200: coverage", [score.coverage for score in scores], 91, 100)
    caption = f"{describe_size(count)} a row, and {FEW_RESAMPLES} resamples."
    study.page.table("auto-blocks", ["series", "n", "location", "slope", "trend"], rows, caption)
