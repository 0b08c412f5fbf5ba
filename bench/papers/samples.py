"""Nakamura and Tsuchiya's data and models: locations of t(4) samples, whose truth is zero."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study

DF = 4
N_SIMULATIONS = 10_000
# The samples of one `fit_groups` call share their resamples' row numbers, so a simulation takes many calls.
BATCH = 100
METHODS = ("fixed", "warm", "frb", "full")


def draw_batch(rng: Generator, n: int) -> Floats:
    return rng.standard_t(DF, (BATCH, n))


def count_batches(study: Study, n_samples: int = N_SIMULATIONS) -> int:
    return math.ceil(study.size(n_samples) / BATCH)


def bootstrap_each(samples: Floats, model: str, n_resamples: int, method: str, seed: int) -> rb.GroupFits:
    """`model` is "t(4)" or the name of a weight function."""
    estimator: Any = rb.t_location if model == "t(4)" else rb.m_location
    options: dict[str, Any] = {"df": DF} if model == "t(4)" else {"loss": model.lower()}
    groups = np.repeat(np.arange(len(samples)), samples.shape[1])
    options |= {"n_resamples": n_resamples, "method": method, "rng": seed, "progress": False}
    return rb.fit_groups(estimator, samples.ravel(), groups=groups, **options)


def draw_seed(rng: Generator) -> int:
    """For several methods to share their resamples."""
    return int(rng.integers(2**63))
