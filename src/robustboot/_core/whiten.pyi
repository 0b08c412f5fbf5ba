"""Only other Cython modules use this one: see whiten.pxd."""
