/* Matrix products, all built on one tile of registers: entries of A are broadcast, rows of B are vectors. */
#include "vector.h"

enum { TALL = 6, WIDE = WIDTH == 8 ? 4 : 2, DEEP = 64 };
typedef enum { ASSIGN, ADD, ADD_SQUARES } ending;

typedef struct {
    const double *a;
    rb_size a_row, a_column, depth, b_row, c_row;
} operands;

INLINE void tile(int tall, int wide, ending end, operands of, const double *b, double *c)
{
    vec sum[TALL][WIDE];
    UNROLL for (int i = 0; i < tall; i++) UNROLL for (int v = 0; v < wide; v++)
        sum[i][v] = end == ADD ? load(c + i * of.c_row + v * WIDTH) : splat(0);
    for (rb_size k = 0; k < of.depth; k++) {
        vec row[WIDE];
        UNROLL for (int v = 0; v < wide; v++) row[v] = load(b + k * of.b_row + v * WIDTH);
        UNROLL for (int i = 0; i < tall; i++) UNROLL for (int v = 0; v < wide; v++)
            sum[i][v] += of.a[i * of.a_row + k * of.a_column] * row[v];
    }
    UNROLL for (int v = 0; v < wide; v++) {
        if (end == ADD_SQUARES) {
            vec squares = load(c + v * WIDTH);
            UNROLL for (int i = 0; i < tall; i++) squares += sum[i][v] * sum[i][v];
            store(c + v * WIDTH, squares);
        } else {
            UNROLL for (int i = 0; i < tall; i++) store(c + i * of.c_row + v * WIDTH, sum[i][v]);
        }
    }
}

INLINE void tiles_across(int tall, ending end, operands of, const double *b, rb_size width, double *c)
{
    rb_size j = 0;
    for (; j + WIDE * WIDTH <= width; j += WIDE * WIDTH) tile(tall, WIDE, end, of, b + j, c + j);
    for (; j < width; j += WIDTH) tile(tall, 1, end, of, b + j, c + j);
}

INLINE void band(rb_size tall, ending end, operands of, const double *b, rb_size width, double *c)
{
    switch (tall) {
    case 1: tiles_across(1, end, of, b, width, c); break;
    case 2: tiles_across(2, end, of, b, width, c); break;
    case 3: tiles_across(3, end, of, b, width, c); break;
    case 4: tiles_across(4, end, of, b, width, c); break;
    case 5: tiles_across(5, end, of, b, width, c); break;
    default: tiles_across(TALL, end, of, b, width, c);
    }
}

/* C (m by width) = A (m by depth) B (depth by width); the `_row` and `_column` arguments are strides */
void KERNEL(product)(const double *a, rb_size a_row, rb_size a_column, rb_size m, rb_size depth,
                     const double *b, rb_size b_row, rb_size width, double *c, rb_size c_row)
{
    for (rb_size i = 0; i < m; i += TALL)
        band(m - i, ASSIGN, (operands){a + i * a_row, a_row, a_column, depth, b_row, c_row}, b, width,
             c + i * c_row);
}

/* norms_i = |L z_i|^2, for a lower triangular L (p by p) whose upper triangle holds zeros */
void KERNEL(squared_norms)(const double *lower, const double *z, rb_size stride, rb_size p, rb_size n,
                           double *norms)
{
    memset(norms, 0, (size_t)n * sizeof *norms);
    for (rb_size i = 0; i < n; i += RB_BLOCK)
        for (rb_size j = 0; j < p; j += TALL)
            band(p - j, ADD_SQUARES, (operands){lower + j * p, p, 1, smaller(j + TALL, p), stride, 0}, z + i,
                 smaller(n - i, RB_BLOCK), norms + i);
}

static void add_band(rb_size tall, const double *terms, rb_size rows, const double *lanes, double *sums)
{
    band(tall, ADD, (operands){terms, DEEP, 1, rows, RB_LANES, RB_LANES}, lanes, RB_LANES, sums);
}

/* sums_ml += sum_i T_im lanes_il. Row i of T is the lower triangle, packed by rows, of weight_i a_i a_i' with
 * a_i = (z_i, last_i), then its entries of the `extra` columns, which lie RB_BLOCK apart. T is made a tile at a
 * time and never stored. `weight` may be NULL. Here `n` is any number of rows; their padding is read, unused. */
void KERNEL(lane_moments)(const double *z, rb_size stride, rb_size p, const double *last, const double *weight,
                          const double *extra, rb_size n_extra, const double *lanes, rb_size n, double *sums)
{
    _Alignas(64) double terms[TALL * DEEP], left[DEEP];
    for (rb_size first = 0; first < n; first += DEEP, lanes += DEEP * RB_LANES) {
        const rb_size rows = smaller(n - first, DEEP);
        double *next = sums;
        rb_size held = 0;
        for (rb_size j = 0; j <= p + n_extra; j++) {
            const double *column = (j < p ? z + j * stride : j == p ? last : extra + (j - p - 1) * RB_BLOCK) + first;
            for (rb_size i = 0; i < rows; i += WIDTH)
                store(left + i, weight && j <= p ? load(weight + first + i) * load(column + i) : load(column + i));
            for (rb_size k = 0; k <= (j <= p ? j : 0); k++) {
                const double *right = (k < p ? z + k * stride : last) + first;
                for (rb_size i = 0; i < rows; i += WIDTH)
                    store(terms + held * DEEP + i, j <= p ? load(left + i) * load(right + i) : load(left + i));
                if (++held == TALL) {
                    add_band(TALL, terms, rows, lanes, next);
                    next += TALL * RB_LANES;
                    held = 0;
                }
            }
        }
        if (held) add_band(held, terms, rows, lanes, next);
    }
}
