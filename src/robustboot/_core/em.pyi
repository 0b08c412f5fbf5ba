"""Only other Cython modules use this one: see em.pxd."""
