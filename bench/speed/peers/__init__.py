"""One adapter per peer. Each function prepares its input untimed, times one call and returns a `Run`."""

import importlib
from types import ModuleType

from ..comparison import MissingPeerError


def require(module: str, distribution: str) -> ModuleType:
    """Import a Python peer, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPeerError(distribution, f"pip install {distribution}") from error
