from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Rows

from .components cimport Layout


cdef struct Clustering:
    const Rows* rows
    double* nearest  # squared distance to the nearest centre
    double* label
    double* distance
    double* weight
    double* selection
    Threads threads


cdef void assign(Clustering* clustering, const double* centre, double label) noexcept nogil
cdef void add_centre(Clustering* clustering, bint greedy, uint64_t key, size j, double* centre,
                     double* trial) noexcept nogil
cdef void seed_centres(Clustering* clustering, size k, bint greedy, uint64_t key, double* centres,
                       double* trial) noexcept nogil
cdef void cluster(Clustering* clustering, const Layout* layout, size n_steps, double* theta,
                  double* sums) noexcept nogil
