/* Passes over the rows of one problem. */
#include "vector.h"

/* z_ji = x_ij, for any `n` and any strides of x; returns whether all are finite */
int KERNEL(to_columns)(const double *x, rb_size x_row, rb_size x_column, rb_size n, rb_size p, double *z,
                       rb_size stride)
{
    enum { CACHED = 64 };
    vec nothing = {0}; /* stays zero unless it meets infinity or NaN */
    for (rb_size first = 0; first < n; first += CACHED) {
        const rb_size stop = smaller(first + CACHED, n);
        for (rb_size j = 0; j < p; j++) {
            rb_size i = first;
            for (; i + WIDTH <= stop; i += WIDTH) {
                vec v = {0};
                UNROLL for (int l = 0; l < WIDTH; l++) v[l] = x[(i + l) * x_row + j * x_column];
                store(z + j * stride + i, v);
                nothing += 0 * v;
            }
            for (; i < stop; i++) nothing += 0 * (z[j * stride + i] = x[i * x_row + j * x_column]);
        }
    }
    return total(nothing) == 0;
}

/* x_i <- clip((x_i - centre) / unit * factor_i, -bound, bound); returns the largest size before that.
 * `factor` may be NULL. */
double KERNEL(standardise)(double *column, double centre, double unit, double bound, const double *factor,
                           rb_size n)
{
    const double inverse = 1 / unit;
    vec most = {0};
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec x = (load(column + i) - centre) * inverse;
        if (factor) x *= load(factor + i);
        most = vmax(vabs(x), most);
        store(column + i, vmax(vmin(x, splat(bound)), splat(-bound)));
    }
    return largest(most);
}

/* x_i <- (1 + x_i)^power_i, for both non-negative */
void KERNEL(raise_one_plus)(double *x, const double *power, rb_size n)
{
    for (rb_size i = 0; i < n; i += WIDTH)
        store(x + i, 1 / exp_negative(-load(power + i) * log_one_plus(load(x + i))));
}

INLINE void subtract_fit(int vectors, const double *z, rb_size stride, rb_size p, const double *beta,
                         const double *y, double *r)
{
    vec rest[8];
    UNROLL for (int v = 0; v < vectors; v++) rest[v] = load(y + v * WIDTH);
    for (rb_size j = 0; j < p; j++)
        UNROLL for (int v = 0; v < vectors; v++) rest[v] -= beta[j] * load(z + j * stride + v * WIDTH);
    UNROLL for (int v = 0; v < vectors; v++) store(r + v * WIDTH, rest[v]);
}

/* r = y - Z beta; `r` may be `y` */
void KERNEL(residuals)(const double *z, rb_size stride, rb_size p, const double *beta, const double *y,
                       rb_size n, double *r)
{
    rb_size i = 0;
    for (; i + 8 * WIDTH <= n; i += 8 * WIDTH) subtract_fit(8, z + i, stride, p, beta, y + i, r + i);
    for (; i < n; i += WIDTH) subtract_fit(1, z + i, stride, p, beta, y + i, r + i);
}

/* max over counted rows of |after - before| / (scale + min(|before|, |after|)) */
double KERNEL(largest_move)(const double *before, const double *after, const double *counts, double scale,
                            rb_size n)
{
    vec most = {0};
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec a = load(before + i), b = load(after + i);
        vec move = vmin(vabs(b - a) / (scale + vmin(vabs(a), vabs(b))), splat(1e300));
        most = vmax(if_above(load(counts + i), splat(0), move, splat(0)), most);
    }
    return largest(most);
}

/* How many of the values lie under `low`, under `middle`, and over `high`. */
void KERNEL(count_beyond)(const double *values, const double *counts, rb_size n, double low, double middle,
                          double high, double *found)
{
    vec under_low = {0}, under_middle = {0}, over_high = {0};
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec x = load(values + i), c = load(counts + i);
        under_low = add_if_above(under_low, splat(low), x, c);
        under_middle = add_if_above(under_middle, splat(middle), x, c);
        over_high = add_if_above(over_high, x, splat(high), c);
    }
    found[0] = total(under_low);
    found[1] = total(under_middle);
    found[2] = total(over_high);
}

enum { TALL = 4, WIDE = WIDTH == 8 ? 4 : 2 };

/* sums[a][b] += left_a . right_b, over a tile that stays in registers; only b <= a + diagonal */
INLINE void dot_tile(int tall, int wide, int diagonal, const double *left, const double *right,
                     rb_size stride, rb_size n, double *sums, rb_size sums_row)
{
    vec sum[TALL][8];
    UNROLL for (int a = 0; a < tall; a++) UNROLL for (int b = 0; b < wide; b++) sum[a][b] = splat(0);
    for (rb_size i = 0; i < n; i += WIDTH)
        UNROLL for (int b = 0; b < wide; b++) {
            vec x = load(right + b * stride + i);
            UNROLL for (int a = 0; a < tall; a++)
                if (b <= a + diagonal) sum[a][b] += load(left + a * RB_BLOCK + i) * x;
        }
    UNROLL for (int a = 0; a < tall; a++) UNROLL for (int b = 0; b < wide; b++)
        if (b <= a + diagonal) sums[a * sums_row + b] += total(sum[a][b]);
}

/* sums += Z' score */
void KERNEL(project)(const double *z, rb_size stride, rb_size p, const double *score, rb_size n, double *sums)
{
    rb_size j = 0;
    for (; j + 8 <= p; j += 8) dot_tile(1, 8, 8, score, z + j * stride, stride, n, sums + j, 0);
    if (p & 4) dot_tile(1, 4, 8, score, z + j * stride, stride, n, sums + j, 0), j += 4;
    if (p & 2) dot_tile(1, 2, 8, score, z + j * stride, stride, n, sums + j, 0), j += 2;
    if (p & 1) dot_tile(1, 1, 8, score, z + j * stride, stride, n, sums + j, 0);
}

INLINE void gram_band(int tall, rb_size j, const double *z, rb_size stride, rb_size p, const double *weight,
                      rb_size n, double *sums)
{
    _Alignas(64) double left[TALL * RB_BLOCK];
    for (rb_size i = 0; i < n; i += WIDTH)
        UNROLL for (int a = 0; a < tall; a++)
            store(left + a * RB_BLOCK + i, load(weight + i) * load(z + (j + a) * stride + i));
    for (rb_size k = 0; k < j; k += WIDE)
        dot_tile(tall, WIDE, WIDE, left, z + k * stride, stride, n, sums + j * p + k, p);
    dot_tile(tall, tall, 0, left, z + j * stride, stride, n, sums + j * p + j, p);
}

/* The lower triangle of sums (p by p) += Z' diag(weight) Z */
void KERNEL(gram)(const double *z, rb_size stride, rb_size p, const double *weight, rb_size n, double *sums)
{
    for (rb_size i = 0; i < n; i += RB_BLOCK) {
        rb_size rows = smaller(n - i, RB_BLOCK), j = 0;
        for (; j + TALL <= p; j += TALL) gram_band(TALL, j, z + i, stride, p, weight + i, rows, sums);
        if (p - j == 3) gram_band(3, j, z + i, stride, p, weight + i, rows, sums);
        if (p - j == 2) gram_band(2, j, z + i, stride, p, weight + i, rows, sums);
        if (p - j == 1) gram_band(1, j, z + i, stride, p, weight + i, rows, sums);
    }
}
