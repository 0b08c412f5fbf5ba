"""``python -m bench.speed``: settle the environment, then run the jobs."""

import os
import sys

THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# These pin OpenBLAS to a slower kernel than the processor's own, which would handicap the peers.
KERNEL_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

if __name__ == "__main__":
    os.environ.update(dict.fromkeys(THREAD_COUNTS, "1"))
    for variable in KERNEL_OVERRIDES:
        os.environ.pop(variable, None)

    from .cli import main  # only now: BLAS reads the environment once, as NumPy loads

    sys.exit(main())
