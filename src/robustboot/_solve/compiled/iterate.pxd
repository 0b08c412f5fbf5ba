from .protocol cimport Equations, Work


cdef int accelerate(Equations equations, Work* work, double* theta, double tolerance, int last_iter) noexcept nogil
