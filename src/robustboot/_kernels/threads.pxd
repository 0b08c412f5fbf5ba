from libc.stdint cimport uint8_t

from .isa cimport size

ctypedef int (*Task)(void* job, size index) noexcept nogil


cdef struct Threads:
    const uint8_t* stop  # see robustboot._engine.STOP; NULL if nothing can stop this call
    void* thread_pool  # NULL without threads


cdef class ThreadPool:
    cdef Threads threads
    cdef object pool, error
    cdef bytearray stop


cdef bint needs_attending(double multiplications) except -1
cdef Threads current_threads() except *
cdef int conclude(Threads threads, int status) except -1
cdef ThreadPool pool_for(double multiplications, int workers)
cdef int run_tasks(Threads threads, Task task, void* job, size n_tasks) noexcept nogil


cdef inline Threads no_threads() noexcept nogil:
    return Threads(NULL, NULL)


cdef inline Threads alone(Threads threads) noexcept nogil:
    return Threads(threads.stop, NULL)


cdef inline bint interrupted(Threads threads) noexcept nogil:
    """Once true it stays so. A loop may then leave its output unfinished, since `conclude` will raise."""
    return threads.stop != NULL and (<const volatile uint8_t*>threads.stop)[0]
