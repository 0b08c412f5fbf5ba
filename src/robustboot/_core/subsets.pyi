"""Only other Cython modules use this one: see subsets.pxd."""
