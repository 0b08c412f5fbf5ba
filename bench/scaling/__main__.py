"""``python -m bench.scaling``: settle the environment, then run the measurements. Linux only."""

import os
import sys

from ..speed.__main__ import THREAD_COUNTS

if __name__ == "__main__":
    os.environ.update(dict.fromkeys(THREAD_COUNTS, "1"), MPLBACKEND="agg")

    from .cli import main  # only now: BLAS reads the environment once, as NumPy loads

    sys.exit(main())
