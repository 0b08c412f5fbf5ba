"""Only other Cython modules use this one: see levels.pxd."""
