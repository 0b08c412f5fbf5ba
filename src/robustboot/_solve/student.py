"""The bounds on a Student t's degrees of freedom."""

MIN_FREE_DF = 0.1  # below it, few rows already make the likelihood unbounded
