"""Finding the fixed point: from one start, from many, and through a list of stages."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

from robustboot._errors import Status
from robustboot._kernels.parallel import check_stop
from robustboot._types import Counts

from .equations import Run, Stage, Theta

TOLERANCE = 1e-11  # of what is left to move
FAILED = (Status.COLLAPSED, Status.NOT_FINITE)


def iterate(stage: Stage[Theta], start: Theta, tolerance: float, max_iter: int) -> Run[Theta]:
    """Steps that shrink at a steady rate have the last one over (1 - rate) still to go (Aitken)."""
    last_move = math.nan
    for n_iter, (theta, move) in enumerate(islice(stage.steps(start), max_iter), 1):
        check_stop()
        if move == 0 or move < tolerance * (1 - move / last_move):
            return Run(stage, theta, stage.status(theta), n_iter)
        last_move = move
    return Run(stage, theta, stage.status(theta) or Status.NOT_CONVERGED, max_iter)


def converge(stage: Stage[Theta], start: Theta) -> Run[Theta]:
    run = iterate(stage, start, TOLERANCE, stage.max_iter)
    if (edge := stage.boundary(run.theta, run.status)) is None:
        return run
    return iterate(stage, edge, TOLERANCE, stage.max_iter)._replace(n_iter=run.n_iter)


def best_first(runs: Iterable[Run[Theta]]) -> list[Run[Theta]]:
    """By objective, but with those that failed last. A run whose objective is not finite has failed."""
    scored = []
    for run in runs:
        objective = math.nan if run.status == Status.NOT_FINITE else run.stage.objective(run.theta)
        if not math.isfinite(objective) and run.status in (Status.OK, Status.NOT_CONVERGED, Status.NOT_FINITE):
            run, objective = run._replace(status=Status.NOT_FINITE), math.inf
        scored.append(((run.status in FAILED, objective), run))
    return [run for _, run in sorted(scored, key=lambda pair: pair[0])]


def multistart(stage: Stage[Theta], seed: int) -> Run[Theta]:
    runs: list[Run[Theta]] = []
    for start in stage.starts(seed):
        runs.append(converge(stage, start))
        if sum(run.status not in FAILED for run in runs) == stage.n_finalists:
            break
    best, *others = best_first(runs)
    if (second := stage.second_start(best.theta)) is not None:
        start, margin = second
        other = converge(stage, start)
        if stage.objective(other.theta) < stage.objective(best.theta) - margin:
            best = other
    return best._replace(rivals=tuple(run.theta for run in others))


def solve(stages: Sequence[Stage[Theta]], counts: Counts, seed: int, warm: Sequence[Theta] = ()) -> list[Run[Theta]]:
    """Each stage in turn: from its own starts or, if they are given, from its earlier estimate."""
    runs: list[Run[Theta]] = []
    for index, template in enumerate(stages):
        stage = template.given(counts, runs[-1].theta if runs else None)
        run = converge(stage, stage.warm_start(warm[index])) if warm else multistart(stage, seed)
        runs.append(run if run.status == Status.NOT_FINITE else run._replace(theta=stage.align(run.theta)))
    return runs


def defining(runs: Sequence[Run[Theta]]) -> Sequence[Run[Theta]]:
    """The stages whose equations define the estimate. Any before them only gave a start."""
    first = max(index for index, run in enumerate(runs) if not run.stage.depends_on_previous)
    return runs[first:]


def final_status(runs: Sequence[Run[Theta]]) -> Status:
    return max(run.status for run in defining(runs))
