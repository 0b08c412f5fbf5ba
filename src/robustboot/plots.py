"""Pictures of fits, bootstraps and tables. Each function draws on `ax`, or on new axes, and returns the axes."""

from ._plots.estimates import coefficients, intervals
from ._plots.mixture import mixture_density
from ._plots.regression import fit_with_band, outlier_map, residuals, weights
from ._plots.replicates import replicate_cloud, replicate_histogram

__all__ = [
    "coefficients",
    "fit_with_band",
    "intervals",
    "mixture_density",
    "outlier_map",
    "replicate_cloud",
    "replicate_histogram",
    "residuals",
    "weights",
]
