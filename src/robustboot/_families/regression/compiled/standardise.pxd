from .design cimport Data, Design
from robustboot._kernels.slabs cimport Slabs


cdef int standardise(Design* design, const Data* data, const Slabs* slabs, bint resistant, bint plain) noexcept nogil
