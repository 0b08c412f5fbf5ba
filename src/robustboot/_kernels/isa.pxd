from libc.stdint cimport uint8_t, uint64_t


cdef extern from "kernels.h" nogil:
    enum:
        PAD "RB_PAD"
        LANES "RB_LANES"
        BLOCK "RB_BLOCK"
    enum:
        SQUARED "RB_SQUARED"
        HUBER "RB_HUBER"
        TUKEY "RB_TUKEY"
        FAIR "RB_FAIR"
        STUDENT "RB_STUDENT"
        CAUCHY "RB_CAUCHY"
        WELSCH "RB_WELSCH"
        TRUNCATED "RB_TRUNCATED"
        GEMAN "RB_GEMAN"
        LQQ "RB_LQQ"
        HAMPEL "RB_HAMPEL"
        OPTIMAL "RB_OPTIMAL"
    const double SINGULAR_PIVOT "RB_SINGULAR"

    ctypedef Py_ssize_t size "rb_size"

    ctypedef struct Loss "rb_loss":
        int kind
        double tuning, second, third

    ctypedef struct Component "rb_component":
        const double* mean
        const double* whitener
        double offset, df
        bint diagonal

    ctypedef struct Rough "rb_rough":
        size n, p
        double total, tuning, inside
        const double* negligible
        float* columns
        float* counts
        float* products
        float* squares
        float* entries
        double* moments
        double* factor

    ctypedef struct Kernels "rb_kernels":
        const char* name
        void loss_rows(const Loss*, const double*, double, size, double*, double*, double*) noexcept nogil
        void loss_sums(const Loss*, const double*, const double*, double, double, size, double*) noexcept nogil
        void working_weights(const Loss*, const double*, const double*, double, int, double, size, double*,
                             double*) noexcept nogil
        void lane_weights(const Loss*, double*, const double*, double, size) noexcept nogil
        void lane_rho_sums(const Loss*, const double*, const double*, double, size, double*) noexcept nogil
        int to_columns(const double*, size, size, size, size, double*, size) noexcept nogil
        double standardise(double*, double, double, double, const double*, size) noexcept nogil
        void raise_one_plus(double*, const double*, size) noexcept nogil
        void residuals(const double*, size, size, const double*, const double*, size, double*) noexcept nogil
        double largest_move(const double*, const double*, const double*, double, size) noexcept nogil
        void count_beyond(const double*, const double*, size, double, double, double, double*) noexcept nogil
        void project(const double*, size, size, const double*, size, double*) noexcept nogil
        void gram(const double*, size, size, const double*, size, double*) noexcept nogil
        void product(const double*, size, size, size, size, const double*, size, size, double*,
                     size) noexcept nogil
        void squared_norms(const double*, const double*, size, size, size, double*) noexcept nogil
        void lane_moments(const double*, size, size, const double*, const double*, const double*, size,
                          const double*, size, double*) noexcept nogil
        void lane_solve(const double*, size, const double*, double*, double*, double*, const uint8_t*) noexcept nogil
        void lane_absorb(const double*, size, double*, double*, double*, double*) noexcept nogil
        void lane_gather(const double*, size, size, const size*, double*) noexcept nogil
        void lane_counts(const uint8_t*, size, size, size, double*) noexcept nogil
        bint rough_screen(const Rough*, double, double*, double*) noexcept nogil
        bint rough_refine(const Rough*, int, double*, double*) noexcept nogil
        double quantile(const double*, const double*, size, double, double, double*) noexcept nogil
        void draw_counts(uint64_t, size, size, uint8_t*) noexcept nogil
        void lane_draw(const uint64_t*, size, const size*, size, size*) noexcept nogil
        void memberships(const Component*, size, const double*, size, size, const double*, size, double*,
                         double*, double*, double*, double*) noexcept nogil

    const Kernels* supported "rb_supported"(int rank)
    uint64_t random_bits "rb_random"(uint64_t key, uint64_t index)


# Set once, at import.
cdef const Kernels* kernel


cdef inline Loss simple_loss(int kind, double tuning) noexcept nogil:
    return Loss(kind, tuning, 0, 0)
