"""Lets a long compiled call use Python's threads, and stop when it is told to.

A call cuts its work into tasks in a way that depends on the data alone, so the threads change no bit of the
result. Without threads the tasks run in order and the GIL is never taken.
"""

import threading

from .types cimport INTERRUPTED, OK, check_memory

from .parallel import STOP, Stopped

cdef double LONG = 2e8  # multiplications: some tens of milliseconds


cdef bint needs_attending(double multiplications) except -1:
    """Whether a call would leave the main thread deaf to Ctrl-C. It must then repeat itself under `attend`."""
    return multiplications > LONG and STOP.get() is None and threading.current_thread() is threading.main_thread()


cdef Threads current_threads() except *:
    cdef bytearray flag = STOP.get()
    return no_threads() if flag is None else Threads(<uint8_t*>flag, NULL)


cdef int conclude(Threads threads, int status) except -1:
    if interrupted(threads):
        raise Stopped
    return check_memory(status)


cdef class ThreadPool:
    """Owns a threads's threads. `close` raises whatever kept them from working."""

    def __init__(self, int workers):
        self.threads = current_threads()
        if workers > 1:
            from concurrent.futures import ThreadPoolExecutor
            self.pool, self.stop = ThreadPoolExecutor(workers), STOP.get() or bytearray(1)
            self.threads = Threads(<uint8_t*>self.stop, <void*>self)

    def close(self):
        if self.pool is not None:
            self.pool.shutdown()
        if self.error is not None:
            raise self.error


cdef ThreadPool pool_for(double multiplications, int workers):
    return ThreadPool(workers if multiplications > LONG else 1)


cdef class _Call:
    cdef Task task
    cdef void* job

    def __call__(self, size index):
        cdef int status
        with nogil:
            status = self.task(self.job, index)
        return status


# Cython takes the GIL on leaving any function that has a `with gil` block, even if the block was not reached.
# So whatever needs the GIL is a function of its own.
cdef int _share_among_threads(Threads threads, Task task, void* job, size n_tasks) noexcept with gil:
    cdef ThreadPool thread_pool = <ThreadPool>threads.thread_pool
    cdef _Call call = _Call()
    call.task, call.job = task, job
    try:
        return max(thread_pool.pool.map(call, range(n_tasks)))
    except BaseException as error:
        thread_pool.error, thread_pool.stop[0] = error, True
        # The tasks write to this caller's memory, so they must end before it goes on.
        thread_pool.pool.shutdown(cancel_futures=True)
        return INTERRUPTED


cdef int run_tasks(Threads threads, Task task, void* job, size n_tasks) noexcept nogil:
    """Run task(job, 0), ..., task(job, n_tasks - 1), and return the worst status. Tasks may not share."""
    cdef size index
    cdef int status = OK
    if threads.thread_pool != NULL and n_tasks > 1 and not interrupted(threads):
        status = _share_among_threads(threads, task, job, n_tasks)
    else:
        for index in range(n_tasks):
            if not interrupted(threads):
                status = max(status, task(job, index))
    return INTERRUPTED if interrupted(threads) else status
