from libc.stdint cimport uint8_t

from .isa cimport size

ctypedef int (*Task)(void* job, size index) noexcept nogil


cdef struct Team:
    const uint8_t* stop  # see robustboot._engine.STOP; NULL if nothing can stop this call
    void* crew  # NULL without threads


cdef class Crew:
    cdef Team team
    cdef object pool, error
    cdef bytearray stop


cdef bint needs_attending(double multiplications) except -1
cdef Team current_team() except *
cdef int conclude(Team team, int status) except -1
cdef Crew crew_for(double multiplications, int workers)
cdef int share(Team team, Task task, void* job, size n_tasks) noexcept nogil


cdef inline Team no_team() noexcept nogil:
    return Team(NULL, NULL)


cdef inline Team alone(Team team) noexcept nogil:
    return Team(team.stop, NULL)


cdef inline bint interrupted(Team team) noexcept nogil:
    """Once true it stays so. A loop may then leave its output unfinished, since `conclude` will raise."""
    return team.stop != NULL and (<const volatile uint8_t*>team.stop)[0]
