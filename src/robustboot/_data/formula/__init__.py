"""Formulas, through formulaic."""

from robustboot._errors import import_extra

import_extra("formulaic", "formula")
