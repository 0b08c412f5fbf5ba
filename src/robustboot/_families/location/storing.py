"""A location in a file: as a regression on a constant, or as a mixture of one."""

from dataclasses import dataclass

from robustboot._families.mixture.storing import SavedDensity, read_density, write_density
from robustboot._families.regression.storing.linear import SavedLinear, read_linear, write_linear
from robustboot._inference.storing.files import Storage
from robustboot._inference.storing.reading import Loading

from .fit import FittedLocation, FittedScatter, LocationFit, ScatterFit


@dataclass(eq=False, repr=False, kw_only=True)
class SavedLocation(SavedLinear, FittedLocation):
    pass


@dataclass(eq=False, repr=False, kw_only=True)
class SavedScatter(SavedDensity, FittedScatter):
    pass


def _read_location(loading: Loading) -> SavedLocation:
    return SavedLocation(**read_linear(loading, FittedLocation, location=True))


def _read_scatter(loading: Loading) -> SavedScatter:
    return read_density(loading, SavedScatter, FittedScatter)


STORAGE = {
    "location": Storage(LocationFit, write_linear, _read_location),
    "t scatter": Storage(ScatterFit, write_density, _read_scatter),
}
