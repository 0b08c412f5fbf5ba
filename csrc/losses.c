/* The weight functions, and the loops that apply one to residuals. Throughout, u = r / scale. */
#include "vector.h"

/* rho' = psi = u weight, and dpsi = psi'. The compiler drops the fields that a loop does not read,
 * and computes what depends only on the constants ahead of the loop. */
typedef struct {
    vec rho, weight, dpsi, u2;
} terms;

INLINE terms evaluate(int kind, rb_loss loss, vec u)
{
    const vec zero = splat(0), one = splat(1);
    const vec size = vabs(u), u2 = vmin(u * u, splat(1e290));
    const double c = loss.tuning, c2 = c * c;
    switch (kind) {
    case RB_HUBER: {
        vec inner = vmin(size, splat(c));
        return (terms){inner * (size - 0.5 * inner), c / vmax(size, splat(c)),
                       if_above(size, splat(c), zero, one), u2};
    }
    case RB_TUKEY: {
        vec t = vmin(u * u * (1 / c2), one), rest = 1 - t;
        return (terms){t * (c2 / 2 + t * (t * (c2 / 6) - c2 / 2)), rest * rest, rest * (1 - 5 * t), u2};
    }
    case RB_FAIR: {
        vec t = vmin(size * (1 / c), splat(1e300)), weight = 1 / (1 + t);
        return (terms){c2 * (t - log_one_plus(t)), weight, weight * weight, u2};
    }
    case RB_CAUCHY: {
        vec t = u2 * (1 / c2), weight = 1 / (1 + t);
        return (terms){c2 / 2 * log_one_plus(t), weight, weight * (2 * weight - 1), u2};
    }
    case RB_WELSCH: {
        vec t = u2 * (1 / c2), weight = exp_negative(-t);
        return (terms){c2 / 2 * (1 - weight), weight, weight * (1 - 2 * t), u2};
    }
    case RB_STUDENT: { /* c is the degrees of freedom */
        vec inverse = 1 / (c + u2), weight = (c + 1) * inverse;
        return (terms){(c + 1) / 2 * log_one_plus(u2 * (1 / c)), weight, weight * ((c - u2) * inverse), u2};
    }
    case RB_TRUNCATED: { /* Huber's proposal 2 */
        vec inside = if_above(u2, splat(c2), zero, one);
        return (terms){0.5 * vmin(u2, splat(c2)), inside, inside, u2};
    }
    case RB_GEMAN: { /* the likelihood equation of a t scale, with c degrees of freedom */
        vec root = c / (c + u2);
        return (terms){0.5 * u2 * root, root * root, root * root * (4 * root - 3), u2};
    }
    case RB_LQQ: { /* psi' is 1 up to `linear`, falls to 1 - s over a length c, and returns to 0 at `end` */
        const double linear = loss.second, s = loss.third, turn = linear + c;
        const double tail = (2 * turn - c * s) / (s - 1), end = turn + tail;
        const double fall = s / c, rise = (s - 1) / tail;
        const double ceiling = turn * turn / 2 + (rise * tail * tail * tail - s * c2) / 6;
        vec x = vmin(size, splat(end)), outer = vmax(x, splat(linear));
        vec past = outer - linear, rest = end - x;
        vec rho = if_above(x, splat(turn), ceiling - rise / 6 * rest * (rest * rest),
                           0.5 * x * x - fall / 6 * past * (past * past));
        vec psi = if_above(x, splat(turn), rise / 2 * (rest * rest), outer - fall / 2 * (past * past));
        return (terms){rho, psi / outer, if_above(x, splat(turn), -rise * rest, 1 - fall * past), u2};
    }
    case RB_HAMPEL: { /* psi rises up to c, is flat up to `turn`, and falls to 0 at `end` */
        const double turn = loss.second, end = loss.third, tail = end - turn, fall = c / tail;
        vec x = vmin(size, splat(end)), inner = vmin(x, splat(c)), rest = end - vmax(x, splat(turn));
        vec rho = inner * (vmin(x, splat(turn)) - 0.5 * inner) + fall / 2 * (tail - rest) * (tail + rest);
        vec falling = if_above(rest, zero, splat(-fall), zero);
        vec dpsi = if_above(x, splat(turn), falling, if_above(x, splat(c), zero, one));
        return (terms){rho, c * rest / (tail * vmax(x, splat(c))), dpsi, u2};
    }
    case RB_OPTIMAL: { /* the weight is a cubic in u^2 that steps from 1 at 2c down to 0 at 3c */
        vec t = vmin(u * u * (1 / c2), splat(9)), rest = vmin((9 - t) * 0.2, one), past = 1 - rest;
        vec weight = rest * rest * (3 - 2 * rest);
        vec rho = c2 / 2 * (t - past * past * past * (5 - 2.5 * past));
        return (terms){rho, weight, weight - 2.4 * t * rest * past, u2};
    }
    default:
        return (terms){0.5 * u2, one, one, u2};
    }
}

/* Run `loop` with a constant `kind`, so that each loss gets its own straight-line code. */
#define LOSS_CASE(name, loop) \
    case name: { \
        enum { kind = name }; \
        loop; \
    } break;
#define FOR_LOSS(loop) switch (loss.kind) { RB_EACH_LOSS(LOSS_CASE, loop) }

