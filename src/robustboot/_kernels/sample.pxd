from libc.stdint cimport uint64_t

from .types cimport Arena, Rows


cdef bint sample_rows(const Rows* source, double wanted, uint64_t key, Rows* sample, Arena* arena) noexcept nogil
