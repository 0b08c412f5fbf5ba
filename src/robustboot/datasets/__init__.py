"""Small published data sets, for examples and for checking results against other software.

Each function reads its file afresh, so changing the arrays it returns affects no other caller.
"""

import csv
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Dataset", "education", "faithful", "galaxies", "hbk", "phones", "stackloss", "stars", "tooth_growth"]

_ROUSSEEUW_LEROY = "Rousseeuw and Leroy (1987), Robust Regression and Outlier Detection, Wiley"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A data set, as arrays for the estimators and as columns for a data frame.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        The predictors, without an intercept, or the measurements where there is no response.
    y : ndarray of shape (n,), or None
        The response.
    feature_names : tuple of str
        The names of the columns of `X`.
    target_name : str or None
        The name of `y`.
    columns : dict of str to ndarray
        Every column, labels included. ``pandas.DataFrame(data.columns)`` is ready for a formula.
    credit : str
        Where the data were published.
    """

    X: NDArray[np.float64]
    y: NDArray[np.float64] | None
    feature_names: tuple[str, ...]
    target_name: str | None
    columns: dict[str, NDArray[Any]]
    credit: str

    def __repr__(self) -> str:
        return f"Dataset({len(self.X)} rows, feature_names={self.feature_names}, target_name={self.target_name!r})"


def _load(name: str, *, credit: str, target: str | None = None, label_types: dict[str, type] | None = None) -> Dataset:
    """Read ``name.csv``. The columns in `label_types` are not measurements, and stay out of ``X``."""
    label_types = label_types or {}
    text = resources.files(__name__).joinpath(f"{name}.csv").read_text(encoding="utf-8")
    header, *rows = csv.reader(text.splitlines())
    columns: dict[str, NDArray[Any]] = {
        column: np.array(cells, dtype=label_types.get(column, np.float64))
        for column, cells in zip(header, zip(*rows, strict=True), strict=True)
    }
    features = tuple(column for column in header if column != target and column not in label_types)
    return Dataset(
        X=np.column_stack([columns[column] for column in features]),
        y=None if target is None else columns[target].copy(),
        feature_names=features,
        target_name=target,
        columns=columns,
        credit=credit,
    )


def stackloss() -> Dataset:
    """Ammonia lost by a nitric acid plant on 21 days.

    The response ``stack_loss`` is the ammonia that escaped, in parts per thousand. The predictors are the
    plant's ``air_flow``, the cooling ``water_temp`` and ``acid_conc`` (parts per thousand above 500).

    Returns
    -------
    Dataset
        21 rows, with three predictors.
    """
    return _load(
        "stackloss",
        target="stack_loss",
        credit="Brownlee (1965), Statistical Theory and Methodology in Science and Engineering, 2nd edition, "
        "Wiley, pages 491-500. Values as in R's datasets::stackloss.",
    )


def phones() -> Dataset:
    """Millions of telephone ``calls`` in Belgium by ``year``, from 50 (1950) to 73.

    The years 64 to 69 lie far above the trend of the rest, and drag a least squares line with them.

    Returns
    -------
    Dataset
        24 rows, with one predictor.
    """
    return _load("phones", target="calls", credit=f"{_ROUSSEEUW_LEROY}. Values as in R's MASS::phones.")


def stars() -> Dataset:
    """Light against surface temperature, both as logarithms, for 47 stars of the cluster CYG OB1.

    Four giants (rows 10, 19, 29 and 33, counting from 0) are leverage points that reverse the sign of the
    least squares slope of ``log_light`` on ``log_temperature``.

    Returns
    -------
    Dataset
        47 rows, with one predictor.
    """
    return _load(
        "stars",
        target="log_light",
        credit=f"C. Doom's data, printed in {_ROUSSEEUW_LEROY}, page 27. Values as in R's robustbase::starsCYG.",
    )


def hbk() -> Dataset:
    """Hawkins, Bradu and Kass's 75 constructed rows, whose outliers mask each other.

    ``Y`` depends on ``X1`` to ``X3``. The first ten rows are bad leverage points, the next four good ones.

    Returns
    -------
    Dataset
        75 rows, with three predictors.
    """
    return _load(
        "hbk",
        target="Y",
        credit="Hawkins, Bradu and Kass (1984), Technometrics 26, pages 197-208. Values as in R's robustbase::hbk.",
    )


def education() -> Dataset:
    """Spending on public education in the 50 US states.

    ``Y`` is the spending per head projected for 1975. ``X1`` is urban residents per thousand (1970), ``X2``
    income per head (1973) and ``X3`` residents under 18 per thousand (1974). ``State`` and ``Region``
    (1 north-east, 2 north-central, 3 south, 4 west) are labels: they are in ``columns`` but not in ``X``.

    Returns
    -------
    Dataset
        50 rows, with three predictors.
    """
    return _load(
        "education",
        target="Y",
        label_types={"State": np.str_, "Region": np.int64},
        credit=f"Chatterjee and Price (1977), page 108, reprinted in {_ROUSSEEUW_LEROY}, page 110. "
        "Values as in R's robustbase::education.",
    )


def tooth_growth() -> Dataset:
    """An experiment on vitamin C in 60 guinea pigs, ten to each of six treatments.

    The response ``length`` is that of the odontoblasts, the cells that grow teeth. ``dose`` is 0.5, 1 or 2 mg a day.
    ``supplement`` is a label, ``"OJ"`` for orange juice or ``"VC"`` for ascorbic acid: it is in ``columns`` only.

    Returns
    -------
    Dataset
        60 rows, with one predictor.
    """
    return _load(
        "tooth_growth",
        target="length",
        label_types={"supplement": np.str_},
        credit="Crampton (1947), Journal of Nutrition 33, pages 491-504, as given in Bliss (1952), The Statistics of "
        "Bioassay, Academic Press. Values as in R's datasets::ToothGrowth.",
    )


def faithful() -> Dataset:
    """The lengths of 272 ``eruptions`` of the Old Faithful geyser and the ``waiting`` time after each.

    Both are in minutes. The rows fall into two clear groups.

    Returns
    -------
    Dataset
        272 rows of two measurements, with no response.
    """
    return _load(
        "faithful",
        credit="Härdle (1991), Smoothing Techniques with Implementation in S, Springer; see also Azzalini "
        "and Bowman (1990), Applied Statistics 39, pages 357-365. Values as in R's datasets::faithful.",
    )


def galaxies() -> Dataset:
    """The ``velocity`` of 82 galaxies in the Corona Borealis region, in 1000 km/s.

    Row 77 keeps R's 26.69, a known misprint for 26.96, so that fits compare with those made in R.

    Returns
    -------
    Dataset
        82 rows of one measurement, with no response.
    """
    return _load(
        "galaxies",
        credit="Postman, Huchra and Geller (1986), Astronomical Journal 92, pages 1238-1247, as used by "
        "Roeder (1990), Journal of the American Statistical Association 85, pages 617-624. "
        "Values as in R's MASS::galaxies, divided by 1000.",
    )
