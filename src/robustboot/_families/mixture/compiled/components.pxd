from robustboot._kernels.isa cimport Component, size
from robustboot._kernels.types cimport triangle


cdef enum:
    FULL
    TIED
    DIAG
    SPHERICAL

# A component's sums are the packed triangle of sum c t u (x - mean, 1)(x - mean, 1)', with t its probability
# and u its t weight, and then these.
cdef enum:
    SHARE
    DF_SCORE
    DF_CURVATURE
    N_EXTRA


cdef struct Layout:
    size k, d
    int covariance
    double df
    bint free_df
    # theta is k log proportions, then these three runs. A covariance L D L' is held as log D and L.
    size means, scatters, dfs, n_params
    size n_scatter  # in each covariance
    size n_sums  # of each component


cdef Layout lay_out(size k, size d, int covariance, double df, bint free_df) noexcept nogil
cdef void set_density(Component* component, const double* factor, size d, double log_proportion, double df,
                      double* lower) noexcept nogil
cdef void unpack(const Layout* layout, const double* theta, Component* components, double* whiteners,
                 double* scratch) noexcept nogil
cdef double natural_units(const Layout* layout, const double* theta, const Component* components,
                          double* units) noexcept nogil
cdef void pool_scatters(const Layout* layout, const double* theta, double* scatter, double* lower,
                        double* scratch) noexcept nogil
cdef bint maximise(const Layout* layout, const double* theta, const double* sums, bint expanded, double* scratch,
                   double* out) noexcept nogil
cdef bint has_shrunk(const Layout* layout, const double* before, const double* after) noexcept nogil
cdef void describe(const Layout* layout, const double* theta, const double* centre, const double* unit,
                   double* values) noexcept nogil
cdef void sort_components(const Layout* layout, double* theta) noexcept nogil


cdef inline size scatter_start(const Layout* layout, size j) noexcept nogil:
    return layout.scatters + (0 if layout.covariance == TIED else j * layout.n_scatter)


cdef inline size diagonal_place(const Layout* layout, size a) noexcept nogil:
    return triangle(a) + a if layout.covariance <= TIED else a if layout.covariance == DIAG else 0
