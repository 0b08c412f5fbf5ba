/* Calls one hot kernel `repeats` times, on columns that lie `stride` apart. Built and timed by limits.py. */
#include "kernels.h"

extern const rb_kernels TABLE;

void run(int which, rb_size repeats, double *z, rb_size stride, rb_size p, rb_size n, double *work, double *out)
{
    const rb_loss tukey = {RB_TUKEY, 1.5};
    while (repeats--)
        switch (which) {
        case 0: TABLE.gram(z, stride, p, work, n, out); break;
        case 1: TABLE.lane_moments(z, stride, p, z, work, NULL, 0, work, n, out); break;
        case 2: TABLE.product(z, 1, stride, n, p, work, RB_LANES, RB_LANES, out, RB_LANES); break;
        case 3: TABLE.residuals(z, stride, p, work, z, n, out); break;
        case 4: TABLE.project(z, stride, p, z, n, out); break;
        default: TABLE.loss_sums(&tukey, z, z + stride, 1, 0, n, out);
        }
}
