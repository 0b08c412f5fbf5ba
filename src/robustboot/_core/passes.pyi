"""Only other Cython modules use this one: see passes.pxd."""
