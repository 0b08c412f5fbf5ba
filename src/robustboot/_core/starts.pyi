"""Only other Cython modules use this one: see starts.pxd."""
