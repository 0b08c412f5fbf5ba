"""The vector kernels' Cython face, small dense algebra, memory and threads."""
