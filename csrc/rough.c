/* A reweighting step of the bisquare S-estimate in single precision, for RB_LANES candidates at once.
 *
 * Candidates are only ranked, which needs few digits, and a vector holds twice as many floats. The step says when
 * the digits do not suffice. Throughout, inverse = 1 / (tuning scale)^2 and a = max(1 - r^2 inverse, 0): the weight
 * is a^2, and rho is 1 - a^3 of its ceiling.
 */
#include <math.h>

#include "vector.h"

enum { SPAN = 2 * WIDTH, PAIR = 2, TALL = 6, MAX_PASSES = 16 };
#define EACH_PAIR for (int lane = 0; lane < RB_LANES; lane += PAIR * SPAN)
#define EACH_VECTOR UNROLL for (int v = 0; v < PAIR; v++)
#define EACH_LANE for (int l = 0; l < RB_LANES; l++)
#define AT(array, entry) (*(floats *)((array) + (entry) * RB_LANES + lane + v * SPAN))

typedef float floats __attribute__((vector_size(8 * WIDTH), aligned(4), may_alias));
typedef int32_t masks __attribute__((vector_size(8 * WIDTH)));

/* sum + (a > b ? term : 0) */
INLINE floats add_floats_if_above(floats sum, floats a, floats b, floats term)
{
#if WIDTH == 8
    return _mm512_mask_add_ps(sum, _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), sum, term);
#else
    return sum + (floats)((a > b) & (masks)term);
#endif
}

INLINE floats positive_part(floats x)
{
#ifdef X86
    return X86(max_ps)(x, (floats){0});
#else
    return (floats)((x > 0) & (masks)x);
#endif
}

INLINE void tile(int tall, const float *a, rb_size a_row, rb_size a_column, rb_size depth, const float *b, float *c,
                 int residuals)
{
    EACH_PAIR {
        floats sum[TALL][PAIR];
        UNROLL for (int i = 0; i < tall; i++) EACH_VECTOR
            sum[i][v] = (residuals ? a[i * a_row + depth * a_column] : 0) - (floats){0};
        for (rb_size k = 0; k < depth; k++)
            UNROLL for (int i = 0; i < tall; i++) EACH_VECTOR sum[i][v] += a[i * a_row + k * a_column] * AT(b, k);
        UNROLL for (int i = 0; i < tall; i++) EACH_VECTOR {
            if (residuals) sum[i][v] *= sum[i][v];
            AT(c, i) = sum[i][v];
        }
    }
}

/* C (m by lanes) = A (m by depth) B (depth by lanes), for an even m. For `residuals`, A's next column is added, and
 * the entries are squared. */
INLINE void multiply(const float *a, rb_size a_row, rb_size a_column, rb_size m, rb_size depth, const float *b,
                     float *c, int residuals)
{
    for (; m >= TALL; m -= TALL, a += TALL * a_row, c += TALL * RB_LANES)
        tile(TALL, a, a_row, a_column, depth, b, c, residuals);
    if (m == 4) tile(4, a, a_row, a_column, depth, b, c, residuals);
    if (m == 2) tile(2, a, a_row, a_column, depth, b, c, residuals);
}

INLINE float invert(const rb_rough *rough, double scale)
{
    return 1 / (float)(rough->tuning * rough->tuning * scale * scale);
}

INLINE void give_scales(const rb_rough *rough, const float *inverse, double *scales)
{
    const double tuning = rough->tuning;
    EACH_LANE scales[l] = 1 / (tuning * sqrtf(inverse[l]));
}

static void square_residuals(const rb_rough *rough, const double *beta)
{
    for (rb_size j = 0; j < rough->p * RB_LANES; j++) rough->entries[j] = (float)-beta[j];
    multiply(rough->columns, 1, rough->n, rough->n, rough->p, rough->entries, rough->squares, 1);
}

/* The scales that lane_weights would use, but for its first jump. */
static void guess_scales(const rb_rough *rough, float *inverse)
{
    const float beyond = (float)(rough->total - rough->p) / 2;
    float q[RB_LANES], q2[RB_LANES], above[RB_LANES];
    EACH_LANE q[l] = (float)RB_GRID;
    for (float jump = 256; jump > 1.1f; jump = sqrtf(jump)) {
        EACH_LANE q2[l] = q[l] * q[l];
        EACH_PAIR {
            floats sum[2][PAIR] = {{{0}}};
            for (rb_size i = 0; i < rough->n; i += 2)
                UNROLL for (int k = 0; k < 2; k++) EACH_VECTOR
                    sum[k][v] = add_floats_if_above(sum[k][v], AT(rough->squares, i + k), AT(q2, 0),
                                                    rough->counts[i + k] - (floats){0});
            EACH_VECTOR AT(above, 0) = sum[0][v] + sum[1][v];
        }
        const float down = 1 / jump;
        EACH_LANE q[l] *= above[l] > beyond ? jump : down;
    }
    EACH_LANE inverse[l] = invert(rough, q[l] * (1 / 0.6745));
}

