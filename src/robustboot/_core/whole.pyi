"""Only other Cython modules use this one: see whole.pxd."""
