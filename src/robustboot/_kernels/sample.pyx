"""Random samples of counted rows."""

from .isa cimport random_bits, size
from .types cimport clear_padding, place_rows, rows_size, take


cdef inline double _chance(const Rows* rows, size i, double wanted) noexcept nogil:
    return min(1., rows.counts[i] * wanted * max(1 / rows.total, rows.leverage[i] / (2 * rows.p)))


cdef bint sample_rows(const Rows* source, double wanted, uint64_t key, Rows* sample,
                      Arena* arena) noexcept nogil:
    """Copy the counted rows or, if there are more than `wanted`, about that many.

    Rows of high leverage, such as those of a rare level, are taken more often and counted for less, so that
    the sample has full rank and the same objective on average.
    """
    cdef size i, j, k, n = 0
    cdef size* chosen = <size*>take(arena, source.n)
    cdef bint thinned
    cdef double shrink = 1
    if arena.failed:
        return False
    for i in range(source.n):
        n += source.counts[i] > 0
    thinned, n = n > wanted, 0
    for i in range(source.n):
        chosen[n] = i
        if thinned:
            n += <long long>(random_bits(key, i) >> 11) < _chance(source, i, wanted) * 9007199254740992.
        else:
            n += source.counts[i] > 0
    cdef double* memory = take(arena, rows_size(n, source.p))
    if arena.failed:
        return False
    place_rows(sample, memory, n, source.p)
    for j in range(source.p + 1):
        for k in range(n):
            sample.z[j * sample.stride + k] = source.z[j * source.stride + chosen[k]]
    clear_padding(sample)
    sample.total = 0
    shrink = wanted / source.total
    for k in range(n):
        sample.counts[k], sample.leverage[k] = source.counts[chosen[k]], source.leverage[chosen[k]]
        if thinned:
            sample.counts[k] *= shrink / _chance(source, chosen[k], wanted)
            sample.leverage[k] /= shrink
        sample.total += sample.counts[k]
    return True
