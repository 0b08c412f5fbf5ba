from libc.stdint cimport uint8_t

from .isa cimport size
from .types cimport Arena

ctypedef int (*Task)(void* job, size index) noexcept nogil


# What compiled code needs of its `Call`. All NULL if it has none, and so can be neither stopped nor shared.
cdef struct Threads:
    const uint8_t* stop  # see parallel.STOP
    const uint8_t* failed
    void* call
    bint shares


cdef class Call:
    cdef Threads threads
    cdef Arena arena
    cdef object pool, error
    cdef bytearray stop
    cdef uint8_t failed
    cdef int conclude(self, int status) except -1


cdef bint needs_attending(double multiplications) except -1
cdef Call call_with_workers(double multiplications, int workers)
cdef int fail(Threads threads, object error) noexcept
cdef int run_tasks(Threads threads, Task task, void* job, size n_tasks) noexcept nogil


cdef inline Threads no_threads() noexcept nogil:
    return Threads(NULL, NULL, NULL, False)


cdef inline Threads alone(Threads threads) noexcept nogil:
    """For a task, which may not share its own work."""
    threads.shares = False
    return threads


cdef inline bint interrupted(Threads threads) noexcept nogil:
    """Once true it stays so. A loop may then leave its output unfinished, since `conclude` will raise."""
    return threads.stop != NULL and (
        (<const volatile uint8_t*>threads.stop)[0] or (<const volatile uint8_t*>threads.failed)[0]
    )


cdef inline bint next_block(size* first, size* n, size stop, size length, Threads threads) noexcept nogil:
    """Step from `first` to `stop`, `length` items at a time, unless the call is interrupted.

    `n` starts at zero. Once this has returned false both are zero, ready for another pass.
    """
    first[0] += n[0]
    n[0] = min(length, stop - first[0])
    if n[0] <= 0 or interrupted(threads):
        first[0] = n[0] = 0
    return n[0] > 0
