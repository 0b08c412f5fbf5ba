from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena

from .stages cimport Fit


cdef double greatest_leverage(const Fit* fit, double* root, double* mass, Threads threads,
                              Arena* arena) noexcept nogil
