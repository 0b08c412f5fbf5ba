# What the modules of the fast engine share: status codes, counted rows, and scratch memory.

from libc.stdint cimport uint8_t
from libc.stdlib cimport free, malloc

from .isa cimport PAD, size


# Those of robustboot.Status, from better to worse, and then some that never reach a user.
cdef enum:
    OK
    NOT_CONVERGED
    EXACT_FIT
    SINGULAR
    COLLAPSED
    COLLINEAR
    TOO_FEW_ROWS
    NOT_FINITE
    UNUSABLE_SCALE
    NO_MEMORY
    INTERRUPTED
    UNDECIDED  # a one-step replicate that may be the start of a collapse

cdef enum:
    LANE_ROWS = 128  # rows whose lanes stay in the first-level cache


# A resample's counts: bytes where they are small whole numbers.
ctypedef fused count_t:
    uint8_t
    double


cdef struct Rows:
    size n, p
    size padded  # n rounded up to PAD; padding rows are zero
    size stride  # between columns
    double* z  # p columns
    double* y  # the column after them
    double* counts
    double* leverage  # of one copy of each row, in the whole design; set only for a search
    double total  # of the counts


# Scratch is a chain of allocations, so that one call frees it and a sanitizer sees each array's bounds.
cdef struct Arena:
    void* last
    bint failed


cdef inline Arena new_arena() noexcept nogil:
    return Arena(NULL, False)


cdef inline double* align(void* address) noexcept nogil:
    return <double*>((<size_t>address + 63) & ~<size_t>63)


cdef inline double* take(Arena* arena, size n) noexcept nogil:
    """Room for n doubles, on a cache line. Check `arena.failed` before using any of a run of takes."""
    cdef void** block = <void**>malloc(n * sizeof(double) + 64)
    if block == NULL:
        arena.failed = True
        return NULL
    block[0] = arena.last
    arena.last = block
    return align(block + 1)


cdef inline int release(Arena* arena, int status) noexcept nogil:
    """Free the arena and pass `status` on."""
    cdef void** block
    while arena.last != NULL:
        block = <void**>arena.last
        arena.last = block[0]
        free(block)
    return status


cdef inline size pieces(size n, size length) noexcept nogil:
    return (n + length - 1) // length


cdef inline size pad(size n) noexcept nogil:
    return pieces(n, PAD) * PAD


cdef inline size column_stride(size n) noexcept nogil:
    # An odd number of cache lines, so that columns do not compete for the same cache sets.
    return pad(n) | PAD


cdef inline size triangle(size n) noexcept nogil:
    return n * (n + 1) // 2


cdef inline void fill(double* values, size n, double value) noexcept nogil:
    cdef size i
    for i in range(n):
        values[i] = value


cdef inline void copy(double* to, const double* source, size n) noexcept nogil:
    cdef size i
    for i in range(n):
        to[i] = source[i]


cdef inline double dot(const double* a, const double* b, size n) noexcept nogil:
    cdef size i
    cdef double total = 0
    for i in range(n):
        total += a[i] * b[i]
    return total


cdef inline size rows_size(size n, size p) noexcept nogil:
    return (p + 3) * column_stride(n)


cdef inline void place_rows(Rows* rows, double* memory, size n, size p) noexcept nogil:
    rows.n, rows.p, rows.padded, rows.stride = n, p, pad(n), column_stride(n)
    rows.z = memory
    rows.y = memory + p * rows.stride
    rows.counts = rows.y + rows.stride
    rows.leverage = rows.counts + rows.stride


cdef inline void clear_padding(Rows* rows) noexcept nogil:
    cdef size j
    for j in range(rows.p + 3):
        fill(rows.z + j * rows.stride + rows.n, rows.stride - rows.n, 0)


cdef inline void load_counts(Rows* rows, const count_t* counts) noexcept nogil:
    cdef double[PAD] sums  # several at once, so that the loop is vectorised
    cdef double* own = rows.counts
    cdef size i, k
    for i in range(rows.n):
        own[i] = counts[i]
    fill(own + rows.n, rows.padded - rows.n, 0)
    fill(sums, PAD, 0)
    for i in range(rows.padded // PAD):
        for k in range(PAD):
            sums[k] += own[i * PAD + k]
    rows.total = 0
    for k in range(PAD):
        rows.total += sums[k]
