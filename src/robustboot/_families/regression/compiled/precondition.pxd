from libc.stdint cimport uint8_t

from robustboot._kernels.slabs cimport Slabs
from robustboot._solve.compiled.protocol cimport Data

from .design cimport Design


cdef int precondition(Design* design, const Data* data, const Slabs* slabs, double min_rows, bint resistant,
                      bint plain, uint8_t* dependent) noexcept nogil
