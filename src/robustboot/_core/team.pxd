from .isa cimport size

ctypedef int (*Task)(void* job, size index) noexcept nogil


cdef struct Team:
    void* owner
    bint stopped, has_threads


cdef class Crew:
    cdef Team team
    cdef object pool, error


cdef int share(Team* team, Task task, void* job, size n_tasks) noexcept nogil
cdef bint interrupted(Team* team) noexcept nogil
cdef Crew crew_for(double multiplications, int workers)
cdef Team* team_of(Crew crew) noexcept
