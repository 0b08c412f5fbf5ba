"""Only other Cython modules use this one: see scale.pxd."""
