from robustboot._kernels.isa cimport Component, size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena, Rows

from .components cimport Layout


# The rows of one mixture, with the scratch for an E step on them. `rows.y` is a column of ones.
cdef struct Stepper:
    const Layout* layout
    const Rows* rows
    Threads threads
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


# A component's rows, after the E step: their weights in its moments, and their extra columns.
cdef struct ComponentTerms:
    const double* weight
    const double* extra
    size n_extra


cdef bint open_stepper(Stepper* stepper, const Layout* layout, const Rows* rows, Threads threads,
                       Arena* arena) noexcept nogil
cdef void expect(Stepper* stepper, const double* counts, size first, size n) noexcept nogil
cdef ComponentTerms component_terms(Stepper* stepper, size j, size start, size n) noexcept nogil
cdef double sum_statistics(Stepper* stepper, const double* theta) noexcept nogil
