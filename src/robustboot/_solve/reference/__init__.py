"""The drivers in plain NumPy."""
