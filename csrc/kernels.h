/* The vector kernels, as one table of functions for each instruction set.
 *
 * Two layouts run through them.
 *   rows:  a vector holds consecutive rows of one column. Columns lie `stride` doubles apart, and `n`
 *          is a multiple of RB_PAD; padding rows are zero and have count zero.
 *   lanes: a vector holds the same entry of different problems (candidates or replicates). Every
 *          entry is RB_LANES consecutive doubles, and no lane's result depends on another lane.
 *
 * Kernels allocate nothing, keep no state, and sum in a fixed order.
 */
#ifndef RB_KERNELS_H
#define RB_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* A block of rows is an odd number of cache lines, so that columns a block apart do not share cache sets. */
enum { RB_PAD = 8, RB_LANES = 32, RB_BLOCK = 520 };

/* In the order of LossKind. RB_TRUNCATED and RB_GEMAN serve only in scale equations. */
#define RB_EACH_LOSS(X, call) \
    X(RB_SQUARED, call) X(RB_HUBER, call) X(RB_TUKEY, call) X(RB_FAIR, call) X(RB_CAUCHY, call) \
    X(RB_WELSCH, call) X(RB_STUDENT, call) X(RB_TRUNCATED, call) X(RB_GEMAN, call) \
    X(RB_LQQ, call) X(RB_HAMPEL, call) X(RB_OPTIMAL, call)
#define RB_LOSS_NAME(name, unused) name,
enum { RB_EACH_LOSS(RB_LOSS_NAME, 0) };

typedef struct {
    int kind;
    double tuning, second, third; /* only some losses have three constants */
} rb_loss;

/* One mixture component. log density = offset - distance / 2 for a normal one (df = 0), and
 * offset - (df + d) / 2 log(1 + distance / df) for a t, with distance = |whitener (x - mean)|^2. */
typedef struct {
    const double *mean, *whitener;
    double offset, df;
    int diagonal; /* whether the whitener is */
} rb_component;

typedef ptrdiff_t rb_size;

/* A regression's rows in single precision, in columns `n` apart, with scratch. `n` is even. */
typedef struct {
    rb_size n, p;
    double total, tuning;
    double inside; /* the total less the target of the scale's equation, in ceilings of rho */
    const double *negligible; /* as for lane_solve */
    float *columns, *counts; /* the columns are (z, y) */
    float *products; /* of the counts and two columns: a triangle packed by rows */
    float *squares; /* n entries of lanes */
    float *entries; /* as many entries of lanes as there are products, and so are the next two */
    double *moments, *factor;
} rb_rough;

/* X(result, name, parameters); each kernel's formula stands at its definition. */
#define RB_EACH_KERNEL(X) \
    /* losses.c */ \
    X(void, loss_rows, (const rb_loss *loss, const double *r, double scale, rb_size n, double *rho, \
                        double *weight, double *dpsi)) \
    X(void, loss_sums, (const rb_loss *loss, const double *r, const double *counts, double scale, double noise, \
                        rb_size n, double *sums)) \
    X(void, working_weights, (const rb_loss *loss, const double *r, const double *counts, double scale, \
                              int newton, double carry, rb_size n, double *curvature, double *score)) \
    X(void, lane_weights, (const rb_loss *loss, double *r, const double *counts, double beyond, rb_size n)) \
    X(void, lane_rho_sums, (const rb_loss *loss, const double *r, const double *counts, double scale, rb_size n, \
                            double *sums)) \
    /* rows.c */ \
    X(int, to_columns, (const double *x, rb_size x_row, rb_size x_column, rb_size n, rb_size p, double *z, \
                        rb_size stride)) \
    X(double, standardise, (double *column, double centre, double unit, double bound, const double *factor, \
                            rb_size n)) \
    X(void, raise_one_plus, (double *x, const double *power, rb_size n)) \
    X(void, residuals, (const double *z, rb_size stride, rb_size p, const double *beta, const double *y, \
                        rb_size n, double *r)) \
    X(double, largest_move, (const double *before, const double *after, const double *counts, \
                             double scale, rb_size n)) \
    X(void, count_beyond, (const double *values, const double *counts, rb_size n, double low, double middle, \
                           double high, double *found)) \
    X(void, project, (const double *z, rb_size stride, rb_size p, const double *score, rb_size n, \
                      double *sums)) \
    X(void, gram, (const double *z, rb_size stride, rb_size p, const double *weight, rb_size n, \
                   double *sums)) \
    /* products.c */ \
    X(void, product, (const double *a, rb_size a_row, rb_size a_column, rb_size m, rb_size depth, \
                      const double *b, rb_size b_row, rb_size width, double *c, rb_size c_row)) \
    X(void, squared_norms, (const double *lower, const double *z, rb_size stride, rb_size p, rb_size n, \
                            double *norms)) \
    X(void, lane_moments, (const double *z, rb_size stride, rb_size p, const double *last, \
                           const double *weight, const double *extra, rb_size n_extra, \
                           const double *lanes, rb_size n, double *sums)) \
    /* lanes.c */ \
    X(void, lane_solve, (const double *moments, rb_size p, const double *negligible, double *factor, \
                         double *solution, double *dropped, const uint8_t *stop)) \
    X(void, lane_absorb, (const double *row, rb_size p, double *projector, double *direction, \
                          double *beta, double *rank)) \
    X(void, lane_gather, (const double *z, rb_size stride, rb_size p, const rb_size *rows, double *lanes)) \
    X(void, lane_counts, (const uint8_t *counts, rb_size stride, rb_size n_lanes, rb_size n, \
                          double *lanes)) \
    /* rough.c */ \
    X(int, rough_screen, (const rb_rough *rough, double rival, double *beta, double *scales)) \
    X(int, rough_refine, (const rb_rough *rough, int n_steps, double *beta, double *scales)) \
    /* select.c */ \
    X(double, quantile, (const double *values, const double *counts, rb_size n, double below, \
                         double guess, double *scratch)) \
    /* draws.c */ \
    X(void, draw_counts, (uint64_t key, rb_size start, rb_size stop, uint8_t *counts)) \
    X(void, lane_draw, (const uint64_t *keys, rb_size draw, const rb_size *tickets, rb_size n_tickets, \
                        rb_size *rows)) \
    /* mixture.c */ \
    X(void, memberships, (const rb_component *components, rb_size k, const double *x, rb_size stride, \
                          rb_size d, const double *counts, rb_size n, double *centred, double *share, \
                          double *weight, double *tail, double *log_mixture))

#define RB_KERNEL_FIELD(result, name, parameters) result(*name) parameters;
typedef struct {
    const char *name;
    RB_EACH_KERNEL(RB_KERNEL_FIELD)
} rb_kernels;

/* The tables that this processor can run, fastest first; NULL past the last. */
const rb_kernels *rb_supported(int rank);

/* A pivot under this share of its diagonal entry is rounding error. */
#define RB_SINGULAR 1e-11

/* The middle of the grid on which a candidate's scale is guessed: log 3. */
#define RB_GRID 1.0986122886681098

/* Output `index` of the SplitMix64 generator (Steele, Lea and Flood 2014) started at `key`. Any output
 * can be had without the others, and can serve as the key of a further stream. */
#define RB_GOLDEN UINT64_C(0x9E3779B97F4A7C15)
#define RB_SCRAMBLE(z) \
    do { \
        z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9); \
        z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB); \
        z ^= z >> 31; \
    } while (0)

static inline uint64_t rb_random(uint64_t key, uint64_t index)
{
    uint64_t z = key + (index + 1) * RB_GOLDEN;
    RB_SCRAMBLE(z);
    return z;
}

#endif
