"""Only other Cython modules use this one: see estimate.pxd."""
