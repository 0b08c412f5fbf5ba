"""Only other Cython modules use this one: see components.pxd."""
