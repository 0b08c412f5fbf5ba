from robustboot._data.design import DesignData
from robustboot._families.regression.spec import RegressionSolution, Spec
from robustboot._types import Floats, Integers, Seeds, Statuses

def Regression(data: DesignData, spec: Spec, seed: int, workers: int) -> RegressionSolution: ...

# Gives the values, each scale with its shape, the standard errors, the sums of the influence values' fourth powers
# (in standard errors), the statuses, and the replicates.
def fit_groups(
    x: Floats,
    y: Floats,
    intercept: bool,
    counts: Floats | None,
    precisions: Floats | None,
    spans: Integers,
    spec: Spec,
    n_values: int,
    fit_seed: int,
    n_resamples: int,
    method: str,
    seeds: Seeds,
) -> tuple[Floats, Floats, Floats, Floats, Statuses, Floats]: ...
