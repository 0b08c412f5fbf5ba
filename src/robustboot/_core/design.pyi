"""Only other Cython modules use this one: see design.pxd."""
