"""The random numbers behind resamples. Those of resample b depend on the seed and on b alone."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t

from .isa cimport kernel, random_bits, size
from .threads cimport Call, interrupted
from .types cimport OK


def draw_counts(uint64_t seed, size start, size stop, const int64_t[::1] bounds):
    """How often resamples start to stop draw each unit, within strata that end at `bounds`."""
    drawn = np.zeros((stop - start, bounds[bounds.shape[0] - 1]), np.uint8)
    cdef uint8_t[:, ::1] counts = drawn
    cdef size b, stratum
    cdef Call call = Call()
    with nogil:
        for b in range(start, stop):
            if interrupted(call.threads):
                break
            for stratum in range(bounds.shape[0]):
                kernel.draw_counts(
                    random_bits(seed, b), bounds[stratum - 1] if stratum else 0, bounds[stratum],
                    &counts[b - start, 0],
                )
    call.conclude(OK)
    return drawn
