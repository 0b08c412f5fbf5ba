"""Only other Cython modules use this one: see cython_api.pxd."""
