"""Only other Cython modules use this one: see irls.pxd."""
