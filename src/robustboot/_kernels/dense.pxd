from .isa cimport size


cdef void set_identity(double* matrix, size p) noexcept nogil
cdef size factorise(const double* matrix, size p, const double* negligible, double* factor) noexcept nogil
cdef void solve(const double* factor, size p, double* x) noexcept nogil
cdef void null_vector(const double* factor, size p, size dropped, double* x) noexcept nogil
cdef void whitener(const double* factor, size p, double* lower) noexcept nogil
cdef void square_root(const double* factor, size p, double* lower) noexcept nogil
cdef void invert(double* matrix, size p, double* inverse) noexcept nogil
cdef void symmetrise(double* matrix, size p) noexcept nogil
cdef void multiply(const double* a, const double* b, size m, size depth, size n, double* c) noexcept nogil
