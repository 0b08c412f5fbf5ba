"""The bundled data sets, under the page's names."""

import robustboot as rb

from .page import Data


def _bundled(dataset: rb.datasets.Dataset) -> Data:
    """Where there is no response, the last measurement serves as one."""
    return Data(dataset.X, dataset.X[:, -1] if dataset.y is None else dataset.y)


EDUCATION = _bundled(rb.datasets.education())
FAITHFUL = _bundled(rb.datasets.faithful())
GALAXIES = _bundled(rb.datasets.galaxies())
HBK = _bundled(rb.datasets.hbk())
PHONES = _bundled(rb.datasets.phones())
STACKLOSS = _bundled(rb.datasets.stackloss())
STARS = _bundled(rb.datasets.stars())
