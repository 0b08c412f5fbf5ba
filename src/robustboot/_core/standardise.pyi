"""Only other Cython modules use this one: see standardise.pxd."""
