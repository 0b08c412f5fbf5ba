"""Only other Cython modules use this one: see dense.pxd."""
