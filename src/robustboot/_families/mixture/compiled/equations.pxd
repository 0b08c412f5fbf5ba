from robustboot._kernels.isa cimport size
from robustboot._solve.compiled.fixed_point cimport FixedPoint

from .components cimport Layout


cdef struct Options:
    Layout layout
    size n_starts
    int max_iter


# A mixture's own part of its Problem. The rows are held less their centres, over their units.
cdef struct Setup:
    Options options
    double* centre
    double* unit


cdef class MixtureEquations(FixedPoint):
    pass


cdef double pass_cost(size n, size k, size d) noexcept nogil
