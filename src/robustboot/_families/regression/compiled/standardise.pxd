from robustboot._solve.compiled.protocol cimport Data
from .design cimport Design
from robustboot._kernels.slabs cimport Slabs


cdef int standardise(Design* design, const Data* data, const Slabs* slabs, bint resistant, bint plain) noexcept nogil
