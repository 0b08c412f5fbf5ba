"""Lets a long compiled fit use Python's threads and hear Ctrl-C.

A fit cuts its work into tasks in a way that depends on the data alone, so the threads change no bit of the
result. With a NULL team the tasks run in order and the GIL is never taken.
"""

from cpython.exc cimport PyErr_CheckSignals

from .types cimport INTERRUPTED, OK


cdef class Crew:
    """Owns a team's threads. `close` raises whatever stopped the fit."""

    def __init__(self, int workers):
        self.team = Team(<void*>self, False, workers > 1)
        if workers > 1:
            from concurrent.futures import ThreadPoolExecutor
            self.pool = ThreadPoolExecutor(workers)

    def close(self):
        if self.pool is not None:
            self.pool.shutdown()
        if self.error is not None:
            raise self.error


cdef class _Call:
    cdef Task task
    cdef void* job

    def __call__(self, size index):
        cdef int status
        with nogil:
            status = self.task(self.job, index)
        return status


cdef Crew crew_for(double multiplications, int workers):
    """None for a fit of under some tens of milliseconds, which needs neither threads nor to hear Ctrl-C."""
    return Crew(workers) if multiplications > 2e8 else None


cdef Team* team_of(Crew crew) noexcept:
    return NULL if crew is None else &crew.team


cdef int _stop(Crew crew, error) noexcept:
    crew.team.stopped = True
    crew.error = error
    return INTERRUPTED


# Cython takes the GIL on leaving any function that has a `with gil` block, even if the block was not reached.
# So whatever needs the GIL is a function of its own.
cdef bint _hears_signal(Team* team) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        _stop(<Crew>team.owner, error)
    return team.stopped


cdef bint interrupted(Team* team) noexcept nogil:
    return team != NULL and _hears_signal(team)


cdef int _share_among_threads(Team* team, Task task, void* job, size n_tasks) noexcept with gil:
    cdef Crew crew = <Crew>team.owner
    cdef _Call call = _Call()
    call.task, call.job = task, job
    try:
        return max(crew.pool.map(call, range(n_tasks)))
    except BaseException as error:
        _stop(crew, error)
        # The tasks write to this caller's memory, so they must end before it goes on.
        crew.pool.shutdown(cancel_futures=True)
        return INTERRUPTED


cdef int share(Team* team, Task task, void* job, size n_tasks) noexcept nogil:
    """Run task(job, 0), ..., task(job, n_tasks - 1), and return the worst status. Tasks may not share."""
    cdef size index
    cdef int status = OK
    if interrupted(team):
        return INTERRUPTED
    if team != NULL and team.has_threads and n_tasks > 1:
        return _share_among_threads(team, task, job, n_tasks)
    for index in range(n_tasks):
        status = max(status, task(job, index))
        if interrupted(team):
            return INTERRUPTED
    return status
