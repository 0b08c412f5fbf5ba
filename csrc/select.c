/* Weighted quantiles by partition, without branches on the data. */
#include <math.h>

#include "vector.h"

/* Copy the counted values strictly between `low` and `high`, in place or not; pad them, and return how many. */
static rb_size keep_between(const double *values, const double *counts, rb_size n, double low, double high,
                            double *kept_values, double *kept_counts)
{
    rb_size kept = 0;
#if WIDTH == 8
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec x = load(values + i), c = load(counts + i);
        __mmask8 keep = _mm512_cmp_pd_mask(x, splat(low), _CMP_GT_OQ) & _mm512_cmp_pd_mask(x, splat(high), _CMP_LT_OQ)
                        & _mm512_cmp_pd_mask(c, splat(0), _CMP_GT_OQ);
        /* Not the zeroing form, which on AMD's processors waits for the register that it overwrites. */
        store(kept_values + kept, _mm512_mask_compress_pd(x, keep, x));
        store(kept_counts + kept, _mm512_mask_compress_pd(c, keep, c));
        kept += __builtin_popcount(keep);
    }
#else
    for (rb_size i = 0; i < n; i++) {
        double x = values[i], c = counts[i];
        kept_values[kept] = x;
        kept_counts[kept] = c;
        kept += (x > low) & (x < high) & (c > 0);
    }
#endif
    store(kept_values + kept, splat(0));
    store(kept_counts + kept, splat(0));
    return kept;
}

/* The quantile of values that keep_between has left under a finite `high`, from the rank of each. */
static double among_few(const double *values, const double *counts, rb_size n, double below, double high)
{
    const vec top = splat(high);
    vec reaching = top, passing = top; /* the least values whose ranks reach `below`, and pass it */
    for (rb_size i = 0; i < n; i += WIDTH) {
        vec x = if_above(load(counts + i), splat(0), load(values + i), top), rank = {0};
        for (rb_size j = 0; j < n; j++) rank += if_above(splat(values[j]), x, splat(0), splat(counts[j]));
        reaching = vmin(if_above(splat(below), rank, top, x), reaching);
        passing = vmin(if_above(rank, splat(below), x, top), passing);
    }
    const double lower = -largest(-reaching), upper = -largest(-passing);
    return lower < upper ? lower / 2 + upper / 2 : lower;
}

INLINE rb_size place(uint64_t random, rb_size n) { return (rb_size)((random & 0x1FFFFF) * (uint64_t)n >> 21); }

/* The value that has rows of total count `below` under it; where that falls between two values, their mean.
 * So half the total gives the median of the repeated rows. Some row must be counted. A `guess` saves most of
 * the work: a positive one within a few percent, or more for few rows, or a negative one if the value is nearer to
 * zero than that is. `scratch` holds 2 (n + RB_PAD) doubles. */
double KERNEL(quantile)(const double *values, const double *counts, rb_size n, double below, double guess,
                        double *scratch)
{
    double *kept_values = scratch, *kept_counts = scratch + n + RB_PAD;
    double low = -INFINITY, high = INFINITY, under = 0;
    if (guess != 0) {
        const double reach = 0.03 + 25 / (double)(n + 100); /* the fewer the rows, the more their quantiles move */
        const double least = guess > 0 ? (1 - reach) * guess : guess, most = guess > 0 ? (1 + reach) * guess : -guess;
        vec before = {0}, within = {0};
        for (rb_size i = 0; i < n; i += WIDTH) {
            before += if_above(load(values + i), splat(least), splat(0), load(counts + i));
            within = add_if_above(within, splat(most), load(values + i), load(counts + i));
        }
        if (total(before) < below && below < total(within)) {
            under = total(before);
            high = most;
            n = keep_between(values, counts, n, least, most, kept_values, kept_counts);
            values = kept_values;
            counts = kept_counts;
        }
    }
    for (uint64_t round = 0; n > 0; round++) {
        if (n <= 4 * WIDTH && high < INFINITY) return among_few(values, counts, n, below - under, high);
        /* Pivots at scattered places: no order of the rows makes this quadratic. */
        uint64_t places = rb_random((uint64_t)n, round);
        rb_size first = place(places, n), second = place(places >> 21, n), third = place(places >> 42, n);
        while (counts[first] == 0) first = first + 1 < n ? first + 1 : 0;
        double a = values[first], b = counts[second] > 0 ? values[second] : a;
        double c = counts[third] > 0 ? values[third] : a;
        double least = a < b ? a : b, most = a < b ? b : a;
        double pivot = c < least ? least : c > most ? most : c;
        vec less = {0}, same_or_less = {0};
        for (rb_size i = 0; i < n; i += WIDTH) {
            less = add_if_above(less, splat(pivot), load(values + i), load(counts + i));
            same_or_less += if_above(load(values + i), splat(pivot), splat(0), load(counts + i));
        }
        if (under + total(less) >= below) {
            high = pivot;
        } else if (under + total(same_or_less) > below) {
            return pivot;
        } else {
            low = pivot;
            under += total(same_or_less);
        }
        if (under == below) {
            for (rb_size i = 0; i < n; i++)
                if (counts[i] > 0 && values[i] > low && values[i] < high) high = values[i];
            return high < INFINITY ? low / 2 + high / 2 : low;
        }
        n = keep_between(values, counts, n, low, high, kept_values, kept_counts);
        values = kept_values;
        counts = kept_counts;
    }
    return high < INFINITY ? high : low; /* only rounding in fractional counts, or overflow, leads here */
}
