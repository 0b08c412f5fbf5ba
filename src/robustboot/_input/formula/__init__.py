"""Formulas, through formulaic."""

from ..._errors import import_extra

import_extra("formulaic", "formula")
