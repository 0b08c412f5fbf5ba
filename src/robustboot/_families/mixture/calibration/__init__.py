"""Intervals for mixtures and multivariate t fits that rest on too few rows for the large-sample formula."""
