from libc.stdint cimport uint8_t

from .design cimport Design
from robustboot._kernels.slabs cimport Slabs


cdef int whiten(Design* design, const Slabs* slabs, bint resistant, uint8_t* dependent) noexcept nogil
