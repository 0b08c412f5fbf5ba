"""A robust centre and unit for a column, so that offsets, units and outliers cost no digits.

They may come from a sample, so they only precondition: no estimate starts from them.

`scratch` holds 3 (rows.padded + PAD) doubles.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs

from .isa cimport PAD, kernel, size
from .types cimport fill

cdef enum:
    SAMPLE = 255  # rows that settle the centre and unit, unless they leave it in doubt

cdef double GOLDEN = 0.6180339887498949
# Just short of a count, so that the quantile is one of the values: a column of two values then has no spread.
cdef double SHORT = 1 - 1e-9


cdef double lower_median(const Rows* rows, const double* column, double* scratch) noexcept nogil:
    return kernel.quantile(column, rows.counts, rows.padded, rows.total / 2 * SHORT, 0, scratch)


cdef bint _top_fills_half(const Rows* rows, const double* column) noexcept nogil:
    """The one way in which a value can fill half the rows and not be the lower median."""
    cdef double top = -INFINITY, count = 0
    cdef size i
    for i in range(rows.padded):
        if column[i] >= top and rows.counts[i] > 0:
            top, count = column[i], rows.counts[i] + (count if column[i] == top else 0)
    return count >= rows.total / 2


cdef bint _suits_all_rows(const Rows* rows, const double* column, bint centred, Location found) noexcept nogil:
    """Whether cuts at a sample's centre, and to either side, leave under half of all the rows in each piece.

    The sample then lies where the rows do, and has not missed a value that fills half of them.
    """
    cdef double reach = found.unit if centred else found.unit / 100, half = rows.n / 2.
    cdef double[3] n_beyond
    kernel.count_beyond(
        column, rows.counts, rows.padded, found.centre - reach, found.centre, found.centre + reach, n_beyond
    )
    cdef double n_low = n_beyond[0], n_under = n_beyond[1], n_high = n_beyond[2]
    if not centred:
        return rows.n - n_low - n_high < half
    return max(n_low, n_under - n_low, rows.n - n_under - n_high, n_high) < half


cdef bint _locate(const Rows* rows, const double* column, bint centred, double* scratch,
                  Location* found) noexcept nogil:
    """Returns false if the answer may hang on which rows were sampled."""
    cdef size n = rows.padded, i
    cdef double* sizes = scratch + 2 * (n + PAD)
    cdef double centre = lower_median(rows, column, scratch) if centred else 0, unit, tiny = 0, huge = 0
    for i in range(n):
        sizes[i] = fabs(column[i] - centre)
    unit = lower_median(rows, sizes, scratch)
    for i in range(n):
        scratch[i] = sizes[i] <= unit / 100
        scratch[n + i] = sizes[i] > unit * 100
    kernel.project(scratch, 0, 1, rows.counts, n, &tiny)
    kernel.project(scratch + n, 0, 1, rows.counts, n, &huge)
    found.continuous = unit > 0
    if unit == 0 and huge > 0:
        unit = kernel.quantile(sizes, rows.counts, n, tiny + huge / 4 * SHORT, 0, scratch)
    unit = unit if unit > 0 else fabs(centre) if centre != 0 else 1
    found.centre, found.unit = centre, max(unit, DBL_MIN)  # its reciprocal must be finite
    return max(tiny, huge) <= 0.3 * rows.total


cdef Location locate(const Rows* rows, const double* column, bint equal_counts, bint centred,
                     double* scratch) noexcept nogil:
    cdef double[SAMPLE + 1] values, ones
    cdef Location found
    cdef Rows sample
    cdef size i
    if equal_counts and rows.n > SAMPLE:
        for i in range(SAMPLE):
            # Multiples of the golden ratio spread evenly, and fall in step with no period in the rows.
            values[i] = column[<size>((i * GOLDEN - <size>(i * GOLDEN)) * rows.n)]
        fill(ones, SAMPLE, 1)
        values[SAMPLE] = ones[SAMPLE] = 0
        sample.padded, sample.counts, sample.total = SAMPLE + 1, ones, SAMPLE
        if _locate(&sample, values, centred, scratch, &found) and _suits_all_rows(rows, column, centred, found):
            return found
    _locate(rows, column, centred, scratch, &found)
    found.continuous = found.continuous and not (centred and _top_fills_half(rows, column))
    return found
