"""The package's own statuses, exceptions and warnings."""

import importlib
from enum import IntEnum
from types import ModuleType


class Status(IntEnum):
    """How a fit, a group's fit or a bootstrap replicate ended."""

    OK = 0
    NOT_CONVERGED = 1
    """The iteration reached its cap."""
    EXACT_FIT = 2
    """So many rows lie on one plane that the scale is zero."""
    SINGULAR = 3
    """The weighted rows leave some coefficients open. Those are NaN, and the others are valid."""
    COLLAPSED = 4
    """A mixture component lost its rows or its variance."""
    COLLINEAR = 5
    TOO_FEW_ROWS = 6
    NOT_FINITE = 7
    UNUSABLE_SCALE = 8
    """The scale that was given is far too small or too large for these rows."""


class FitError(ValueError):
    """These data cannot be fitted. `status` says why, as it would for one group among many.

    Parameters
    ----------
    message : str
        What is wrong, and what to do about it.
    status : Status
        The cause.
    """

    def __init__(self, message: str, status: Status = Status.NOT_FINITE) -> None:
        super().__init__(message)
        self.status = status


class ExactFitError(ValueError):
    """Inference was asked of a fit whose scale is zero."""


class ExactFitWarning(RuntimeWarning):
    """So many rows lie exactly on a fit that its scale is zero, and it ignores the others."""


class ConvergenceWarning(RuntimeWarning):
    """An iteration stopped at its cap, or a mixture has a collapsed component."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'this needs {module}: pip install "robustboot[{extra}]"') from error
