"""One pass over many rows, cut into slabs that threads may share. Their outputs are combined in order."""

from .threads cimport run_tasks
from .types cimport OK, pieces


cdef struct Sweep:
    const Slabs* slabs
    Pass work
    void* job
    size spacing  # of the slabs' outputs


cdef int _work_on_slab(void* given, size slab) noexcept nogil:
    cdef const Sweep* shared = <Sweep*>given
    cdef size n = shared.slabs.padded, length = pad(pieces(n, SLABS))
    cdef size first = min(slab * length, n)
    shared.work(shared.job, first, min(length, n - first), shared.slabs.partial + slab * shared.spacing)
    return OK


cdef void sweep_many(const Slabs* slabs, Pass work, void* job, int combine, size n_out, double* out) noexcept nogil:
    cdef Sweep shared = Sweep(slabs, work, job, pad(n_out))
    cdef size slab, j
    cdef double part
    fill(slabs.partial, SLABS * shared.spacing, 0)
    run_tasks(slabs.threads, _work_on_slab, &shared, SLABS)
    for slab in range(SLABS):
        for j in range(n_out):
            part = slabs.partial[slab * shared.spacing + j]
            out[j] = max(out[j], part) if combine == LARGEST else out[j] + part
