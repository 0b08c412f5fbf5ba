"""A Student t's degrees of freedom: their bounds, and where their estimate starts."""

from robustboot._data.options import between

MIN_FREE_DF = 0.1  # below it, few rows already make the likelihood unbounded
START_DF = 4.0
NORMAL_DF = 1e15  # the engines' stand-in for infinity


def starting_df(df: float | None) -> float:
    """The degrees of freedom given or, if they are to be estimated, those to start from."""
    return START_DF if df is None else min(between("df", df, 0.01, up_to=True), NORMAL_DF)
