from .types cimport Rows


cdef struct Location:
    double centre, unit
    bint continuous  # whether no one value fills half the rows; if uncentred, whether zero does not


cdef Location locate(const Rows* rows, const double* column, bint equal_counts, bint centred,
                     double* scratch) noexcept nogil
cdef double lower_median(const Rows* rows, const double* column, double* scratch) noexcept nogil


cdef inline double farthest() noexcept nogil:
    """Standardised values stop here, so that their squares are finite."""
    return 1e100
