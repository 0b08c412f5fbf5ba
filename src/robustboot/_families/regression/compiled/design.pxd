from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Rows


cdef struct Design:
    Rows* rows
    bint intercept, whitened, clipped, any_discrete
    bint far_predictor  # so far that only a design that gives its row full weight can fit that row
    size dominant_row  # one that made the design COLLINEAR by its size alone, or -1
    double largest_response  # in size, once standardised
    double scale_unit  # the user's scale over ours
    double spread_noise  # the rounding that large rows of an exact fit pass on to the rest
    double* centre  # of each column, then of y
    double* unit
    double* continuous  # one or zero: see columns.Location
    double* huge  # for each column, then y, the size at which an entry leaves the others no digits
    double* negligible  # for each column, a pivot that is rounding error
    double* metric  # the design's Gram matrix per row, with far rows drawn in
    double* to_standard  # upper triangular: coefficients of the standardised columns from ours
    double* from_standard  # its inverse


cdef size design_size(size p) noexcept nogil
cdef void place_design(Design* design, Rows* rows, double* memory) noexcept nogil
cdef void standard_coefficients(const Design* design, const double* beta, double* out) noexcept nogil
cdef void user_direction(const Design* design, const double* beta, double* out) noexcept nogil
cdef void exact_direction(const Design* design, const double* direction, double* out) noexcept nogil
cdef size factorise_gram(const Design* design, double* gram, double* factor, double* scratch,
                         double* drift, Threads threads) noexcept nogil
