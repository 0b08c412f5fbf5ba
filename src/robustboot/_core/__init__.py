"""The fast engine: typed Cython over the vector kernels in csrc."""
