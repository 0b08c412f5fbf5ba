"""Many small fits: what a family gives `fit_groups`, and the result."""
