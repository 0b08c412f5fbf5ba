"""Only other Cython modules use this one: see equations.pxd."""
