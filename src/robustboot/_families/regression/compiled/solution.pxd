from .design cimport Data
from robustboot._kernels.types cimport Spec


cdef void read_spec(given, Spec* spec) except *
cdef Data view_data(const double[:, :] x, const double[:] y, bint intercept, const double[::1] counts,
                    const double[::1] precisions) noexcept
