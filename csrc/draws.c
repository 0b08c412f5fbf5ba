/* Resamples as case counts. */
#include "vector.h"

enum { BATCH = 512 };

/* counts[start + floor(m U / 2^32)] += 1 for m = stop - start draws U: the low and then the high halves of
 * rb_random(key, start), rb_random(key, start + 1), ... A count has mean one, so a byte cannot overflow. */
void KERNEL(draw_counts)(uint64_t key, rb_size start, rb_size stop, uint8_t *counts)
{
    const uint64_t low_half = UINT32_MAX, m = (uint32_t)(stop - start);
    uint32_t drawn[BATCH];
    bits state;
    for (int l = 0; l < WIDTH; l++) state[l] = key + (uint64_t)(start + l + 1) * RB_GOLDEN;
    counts += start;
    for (rb_size left = stop - start; left > 0; left -= BATCH) {
        const rb_size n = smaller(left, BATCH);
        for (rb_size i = 0; i < n; i += 2 * WIDTH, state += WIDTH * RB_GOLDEN) {
            bits z = state;
            RB_SCRAMBLE(z);
            bits pair = ((z & low_half) * m >> 32) | ((z >> 32) * m & ~low_half);
            memcpy(drawn + i, &pair, sizeof pair);
        }
        _Pragma("GCC unroll 4") for (rb_size i = 0; i < n; i++) counts[drawn[i]]++;
    }
}

/* rows_l = tickets[floor(n_tickets U / 2^32)], for the high half U of rb_random(keys_l, draw) */
void KERNEL(lane_draw)(const uint64_t *keys, rb_size draw, const rb_size *tickets, rb_size n_tickets, rb_size *rows)
{
    uint64_t drawn[RB_LANES];
    for (int l = 0; l < RB_LANES; l++)
        drawn[l] = (rb_random(keys[l], (uint64_t)draw) >> 32) * (uint64_t)n_tickets >> 32;
    for (int l = 0; l < RB_LANES; l++) rows[l] = tickets[drawn[l]];
}
