"""A mixture's equations and hot loops, in typed Cython."""
