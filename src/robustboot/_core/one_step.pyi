"""Only other Cython modules use this one: see one_step.pxd."""
