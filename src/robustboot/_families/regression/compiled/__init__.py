"""A regression's equations and hot loops, in typed Cython."""
