from .isa cimport size
from .threads cimport Threads
from .types cimport Arena, Rows, fill, pad, take

# Add what these rows contribute to `out`. `first` and `n` are multiples of PAD.
ctypedef void (*Pass)(void* job, size first, size n, double* out) noexcept nogil

cdef enum:
    SLABS = 8
    SLAB_ENTRIES = 1 << 19  # data smaller than this are one slab

# How the slabs' outputs combine.
cdef enum:
    SUM
    LARGEST


cdef struct Slabs:
    Threads threads
    size padded
    double* partial  # each slab's outputs; NULL for one slab


cdef void sweep_many(const Slabs* slabs, Pass work, void* job, int combine, size n_out, double* out) noexcept nogil


cdef inline Slabs cut_slabs(const Rows* rows, Threads threads, Arena* arena) noexcept nogil:
    """With room for a p by p matrix and a vector from each."""
    cdef Slabs slabs = Slabs(threads, rows.padded, NULL)
    if rows.n * (rows.p + 1) >= SLAB_ENTRIES:
        slabs.partial = take(arena, SLABS * pad(rows.p * rows.p + rows.p + 4))
    return slabs


cdef inline void sweep(const Slabs* slabs, Pass work, void* job, int combine, size n_out, double* out) noexcept nogil:
    fill(out, n_out, 0)
    if slabs.partial == NULL:
        work(job, 0, slabs.padded, out)
    else:
        sweep_many(slabs, work, job, combine, n_out, out)
