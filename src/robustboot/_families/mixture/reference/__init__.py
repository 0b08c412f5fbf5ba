"""A mixture's equations in plain NumPy."""
