"""What a function of the parameters is tested against, unless the user says."""

from contextlib import suppress

import numpy as np

from robustboot._types import Floats

from .derived import Derivation

PROBES = np.outer([-1, 1], [1e-3, 1, 30, 1e6]).ravel()


def _at(derivation: Derivation, params: Floats) -> Floats:
    with np.errstate(all="ignore"), suppress(Exception):  # the user's code, which may refuse such far values
        return np.asarray(derivation.apply(params[None])[0])
    return np.full(len(derivation.curved), np.nan)


def usual_nulls(derivation: Derivation, params: Floats) -> Floats:
    """Zero; but for a monotone function of one sign, such as exp(b), its value where the parameters are zero."""
    nulls = np.zeros(len(derivation.curved))
    if not derivation.curved.any():
        return nulls
    centre, at_zero = np.where(np.isnan(params), 0, params), _at(derivation, np.zeros(len(params)))
    one_signed = derivation.curved & np.isfinite(at_zero) & (at_zero != 0)
    for place in np.flatnonzero(derivation.gradient[one_signed].any(axis=0)):
        along = np.where(np.arange(len(centre)) == place, np.sort([centre[place], *PROBES])[:, None], centre)
        values = np.array([_at(derivation, probe) for probe in along])
        turns = (values[1:] > values[:-1]).any(axis=0) & (values[1:] < values[:-1]).any(axis=0)
        one_signed &= ~turns & (np.sign(values) != -np.sign(at_zero)).all(axis=0)  # at a turn it may touch zero
    return np.where(one_signed, at_zero, nulls)


def stating(nulls: Floats) -> dict[str, str]:
    """The fact by which a table says what its p-values test."""
    shown = [f"{value:g}" for value in nulls]
    return {"null values": f"all {shown[0]}" if len(shown) > 1 and len(set(shown)) == 1 else ", ".join(shown)}
