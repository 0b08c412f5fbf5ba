"""The drivers in typed Cython."""
