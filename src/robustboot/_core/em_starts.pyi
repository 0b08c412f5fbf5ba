"""Only other Cython modules use this one: see em_starts.pxd."""
