"""The package's own exceptions and warnings."""

import importlib
from types import ModuleType

from ._engine import Status


class FitError(ValueError):
    """These data cannot be fitted. `status` says why, as it would for one group among many."""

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
