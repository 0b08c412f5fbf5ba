from .design cimport Design
from .isa cimport size
from .team cimport Team
from .types cimport Rows


cdef enum:
    N_STARTS = 5


cdef int deterministic_start(const Design* design, const Rows* pool, size which, double* theta,
                             Team team) noexcept nogil
