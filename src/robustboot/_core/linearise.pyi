"""Only other Cython modules use this one: see linearise.pxd."""
