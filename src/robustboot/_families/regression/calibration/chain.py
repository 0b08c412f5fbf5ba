"""What both engines' samplers take and give.

    residual = design @ change + spread * error,      log spread = level + effects @ patterns

One sweep draws, in turn: the law and the level, and each effect, by Metropolis steps; which of the law's normals each
row came from; and then, exactly, the level and the change. Given the rest, the change has a multivariate t
distribution. That is what is kept, so a few draws serve for many.
"""

from typing import NamedTuple

from robustboot._types import Floats

from .laws import Laws

N_LEVEL_STEPS = 3  # the first proposes another law too
WARM_UP = 3  # sweeps in which only the normals and the change are drawn
RIDGE = 1e-10  # of the Gram matrix, over its mean diagonal entry


class Chain(NamedTuple):
    design: Floats  # (coefficients, rows), whitened
    residuals: Floats  # of the fit, in its scales
    resolution: float  # added to each residual in quadrature, so that tied rows cannot take the spread to zero
    patterns: Floats  # (patterns, rows)
    effects: Floats  # to start from
    priors: Floats  # (patterns, 3): the log odds that an effect is not zero, and then its mean and its deviation
    laws: Laws
    # The random numbers, with a row for each sweep. Each step has one normal and two uniforms; the change has normals.
    normals: Floats  # (sweeps, steps + coefficients), for N_LEVEL_STEPS steps and then two for each pattern
    uniforms: Floats  # (sweeps, steps, 2)
    chi_squares: Floats
    n_kept: int  # of the last sweeps,
    thinning: int  # this far apart


class Draws(NamedTuple):
    means: Floats  # (draws, coefficients)
    roots: Floats  # (draws, coefficients, coefficients): R, with R'R the scale matrix
    spreads: Floats  # (draws,): the geometric mean over the rows
    log_spreads: Floats  # (rows,): the mean over the later half of the sweeps
