/* The E step of a normal or t mixture, on at most RB_BLOCK rows. */
#include "vector.h"

/* share_ji <- exp(share_ji - top_i), and sum_i += that */
INLINE void relative_densities(double *share, rb_size k, const double *top, double *sum, rb_size n)
{
    for (rb_size j = 0; j < k; j++)
        for (rb_size i = 0; i < n; i += WIDTH) {
            vec density = exp_negative(load(share + j * RB_BLOCK + i) - load(top + i));
            store(share + j * RB_BLOCK + i, density);
            store(sum + i, load(sum + i) + density);
        }
}

/* The same, with one exponential: the likelier component's is exp(0). */
INLINE void relative_densities_of_two(double *share, double *sum, rb_size n)
{
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec first = load(share + i), second = load(share + RB_BLOCK + i);
        vec lesser = exp_negative(-vabs(first - second));
        store(share + i, if_above(second, first, lesser, splat(1)));
        store(share + RB_BLOCK + i, if_above(second, first, splat(1), lesser));
        store(sum + i, load(sum + i) + 1 + lesser);
    }
}

INLINE void diagonal_norms(const double *whitener, const double *centred, rb_size d, rb_size n, double *norms)
{
    memset(norms, 0, (size_t)n * sizeof *norms);
    for (rb_size a = 0; a < d; a++)
        for (rb_size i = 0; i < n; i += WIDTH) {
            vec whitened = whitener[a * d + a] * load(centred + a * RB_BLOCK + i);
            store(norms + i, load(norms + i) + whitened * whitened);
        }
}

/* For component j and row i, in columns that lie RB_BLOCK apart:
 *     centred_j = x - mean_j  (d columns of d + 1),   share_ji = c_i density_ji / sum_j density_ji,
 * and for t components alone
 *     weight_ji = (df + d) / (df + distance_ji),     tail_ji = log(1 + distance_ji / df).
 * Last, log_mixture_i = log sum_j density_ji. */
void KERNEL(memberships)(const rb_component *components, rb_size k, const double *x, rb_size stride, rb_size d,
                         const double *counts, rb_size n, double *centred, double *share, double *weight,
                         double *tail, double *log_mixture)
{
    for (rb_size j = 0; j < k; j++, centred += (d + 1) * RB_BLOCK) {
        const rb_component own = components[j];
        double *log_density = share + j * RB_BLOCK;
        for (rb_size a = 0; a < d; a++) {
            const vec mean = splat(own.mean[a]);
            for (rb_size i = 0; i < n; i += WIDTH)
                store(centred + a * RB_BLOCK + i, load(x + a * stride + i) - mean);
        }
        if (own.diagonal)
            diagonal_norms(own.whitener, centred, d, n, log_density);
        else
            KERNEL(squared_norms)(own.whitener, centred, RB_BLOCK, d, n, log_density);
        for (rb_size i = 0; i < n; i += WIDTH) {
            vec distance = vmin(load(log_density + i), splat(1e290));
            if (own.df > 0) {
                vec logarithm = log_one_plus(distance * (1 / own.df));
                store(weight + j * RB_BLOCK + i, (own.df + (double)d) / (own.df + distance));
                store(tail + j * RB_BLOCK + i, logarithm);
                distance = (own.df + (double)d) * logarithm;
            }
            store(log_density + i, own.offset - 0.5 * distance);
        }
    }

    /* Short loops over all the rows, not one long one: each iteration's latency then hides behind the next. */
    _Alignas(64) double sum[RB_BLOCK];
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec most = load(share + i);
        for (rb_size j = 1; j < k; j++) most = vmax(load(share + j * RB_BLOCK + i), most);
        store(log_mixture + i, most);
        store(sum + i, splat(-1));
    }
    if (k == 1) {
        memcpy(share, counts, (size_t)n * sizeof *share);
        return;
    }
    if (k == 2)
        relative_densities_of_two(share, sum, n);
    else
        relative_densities(share, k, log_mixture, sum, n);
    for (rb_size i = 0; i < n; i += WIDTH)
        store(log_mixture + i, load(log_mixture + i) + log_one_plus(vmax(load(sum + i), splat(0))));
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec factor = load(counts + i) / (1 + load(sum + i));
        for (rb_size j = 0; j < k; j++)
            store(share + j * RB_BLOCK + i, load(share + j * RB_BLOCK + i) * factor);
    }
}
