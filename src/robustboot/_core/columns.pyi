"""Only other Cython modules use this one: see columns.pxd."""
