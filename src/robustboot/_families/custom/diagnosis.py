"""What went wrong with a user's model, in its own terms."""

import math

import numpy as np

from robustboot._types import Floats

from .flat import FlatEquations

MAX_STEPS = 1000
NEAR_EDGE = 18  # on a link's scale: a factor of about 1e8
GROWTH = 256.0  # of the sums, to see whether a parameter grows with them


def at_an_edge(flat: FlatEquations, theta: Floats) -> str | None:
    """Names a parameter that has run to the edge of its link's range. A positive one is judged against its start."""
    links = np.array(flat.links)
    with np.errstate(all="ignore"):
        near = (links != "identity") & (np.abs(theta - np.where(links == "log", flat.first_start, 0)) > NEAR_EDGE)
    if not near.any():
        return None
    j = int(near.argmax())
    return f"{flat.names[j]} ran to {flat.report(theta)[j]:.3g}, at the edge of the range of its {links[j]} link"


def explain_failure(flat: FlatEquations) -> str:
    """Where the first start fails."""
    theta = flat.first_start
    for _ in range(MAX_STEPS):
        params, method = flat.unflatten(theta), "statistics()"
        try:
            if not np.isfinite(sums := flat.sums(theta, strict=True)).all():
                return at_an_edge(flat, theta) or f"statistics() is not finite at {params}"
            method = "objective()"
            if not math.isfinite(flat.objective(theta, flat.counts, strict=True)):
                return at_an_edge(flat, theta) or f"objective() is not finite at {params}"
            method = "update()"
            given = flat.given_update(theta, sums)
        except np.linalg.LinAlgError as error:
            return f"{method} raised {error!r} at {params}"
        theta = flat.flatten(given, "update")
        if not np.isfinite(theta).all():
            return at_an_edge(flat, theta) or flat.out_of_range(given, "update")
    return at_an_edge(flat, theta) or "the iteration diverges"


def check_divisors(flat: FlatEquations, theta: Floats) -> None:
    """Refuse a parameter that is exactly a positive power of the sums' size, as it is when divided by a fixed n.

    A penalty or a prior also makes the update depend on that size, but never as a pure power.
    """
    sums = flat.sums(theta)
    try:
        once, grown, twice = (flat.values(flat.given_update(theta, sums * GROWTH**power)) for power in range(3))
    except np.linalg.LinAlgError:
        return
    with np.errstate(all="ignore"):
        grows = (grown / once > 2) & (np.abs(twice / grown * once / grown - 1) < 1e-10)
    # A value that is only rounding error may grow with anything.
    grows &= (np.array(flat.links) != "identity") | (np.abs(once) > 1e-6 * flat.units(theta))
    if grows.any():
        raise ValueError(
            f"update() makes {flat.names[grows.argmax()]} grow when every row is repeated, so its errors would be "
            "wrong. It seems to divide by a fixed number of rows: add a statistic of ones, and divide by its sum"
        )
