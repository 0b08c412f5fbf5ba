"""A regression's equations in plain NumPy."""
