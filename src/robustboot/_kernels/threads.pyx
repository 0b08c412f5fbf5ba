"""Lets a long compiled call use Python's threads, and stop when it is told to.

A call cuts its work into tasks in a way that depends on the data alone, so the threads change no bit of the
result. Without threads the tasks run in order and the GIL is never taken.
"""

import threading

from .types cimport INTERRUPTED, NO_MEMORY, OK, release

from .parallel import STOP, Stopped

# In multiplications: some tens of milliseconds, and some tenths of a second.
cdef double WORTH_SHARING = 2e8
cdef double WORTH_ATTENDING = 2e9


cdef bint needs_attending(double multiplications) except -1:
    """Whether a call would leave the main thread deaf to Ctrl-C. It must then repeat itself under `attend`."""
    return (
        multiplications > WORTH_ATTENDING and STOP.get() is None
        and threading.current_thread() is threading.main_thread()
    )


cdef class Call:
    """Owns what one compiled call uses: its scratch, its threads, and any exception from Python code under it."""

    def __cinit__(self):
        self.stop = STOP.get() or bytearray(1)
        self.threads = Threads(<uint8_t*>self.stop, &self.failed, <void*>self, False)

    def __dealloc__(self):
        release(&self.arena, OK)

    cdef int conclude(self, int status) except -1:
        """Raise whatever kept the call from finishing."""
        error, self.error = self.error, None
        if self.pool is not None:
            self.pool.shutdown()
        if error is not None:
            raise error
        if interrupted(self.threads):
            raise Stopped
        if status == NO_MEMORY or self.arena.failed:
            raise MemoryError("no memory for the scratch of this fit")
        return status


cdef Call call_with_workers(double multiplications, int workers):
    cdef Call call = Call()
    if workers > 1 and multiplications > WORTH_SHARING:
        from concurrent.futures import ThreadPoolExecutor
        call.pool, call.threads.shares = ThreadPoolExecutor(workers), True
    return call


cdef int fail(Threads threads, object error) noexcept:
    """Stop the call, which raises the first such error as it concludes."""
    cdef Call call = <Call>threads.call
    if not call.failed:
        call.error, call.failed = error, True
    return INTERRUPTED


cdef class _Runner:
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
    pool = (<Call>threads.call).pool
    cdef _Runner runner = _Runner()
    runner.task, runner.job = task, job
    try:
        return max(pool.map(runner, range(n_tasks)))
    except BaseException as error:
        fail(threads, error)
        # The tasks write to this caller's memory, so they must end before it goes on.
        pool.shutdown(cancel_futures=True)
        return INTERRUPTED


cdef int run_tasks(Threads threads, Task task, void* job, size n_tasks) noexcept nogil:
    """Run task(job, 0), ..., task(job, n_tasks - 1), and return the worst status."""
    cdef size index
    cdef int status = OK
    if threads.shares and n_tasks > 1 and not interrupted(threads):
        status = _share_among_threads(threads, task, job, n_tasks)
    else:
        for index in range(n_tasks):
            if not interrupted(threads):
                status = max(status, task(job, index))
    return INTERRUPTED if interrupted(threads) else status
