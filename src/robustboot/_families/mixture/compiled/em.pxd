from libc.stdint cimport uint8_t

from .components cimport Layout
from robustboot._kernels.isa cimport Component, size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena, Rows, count_t


# The rows of one mixture, with the scratch to iterate on them. `rows.y` is a column of ones.
cdef struct Stepper:
    const Layout* layout
    Rows rows
    Threads threads
    int n_iter
    Component* components
    double* whiteners
    # Columns of BLOCK rows: see the memberships kernel and `component_terms`.
    double* centred
    double* share
    double* weight
    double* tail
    double* extra
    double* log_density
    double* moments  # for each component, d + 1 by d + 1, and then N_EXTRA
    double* sums
    double* scratch
    double* points  # five thetas


# A component's rows, after the E step: their weights in its moments, and their extra columns.
cdef struct Terms:
    const double* weight
    const double* extra
    size n_extra


cdef bint open_stepper(Stepper* stepper, const Layout* layout, const Rows* rows, Threads threads,
                       Arena* arena) noexcept nogil
cdef void expect(Stepper* stepper, size first, size n) noexcept nogil
cdef Terms component_terms(Stepper* stepper, size j, size n) noexcept nogil
cdef double sum_statistics(Stepper* stepper, const double* theta) noexcept nogil
cdef int converge(Stepper* stepper, double* theta, double tolerance, int max_iter,
                  double* log_likelihood) noexcept nogil
cdef int step_once(Stepper* stepper, const double* theta, const count_t* counts, size n_resamples, double* out,
                   uint8_t* statuses) noexcept nogil
