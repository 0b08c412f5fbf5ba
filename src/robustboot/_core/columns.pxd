from .types cimport Rows


cdef struct Location:
    double centre, unit
    bint continuous  # whether the median absolute deviation is positive


cdef Location locate(const Rows* rows, const double* column, bint equal_counts, bint centred,
                     double* scratch) noexcept nogil
cdef double lower_median(const Rows* rows, const double* column, double* scratch) noexcept nogil