/* Weighted least squares. Its rounding is small beside a scale if `floors` times `inverse` is under one. */
static void take_step(const rb_rough *rough, const float *inverse, double *beta, double *floors)
{
    const rb_size n = rough->n, p = rough->p, n_moments = (p + 1) * (p + 2) / 2;
    float *weights = rough->squares;
    double dropped[RB_LANES], condition[RB_LANES] = {0};
    EACH_PAIR EACH_VECTOR {
        const floats own = AT(inverse, 0);
        for (rb_size i = 0; i < n; i++) {
            floats a = positive_part(1 - AT(weights, i) * own);
            AT(weights, i) = a * a;
        }
    }
    multiply(rough->products, n, 1, n_moments / 2 * 2, n, weights, rough->entries, 0); /* y'y is not needed */
    for (rb_size j = 0; j < (n_moments - 1) * RB_LANES; j++) rough->moments[j] = rough->entries[j];
    KERNEL(lane_solve)(rough->moments, p, rough->negligible, rough->factor, beta, dropped, NULL);
    EACH_LANE floors[l] = rough->total;
    for (rb_size j = 0; j < p; j++) EACH_LANE {
        const rb_size diagonal = j * (j + 3) / 2 * RB_LANES + l;
        const double ratio = rough->moments[diagonal] * rough->factor[diagonal];
        condition[l] = ratio > condition[l] ? ratio : condition[l];
        floors[l] += rough->moments[diagonal] * beta[j * RB_LANES + l] * beta[j * RB_LANES + l];
    }
    const double share = 1e-8 * rough->tuning * rough->tuning / rough->total;
    EACH_LANE floors[l] *= condition[l] * (dropped[l] == 0 && condition[l] < 1e5 ? share : INFINITY);
}

/* Halley's method on sum c a^3 = inside, in `inverse`. A lane whose root lies below `least` only gets below that. */
static int solve_scales(const rb_rough *rough, float least, float *inverse)
{
    const float inside = (float)rough->inside, rounding = 1e-5f * (float)rough->total;
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        float sums[3 * RB_LANES];
        int unsettled = 0;
        EACH_PAIR {
            floats sum[3][PAIR] = {{{0}}};
            for (rb_size i = 0; i < rough->n; i++) EACH_VECTOR {
                floats a = positive_part(1 - AT(rough->squares, i) * AT(inverse, 0)), ca = rough->counts[i] * a;
                floats ca2 = ca * a;
                sum[0][v] += ca, sum[1][v] += ca2, sum[2][v] += ca2 * a;
            }
            UNROLL for (int k = 0; k < 3; k++) EACH_VECTOR AT(sums, k) = sum[k][v];
        }
        EACH_LANE {
            const float first = sums[l], second = sums[RB_LANES + l], third = sums[2 * RB_LANES + l];
            const float excess = third - inside, gradient = 3 * (second - third) + rounding;
            const float curvature = 3 * (first - 2 * second + third) / (gradient * gradient);
            const float damping = 1 - excess * curvature, miss = fabsf(excess) + rounding;
            const float change = excess / (gradient * (damping > 0.5f ? damping : 0.5f));
            const int beaten = (inverse[l] <= least) & (excess < -rounding);
            /* If just enough rows lie on a plane, the steps shrink too, but miss times curvature stays at 1/3. */
            unsettled |= !beaten & !((miss < 0.05f * gradient) & (miss * curvature < 0.15f));
            inverse[l] *= 1 + (change > -0.9f ? change : -0.9f);
        }
        if (!unsettled) return 1;
    }
    return 0;
}

/* From the squared residuals of `beta`, one step and its scales. Returns whether single precision sufficed. */
static int reweight(const rb_rough *rough, float least, double *beta, float *inverse)
{
    double floors[RB_LANES];
    take_step(rough, inverse, beta, floors);
    square_residuals(rough, beta);
    if (least > 0) EACH_LANE inverse[l] = least;
    int precise = solve_scales(rough, least, inverse);
    EACH_LANE precise &= (inverse[l] > 0) & (floors[l] * inverse[l] < 1);
    return precise;
}

/* Both kernels give scales to about four digits. They return zero, with `beta` and `scales` spoilt, if some lane
 * needs double precision. */

/* Reweight each lane's `beta` once, at a guessed scale. Its new scale is given as infinite unless under `rival`. */
int KERNEL(rough_screen)(const rb_rough *rough, double rival, double *beta, double *scales)
{
    const float least = invert(rough, rival);
    float inverse[RB_LANES];
    square_residuals(rough, beta);
    guess_scales(rough, inverse);
    const int precise = reweight(rough, least, beta, inverse);
    EACH_LANE inverse[l] = inverse[l] > least ? inverse[l] : 0;
    give_scales(rough, inverse, scales);
    return precise;
}

/* Solve for each lane's scale, starting from the given one, and then reweight `n_steps` times. */
int KERNEL(rough_refine)(const rb_rough *rough, int n_steps, double *beta, double *scales)
{
    float inverse[RB_LANES];
    EACH_LANE inverse[l] = invert(rough, scales[l]);
    square_residuals(rough, beta);
    int precise = solve_scales(rough, 0, inverse);
    for (int step = 0; step < n_steps && precise; step++) precise = reweight(rough, 0, beta, inverse);
    give_scales(rough, inverse, scales);
    return precise;
}
