"""Which rows are outliers, and in what way (Rousseeuw and van Zomeren 1990)."""

import numpy as np

from robustboot._inference.model import OUTLYING
from robustboot._inference.tables.table import Table
from robustboot._types import Integers

from .fitted import FittedRegression

VERDICTS = np.array(["regular", "vertical outlier", "good leverage", "bad leverage"])


def verdict_codes(fit: FittedRegression) -> Integers:
    """Each row's place in VERDICTS."""
    leverage, cutoff = fit.leverage
    return np.asarray((np.abs(fit.standardised_residuals()) > OUTLYING) + 2 * (leverage > cutoff))


def by_row(fit: FittedRegression) -> Table:
    rows, standardised, (leverage, cutoff) = fit.rows, fit.standardised_residuals(), fit.leverage
    verdicts = VERDICTS[verdict_codes(fit)]
    figures = {
        "fitted": fit.fitted_values,
        "residual": fit.residuals,
        "standardised": standardised,
        "weight": fit.weights,
        "leverage": leverage,
    }
    columns = {name: rows.expand(values) for name, values in figures.items()}
    columns["verdict"] = rows.expand(verdicts, "dropped")
    facts: dict[str, float] = {str(verdict): int(np.sum(verdicts == verdict)) for verdict in VERDICTS}
    facts |= {"residual cutoff": OUTLYING, "leverage cutoff": cutoff}
    return Table(f"Rows of the {fit.title}", rows.given_labels(), columns, facts, label_name="row")