/* rho_i, weight_i, dpsi_i = rho(u_i), psi(u_i) / u_i, psi'(u_i) */
void KERNEL(loss_rows)(const rb_loss *given, const double *r, double scale, rb_size n, double *rho, double *weight,
                       double *dpsi)
{
    const rb_loss loss = *given;
    const double inverse = 1 / scale;
    FOR_LOSS(for (rb_size i = 0; i < n; i += WIDTH) {
        terms at = evaluate(kind, loss, load(r + i) * inverse);
        store(rho + i, at.rho);
        store(weight + i, at.weight);
        store(dpsi + i, at.dpsi);
    })
}

/* sums += (sum c rho(u), sum c psi(u) u, sum c psi'(u) u^2, sum c [|r| > noise]) */
void KERNEL(loss_sums)(const rb_loss *given, const double *r, const double *counts, double scale, double noise,
                       rb_size n, double *sums)
{
    const rb_loss loss = *given;
    const double inverse = 1 / scale;
    vec rho = {0}, psi_u = {0}, dpsi_u2 = {0}, off = {0};
    FOR_LOSS(for (rb_size i = 0; i < n; i += WIDTH) {
        vec c = load(counts + i);
        terms at = evaluate(kind, loss, load(r + i) * inverse);
        rho += c * at.rho;
        psi_u += c * at.weight * at.u2;
        dpsi_u2 += c * at.dpsi * at.u2;
        off = add_if_above(off, vabs(load(r + i)), splat(noise), c);
    })
    sums[0] += total(rho);
    sums[1] += total(psi_u);
    sums[2] += total(dpsi_u2);
    sums[3] += total(off);
}

/* curvature_i = c_i (newton ? psi'(u_i) : w(u_i)) and score_i = c_i w(u_i) r_i,
 * each plus `carry` times what it held, where `carry` is not zero */
void KERNEL(working_weights)(const rb_loss *given, const double *r, const double *counts, double scale, int newton,
                             double carry, rb_size n, double *curvature, double *score)
{
    const rb_loss loss = *given;
    const double inverse = 1 / scale;
    FOR_LOSS(for (rb_size i = 0; i < n; i += WIDTH) {
        terms at = evaluate(kind, loss, load(r + i) * inverse);
        vec hessian = load(counts + i) * (newton ? at.dpsi : at.weight);
        vec gradient = load(counts + i) * at.weight * load(r + i);
        if (carry != 0) {
            hessian += carry * load(curvature + i);
            gradient += carry * load(score + i);
        }
        store(curvature + i, hessian);
        store(score + i, gradient);
    })
}

enum { TOGETHER = 4 };

/* r_il <- c_i w(r_il / s_l), where s_l is q_l / 0.6745, and q_l the size that rows of total count `beyond`
 * exceed, found to half an octave by bisection on its logarithm. The grid is offset from the powers of two,
 * so that whole-number residuals do not fall on it. */
void KERNEL(lane_weights)(const rb_loss *given, double *r, const double *counts, double beyond, rb_size n)
{
    const rb_loss loss = *given;
    static const double jumps[] = {65536, 256, 16, 4, 2, 1.4142135623730951, 1.189207115002721};
    for (double *first = r; first < r + RB_LANES; first += TOGETHER * WIDTH) {
        vec q[TOGETHER];
        UNROLL for (int v = 0; v < TOGETHER; v++) q[v] = splat(RB_GRID / 65536);
        for (size_t pass = 0; pass < sizeof jumps / sizeof *jumps; pass++) {
            vec above[TOGETHER] = {{0}};
            for (rb_size i = 0; i < n; i++)
                UNROLL for (int v = 0; v < TOGETHER; v++)
                    above[v] = add_if_above(above[v], vabs(load(first + i * RB_LANES + v * WIDTH)), q[v],
                                            splat(counts[i]));
            UNROLL for (int v = 0; v < TOGETHER; v++)
                q[v] *= if_above(above[v], splat(beyond), splat(jumps[pass]), splat(1 / jumps[pass]));
        }
        UNROLL for (int v = 0; v < TOGETHER; v++) q[v] = 0.6745 / q[v];
        FOR_LOSS(for (rb_size i = 0; i < n; i++) UNROLL for (int v = 0; v < TOGETHER; v++) {
            double *entry = first + i * RB_LANES + v * WIDTH;
            store(entry, counts[i] * evaluate(kind, loss, load(entry) * q[v]).weight);
        })
    }
}

/* sums_l = sum_i c_i rho(r_il / scale) */
void KERNEL(lane_rho_sums)(const rb_loss *given, const double *r, const double *counts, double scale, rb_size n,
                           double *sums)
{
    const rb_loss loss = *given;
    const double inverse = 1 / scale;
    for (int lane = 0; lane < RB_LANES; lane += TOGETHER * WIDTH) {
        vec sum[TOGETHER] = {{0}};
        FOR_LOSS(for (rb_size i = 0; i < n; i++) UNROLL for (int v = 0; v < TOGETHER; v++) {
            vec u = load(r + i * RB_LANES + lane + v * WIDTH) * inverse;
            sum[v] += counts[i] * evaluate(kind, loss, u).rho;
        })
        UNROLL for (int v = 0; v < TOGETHER; v++) store(sums + lane + v * WIDTH, sum[v]);
    }
}
