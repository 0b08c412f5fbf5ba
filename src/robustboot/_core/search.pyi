"""Only other Cython modules use this one: see search.pxd."""
