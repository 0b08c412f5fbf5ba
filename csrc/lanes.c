/* Small linear algebra for RB_LANES problems at once. Triangles are packed by rows. */
#include "vector.h"

/* Vectors worked on together, so that their chains of dependent operations overlap. */
enum { TOGETHER = 4 };
#define EACH_VECTOR UNROLL for (int v = 0; v < TOGETHER; v++)
#define AT(array, entry) ((array) + (entry) * RB_LANES + v * WIDTH)

INLINE rb_size triangle(rb_size row) { return row * (row + 1) / 2; }

INLINE void solve(const double *moments, rb_size p, const double *negligible, double *factor,
                  double *solution, double *dropped, const volatile uint8_t *stop)
{
    vec lost[TOGETHER] = {{0}}, sum[TOGETHER];
    /* `solution` first holds the row of L D being worked on; the diagonal of `factor` holds 1 / D. */
    for (rb_size j = 0; j <= p; j++) {
        if (stop && *stop) return;
        for (rb_size k = 0; k <= smaller(j, p - 1); k++) {
            EACH_VECTOR sum[v] = load(AT(moments, triangle(j) + k));
            for (rb_size m = 0; m < k; m++)
                EACH_VECTOR sum[v] -= load(AT(solution, m)) * load(AT(factor, triangle(k) + m));
            if (k < j) {
                EACH_VECTOR {
                    store(AT(solution, k), sum[v]);
                    store(AT(factor, triangle(j) + k), sum[v] * load(AT(factor, triangle(k) + k)));
                }
            } else {
                EACH_VECTOR {
                    vec least = RB_SINGULAR * load(AT(moments, triangle(j) + j)) + negligible[j];
                    store(AT(factor, triangle(j) + j), if_above(sum[v], least, 1 / sum[v], splat(0)));
                    lost[v] += if_above(sum[v], least, splat(0), splat(1));
                }
            }
        }
    }
    for (rb_size j = p - 1; j >= 0; j--) {
        EACH_VECTOR sum[v] = load(AT(factor, triangle(p) + j));
        for (rb_size k = j + 1; k < p; k++)
            EACH_VECTOR sum[v] -= load(AT(factor, triangle(k) + j)) * load(AT(solution, k));
        EACH_VECTOR store(AT(solution, j), sum[v]);
    }
    EACH_VECTOR store(AT(dropped, 0), lost[v]);
}

/* solution = G^-1 b by G = L D L', where `moments` is the triangle of [[G], [b', .]] and `factor` is scratch
 * of the same size. A column whose pivot vanishes gets coefficient zero, and is counted in `dropped`.
 * This takes seconds for a large p, so it gives up once `stop`, which may be NULL, is set. */
void KERNEL(lane_solve)(const double *moments, rb_size p, const double *negligible, double *factor,
                        double *solution, double *dropped, const uint8_t *stop)
{
    for (int lane = 0; lane < RB_LANES; lane += TOGETHER * WIDTH)
        solve(moments + lane, p, negligible, factor + lane, solution + lane, dropped + lane, stop);
}

INLINE void absorb(const double *row, rb_size p, double *projector, double *direction, double *beta,
                   double *rank)
{
    vec size[TOGETHER] = {{0}}, fresh[TOGETHER] = {{0}}, miss[TOGETHER], x[TOGETHER], sum[TOGETHER];
    EACH_VECTOR miss[v] = load(AT(row, p));
    for (rb_size j = 0; j < p; j++) {
        EACH_VECTOR {
            x[v] = load(AT(row, j));
            sum[v] = load(AT(projector, triangle(j) + j)) * x[v];
            size[v] += x[v] * x[v];
            miss[v] -= x[v] * load(AT(beta, j));
        }
        for (rb_size k = 0; k < j; k++) EACH_VECTOR {
            vec entry = load(AT(projector, triangle(j) + k));
            sum[v] += entry * load(AT(row, k));
            store(AT(direction, k), load(AT(direction, k)) + entry * x[v]);
        }
        EACH_VECTOR store(AT(direction, j), sum[v]);
    }
    for (rb_size j = 0; j < p; j++) EACH_VECTOR fresh[v] += load(AT(direction, j)) * load(AT(direction, j));

    vec any = {0};
    EACH_VECTOR {
        vec open = if_above(splat((double)p), load(AT(rank, 0)), splat(1), splat(0));
        vec taken = if_above(fresh[v], 1e-14 * size[v], open, splat(0));
        fresh[v] = if_above(taken, splat(0), 1 / fresh[v], splat(0));
        store(AT(rank, 0), load(AT(rank, 0)) + taken);
        any += taken;
    }
    if (total(any) == 0) return;
    for (rb_size j = 0; j < p; j++) {
        EACH_VECTOR {
            x[v] = load(AT(direction, j)) * fresh[v];
            store(AT(beta, j), load(AT(beta, j)) + x[v] * miss[v]);
        }
        for (rb_size k = 0; k <= j; k++) EACH_VECTOR {
            double *entry = AT(projector, triangle(j) + k);
            store(entry, load(entry) - x[v] * load(AT(direction, k)));
        }
    }
}

/* With row = (x, y) and d = P x:  beta += d (y - x'beta) / d'd,  P -= d d' / d'd,  rank += 1.
 * P projects away from the rows taken so far, so beta now passes through this row as well as those. A lane
 * whose row depends on them is left as it was: that is how subsets stay non-singular. */
void KERNEL(lane_absorb)(const double *row, rb_size p, double *projector, double *direction, double *beta,
                         double *rank)
{
    for (int lane = 0; lane < RB_LANES; lane += TOGETHER * WIDTH)
        absorb(row + lane, p, projector + lane, direction + lane, beta + lane, rank + lane);
}

/* lanes_jl = z_ji at i = rows_l, for j < p */
void KERNEL(lane_gather)(const double *z, rb_size stride, rb_size p, const rb_size *rows, double *lanes)
{
    for (int lane = 0; lane < RB_LANES; lane += WIDTH) {
        rb_size from[WIDTH];
        memcpy(from, rows + lane, sizeof from);
        for (rb_size j = 0; j < p; j++) {
            vec entries = {0};
            UNROLL for (int l = 0; l < WIDTH; l++) entries[l] = z[j * stride + from[l]];
            store(lanes + j * RB_LANES + lane, entries);
        }
    }
}

/* lanes_il = counts_li, for any `n`; lanes past `n_lanes` repeat the last. Eight rows travel in one word. */
void KERNEL(lane_counts)(const uint8_t *counts, rb_size stride, rb_size n_lanes, rb_size n, double *lanes)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rows are taken from the low byte up");
    for (int lane = 0; lane < RB_LANES; lane += WIDTH) {
        const uint8_t *from[WIDTH];
        UNROLL for (int l = 0; l < WIDTH; l++) from[l] = counts + smaller(lane + l, n_lanes - 1) * stride;
        rb_size i = 0;
        for (; i + 8 <= n; i += 8) {
            bits words = {0};
            UNROLL for (int l = 0; l < WIDTH; l++) {
                uint64_t word;
                memcpy(&word, from[l] + i, sizeof word);
                words[l] = word;
            }
            UNROLL for (int k = 0; k < 8; k++)
                store(lanes + (i + k) * RB_LANES + lane, from_integers((words >> (8 * k)) & 255));
        }
        for (; i < n; i++)
            UNROLL for (int l = 0; l < WIDTH; l++) lanes[i * RB_LANES + lane + l] = from[l][i];
    }
}
