"""Only other Cython modules use this one: see slabs.pxd."""
