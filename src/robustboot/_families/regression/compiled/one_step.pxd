from libc.stdint cimport uint8_t

from .estimate cimport Fit
from robustboot._kernels.isa cimport LANES, kernel, size
from .linearise cimport Linear
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport count_t


cdef int one_step(const Fit* fit, const Linear* linear, bint corrected, const count_t* counts, size n_resamples,
                  double* values, uint8_t* statuses, double* drift, Threads threads) noexcept nogil


cdef inline void spread_counts(const count_t* counts, size stride, size n_lanes, size n,
                               double* lanes) noexcept nogil:
    """Put n rows of up to LANES resamples' counts in lanes."""
    cdef size lane, i
    if count_t is uint8_t:
        kernel.lane_counts(counts, stride, n_lanes, n, lanes)
    else:
        for i in range(n):
            for lane in range(LANES):
                lanes[i * LANES + lane] = counts[min(lane, n_lanes - 1) * stride + i]
