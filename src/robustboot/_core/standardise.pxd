from .design cimport Data, Design
from .slabs cimport Slabs


cdef int standardise(Design* design, const Data* data, const Slabs* slabs, bint resistant, bint plain) noexcept nogil
