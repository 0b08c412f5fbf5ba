/* Every kernel against its formula in scalar C, on each instruction set that this processor runs.
 * It needs no Python, so it also runs cross-compiled under an emulator: see .ci/kernels. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

#define FOR(i, n) for (rb_size i = 0; i < (n); i++)
#define EXPECT(got, wanted) expect(got, wanted, __func__, __LINE__)
#define LANE(array, entry) (array)[(entry) * RB_LANES + l]

enum { N = RB_BLOCK + 2 * RB_PAD, P = 13, TRIANGLE = (P + 1) * (P + 2) / 2 };

static const rb_kernels *kernel;
static long n_checks, n_failures;
static double z[P * N], y[N], counts[N], lanes[N * RB_LANES], out[N * RB_LANES];

static void expect(double got, double wanted, const char *function, int line)
{
    n_checks++;
    if (fabs(got - wanted) <= 1e-11 * (1 + fabs(wanted))) return;
    if (n_failures++ < 20) printf("%s, %s, line %d: %.17g, not %.17g\n", kernel->name, function, line, got, wanted);
}

static double uniform(void)
{
    static uint64_t index;
    return (double)(rb_random(1, index++) >> 11) * 0x1p-53;
}

typedef struct {
    double rho, weight, dpsi;
} terms;

static terms lqq(double b, double c, double s, double x)
{
    const double a = (2 * b + 2 * c - b * s) / (s - 1), d = fmin(x - b - c, a), psi_at_turn = c + b - b * s / 2;
    if (x <= c) return (terms){x * x / 2, 1, 1};
    if (d <= 0)
        return (terms){x * x / 2 - s * pow(x - c, 3) / (6 * b), 1 - s * pow(x - c, 2) / (2 * b * x), 1 - s * (x - c) / b};
    return (terms){pow(b + c, 2) / 2 - s * b * b / 6 + psi_at_turn * d + (s - 1) * d * d * (d / (6 * a) - 0.5),
                   (psi_at_turn + (s - 1) * d * (d / (2 * a) - 1)) / x, (s - 1) * (d / a - 1)};
}

static terms hampel(double a, double b, double r, double x)
{
    const double ceiling = a * (b + r - a) / 2, fall = a / (r - b);
    if (x <= a) return (terms){x * x / 2, 1, 1};
    if (x <= b) return (terms){a * x - a * a / 2, a / x, 0};
    if (x < r) return (terms){ceiling - fall * pow(r - x, 2) / 2, fall * (r - x) / x, -fall};
    return (terms){ceiling, 0, 0};
}

static terms optimal(double c, double t)
{
    if (t <= 4) return (terms){c * c * t / 2, 1, 1};
    if (t > 9) return (terms){3.25 * c * c, 0, 0};
    return (terms){c * c * (1.792 + t * (-0.972 + t * (0.432 + t * (-0.052 + t * 0.002)))),
                   -1.944 + t * (1.728 + t * (-0.312 + t * 0.016)), -1.944 + t * (5.184 + t * (-1.56 + t * 0.112))};
}

static terms formula(rb_loss loss, double u)
{
    const double c = loss.tuning, size = fabs(u), t = u * u / (c * c), s = u * u / c;
    switch (loss.kind) {
    case RB_HUBER: return t < 1 ? (terms){u * u / 2, 1, 1} : (terms){c * size - c * c / 2, c / size, 0};
    case RB_TUKEY:
        if (t > 1) return (terms){c * c / 6, 0, 0};
        return (terms){c * c / 6 * (1 - pow(1 - t, 3)), pow(1 - t, 2), 1 - 6 * t + 5 * t * t};
    case RB_FAIR: return (terms){c * size - c * c * log1p(size / c), c / (c + size), pow(c / (c + size), 2)};
    case RB_CAUCHY: return (terms){c * c / 2 * log1p(t), 1 / (1 + t), (1 - t) / pow(1 + t, 2)};
    case RB_WELSCH: return (terms){-c * c / 2 * expm1(-t), exp(-t), (1 - 2 * t) * exp(-t)};
    case RB_STUDENT:
        return (terms){(c + 1) / 2 * log1p(s), (1 + 1 / c) / (1 + s), (1 + 1 / c) * (1 - s) / pow(1 + s, 2)};
    case RB_TRUNCATED: return t < 1 ? (terms){u * u / 2, 1, 1} : (terms){c * c / 2, 0, 0};
    case RB_GEMAN: return (terms){u * u / 2 / (1 + s), pow(1 + s, -2), (1 - 3 * s) / pow(1 + s, 3)};
    case RB_LQQ: return lqq(c, loss.second, loss.third, size);
    case RB_HAMPEL: return hampel(c, loss.second, loss.third, size);
    case RB_OPTIMAL: return optimal(c, t);
    default: return (terms){u * u / 2, 1, 1};
    }
}

static void check_losses(rb_loss loss, rb_size n)
{
    const double scale = 0.7;
    double rho[N], weight[N], dpsi[N], curvature[N], score[N], sums[4] = {0}, wanted[4] = {0};
    kernel->loss_rows(&loss, y, scale, n, rho, weight, dpsi);
    kernel->loss_sums(&loss, y, counts, scale, 1, n, sums);
    kernel->working_weights(&loss, y, counts, scale, 0, 0, n, curvature, score);
    kernel->working_weights(&loss, y, counts, scale, 1, 2, n, curvature, score);
    FOR(i, n) {
        const double u = y[i] / scale, c = counts[i];
        const terms at = formula(loss, u);
        EXPECT(rho[i], at.rho), EXPECT(weight[i], at.weight), EXPECT(dpsi[i], at.dpsi);
        EXPECT(curvature[i], c * (at.dpsi + 2 * at.weight)), EXPECT(score[i], 3 * c * at.weight * y[i]);
        wanted[0] += c * at.rho, wanted[1] += c * at.weight * u * u;
        wanted[2] += c * at.dpsi * u * u, wanted[3] += c * (fabs(y[i]) > 1);
    }
    FOR(j, 4) EXPECT(sums[j], wanted[j]);
}

static void check_lane_losses(rb_loss loss, rb_size n)
{
    const double beyond = n / 2.0;
    double sums[RB_LANES];
    kernel->lane_rho_sums(&loss, lanes, counts, 0.7, n, sums);
    memcpy(out, lanes, sizeof lanes);
    kernel->lane_weights(&loss, out, counts, beyond, n);
    FOR(l, RB_LANES) {
        double sum = 0, quantile = log(3) / 65536;
        for (double octaves = 16; octaves >= 0.25; octaves /= 2) {
            double above = 0;
            FOR(i, n) above += counts[i] * (fabs(LANE(lanes, i)) > quantile);
            quantile *= exp2(above > beyond ? octaves : -octaves);
        }
        FOR(i, n) {
            sum += counts[i] * formula(loss, LANE(lanes, i) / 0.7).rho;
            EXPECT(LANE(out, i), counts[i] * formula(loss, LANE(lanes, i) * 0.6745 / quantile).weight);
        }
        EXPECT(sums[l], sum);
    }
}

static void check_elementwise(rb_size n)
{
    double move = 0, most = 0, most_counted = 0;
    FOR(i, n) most = fmax(most, fabs(y[i] - 0.5)), most_counted = fmax(most_counted, fabs(y[i] - 0.5) * counts[i]);
    memcpy(out, y, sizeof y);
    EXPECT(kernel->standardise(out, 0.5, 2, 1e9, NULL, n), most / 2);
    EXPECT(kernel->standardise(out, 0, 0.1, 1, counts, n), 5 * most_counted);
    FOR(i, n) EXPECT(out[i], fmax(fmin((y[i] - 0.5) * 5 * counts[i], 1), -1));
    FOR(i, n) out[i] = fabs(y[i]);
    kernel->raise_one_plus(out, counts, n);
    FOR(i, n) EXPECT(out[i], pow(1 + fabs(y[i]), counts[i]));
    FOR(i, n) move = fmax(move, (counts[i] > 0) * fabs(y[i] - z[i]) / (0.5 + fmin(fabs(y[i]), fabs(z[i]))));
    EXPECT(kernel->largest_move(y, z, counts, 0.5, n), move);
    double found[3], under_low = 0, under_middle = 0, over_high = 0;
    FOR(i, n) under_low += counts[i] * (y[i] < -0.2), under_middle += counts[i] * (y[i] < 0.1);
    FOR(i, n) over_high += counts[i] * (y[i] > 0.4);
    kernel->count_beyond(y, counts, n, -0.2, 0.1, 0.4, found);
    EXPECT(found[0], under_low);
    EXPECT(found[1], under_middle);
    EXPECT(found[2], over_high);
}

static void check_rows(rb_size n, rb_size p)
{
    const double *beta = lanes;
    double projected[P] = {0}, gram[P * P] = {0}, holed[N];
    memcpy(holed, y, sizeof y);
    holed[p % n] = INFINITY;
    EXPECT(kernel->to_columns(holed, 1, 1, n, 1, out, N), 0);
    EXPECT(kernel->to_columns(z, p, 1, n - 1, p, out, N), 1);
    FOR(i, n - 1) FOR(j, p) EXPECT(out[j * N + i], z[i * p + j]);
    kernel->residuals(z, N, p, beta, y, n, out);
    FOR(i, n) {
        double residual = y[i];
        FOR(j, p) residual -= z[j * N + i] * beta[j];
        EXPECT(out[i], residual);
    }
    kernel->project(z, N, p, y, n, projected);
    kernel->gram(z, N, p, counts, n, gram);
    FOR(j, p) {
        double sum = 0;
        FOR(i, n) sum += z[j * N + i] * y[i];
        EXPECT(projected[j], sum);
        FOR(k, j + 1) {
            sum = 0;
            FOR(i, n) sum += counts[i] * z[j * N + i] * z[k * N + i];
            EXPECT(gram[j * p + k], sum);
        }
    }
}

static void check_products(rb_size n, rb_size p)
{
    double lower[P * P], norms[N];
    FOR(j, p) FOR(k, p) lower[j * p + k] = k <= j ? uniform() : 0;
    kernel->product(lower, p, 1, p, p, z, N, n, out, N);
    kernel->squared_norms(lower, z, N, p, n, norms);
    FOR(i, n) {
        double norm = 0;
        FOR(j, p) {
            double sum = 0;
            FOR(k, p) sum += lower[j * p + k] * z[k * N + i];
            EXPECT(out[j * N + i], sum);
            norm += sum * sum;
        }
        EXPECT(norms[i], norm);
    }
}

static double entry(rb_size i, rb_size j, rb_size p) { return j < p ? z[j * N + i] : y[i]; }

/* Weighted least squares in each lane: the moments are sums, and the solution leaves no score. */
static void check_least_squares(rb_size n, rb_size p)
{
    static double moments[(TRIANGLE + 1) * RB_LANES], factor[TRIANGLE * RB_LANES], beta[(P + 1) * RB_LANES];
    double negligible[P] = {0}, dropped[RB_LANES];
    FOR(i, n * RB_LANES) out[i] = uniform();
    memset(moments, 0, sizeof moments);
    kernel->lane_moments(z, N, p, y, counts, y, 1, out, n, moments);
    kernel->lane_solve(moments, p, negligible, factor, beta, dropped, NULL);
    FOR(l, RB_LANES) {
        rb_size m = 0;
        double extra = 0;
        FOR(j, p + 1) FOR(k, j + 1) {
            double sum = 0;
            FOR(i, n) sum += counts[i] * entry(i, j, p) * entry(i, k, p) * LANE(out, i);
            EXPECT(LANE(moments, m++), sum);
        }
        FOR(i, n) extra += y[i] * LANE(out, i);
        EXPECT(LANE(moments, m), extra);
        if (n < 4 * p) continue;
        EXPECT(dropped[l], 0);
        double score[P] = {0};
        FOR(i, n) {
            double residual = y[i];
            FOR(j, p) residual -= z[j * N + i] * LANE(beta, j);
            FOR(j, p) score[j] += counts[i] * LANE(out, i) * z[j * N + i] * residual / (double)n;
        }
        FOR(j, p) EXPECT(score[j], 0);
    }
}

/* After p distinct rows, each offered twice, every lane's plane passes through them. */
static void check_absorb(rb_size p)
{
    double projector[TRIANGLE * RB_LANES] = {0}, direction[P * RB_LANES], beta[P * RB_LANES] = {0};
    double rank[RB_LANES] = {0};
    FOR(i, p * (p + 1) * RB_LANES) out[i] = uniform() + (i / RB_LANES % (p + 2) ? 0 : p);
    FOR(l, RB_LANES) FOR(j, p) LANE(projector, j * (j + 3) / 2) = 1;
    FOR(i, 2 * p) kernel->lane_absorb(out + i / 2 * (p + 1) * RB_LANES, p, projector, direction, beta, rank);
    FOR(l, RB_LANES) FOR(i, p) {
        double fitted = 0;
        FOR(j, p) fitted += LANE(out, i * (p + 1) + j) * LANE(beta, j);
        EXPECT(fitted, LANE(out, i * (p + 1) + p)), EXPECT(rank[l], (double)p);
    }
}

static void check_subset_rows(rb_size n)
{
    uint64_t keys[RB_LANES];
    rb_size tickets[N], rows[RB_LANES];
    FOR(l, RB_LANES) keys[l] = rb_random(2, (uint64_t)l);
    FOR(i, n) tickets[i] = n - 1 - i;
    kernel->lane_draw(keys, 5, tickets, n, rows);
    kernel->lane_gather(z, N, P, rows, out);
    FOR(l, RB_LANES) {
        EXPECT((double)rows[l], n - 1 - floor(ldexp((double)(rb_random(keys[l], 5) >> 32), -32) * n));
        FOR(j, P) EXPECT(LANE(out, j), z[j * N + rows[l]]);
    }
}

/* The bisquare S-estimate's rows, for a breakdown point of a half. */
static rb_rough open_rough(const double *x, const double *response, const double *weight, rb_size n, rb_size p)
{
    static float columns[(P + 1) * N], own_counts[N], products[TRIANGLE * N], squares[N * RB_LANES];
    static float entries[TRIANGLE * RB_LANES];
    static double negligible[P], moments[TRIANGLE * RB_LANES], factor[TRIANGLE * RB_LANES];
    double total = 0;
    float *product = products;
    FOR(i, n) total += own_counts[i] = (float)weight[i];
    FOR(j, p + 1) FOR(i, n) columns[j * n + i] = (float)(j < p ? x[j * N + i] : response[i]);
    FOR(j, p + 1) FOR(k, j + 1) FOR(i, n) *product++ = own_counts[i] * columns[j * n + i] * columns[k * n + i];
    return (rb_rough){n, p, total, 1.5, (total + p) / 2, negligible, columns, own_counts, products, squares, entries,
                      moments, factor};
}

static void lane_residuals(const double *beta, rb_size n, rb_size p)
{
    FOR(l, RB_LANES) FOR(i, n) {
        LANE(out, i) = y[i];
        FOR(j, p) LANE(out, i) -= z[j * N + i] * LANE(beta, j);
    }
}

/* The step is that of the double-precision kernels, and the scales solve their equation. */
static void check_rough(rb_size n, rb_size p)
{
    static double moments[TRIANGLE * RB_LANES], factor[TRIANGLE * RB_LANES];
    const rb_rough rough = open_rough(z, y, counts, n, p);
    const rb_loss loss = {RB_TUKEY, rough.tuning, 0, 0};
    double start[P * RB_LANES], beta[P * RB_LANES], wanted[P * RB_LANES];
    double scales[RB_LANES], beside_rival[RB_LANES], sums[RB_LANES];
    FOR(j, p * RB_LANES) beta[j] = start[j] = uniform();
    lane_residuals(start, n, p);
    kernel->lane_weights(&loss, out, counts, (rough.total - p) / 2, n);
    memset(moments, 0, sizeof moments);
    kernel->lane_moments(z, N, p, y, NULL, NULL, 0, out, n, moments);
    kernel->lane_solve(moments, p, rough.negligible, factor, wanted, sums, NULL);
    EXPECT(kernel->rough_screen(&rough, INFINITY, beta, scales), 1);
    FOR(j, p * RB_LANES) EXPECT(fabs(beta[j] - wanted[j]) < 1e-4, 1);
    EXPECT(kernel->rough_screen(&rough, scales[0], start, beside_rival), 1);
    FOR(l, RB_LANES) EXPECT(fabs(fmin(beside_rival[l], scales[0]) / fmin(scales[l], scales[0]) - 1) < 2e-4, 1);
    FOR(round, 2) {
        if (round) EXPECT(kernel->rough_refine(&rough, 2, beta, scales), 1);
        lane_residuals(beta, n, p);
        FOR(l, RB_LANES) {
            kernel->lane_rho_sums(&loss, out, counts, scales[l], n, sums);
            EXPECT(fabs(sums[l] / (rough.tuning * rough.tuning / 6) / (rough.total - rough.inside) - 1) < 2e-4, 1);
        }
    }
}

/* Of 40 rows about the plane y = x_0, the first `n_near` lie within `noise`, and x_1 lies within `gap` of x_0. */
static int rough_serves(double noise, rb_size n_near, double gap)
{
    enum { ROWS = 40 };
    double x[2 * N], response[ROWS], ones[ROWS], beta[2 * RB_LANES], scales[RB_LANES];
    FOR(i, ROWS) {
        x[i] = z[i], x[N + i] = z[i] + gap * z[N + i], ones[i] = 1;
        response[i] = z[i] + (i < n_near ? noise * z[2 * N + i] : i % 2 ? 3 : -3);
    }
    FOR(l, RB_LANES) LANE(beta, 0) = 1, LANE(beta, 1) = 0, scales[l] = 3 * noise + 3 * (n_near < ROWS);
    const rb_rough rough = open_rough(x, response, ones, ROWS, 2);
    return kernel->rough_refine(&rough, n_near == ROWS, beta, scales);
}

static void check_rough_refusals(void)
{
    EXPECT(rough_serves(0.1, 40, 1), 1), EXPECT(rough_serves(0, 20, 1), 1);
    EXPECT(rough_serves(1e-5, 40, 1), 0); /* a scale near the rounding */
    EXPECT(rough_serves(100, 40, 2e-3), 0); /* columns nearly collinear */
    EXPECT(rough_serves(0, 21, 1), 0); /* just enough rows on a plane */
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void check_quantile(rb_size n)
{
    double sizes[N], repeated[3 * N];
    rb_size total = 0;
    FOR(i, n) {
        sizes[i] = fabs(y[i]);
        FOR(copy, (rb_size)counts[i]) repeated[total++] = sizes[i];
    }
    qsort(repeated, (size_t)total, sizeof *repeated, ascending);
    const double median = (repeated[(total - 1) / 2] + repeated[total / 2]) / 2;
    FOR(guess, 3) EXPECT(kernel->quantile(sizes, counts, n, total / 2.0, guess * median, out), median);
    FOR(i, total - 1) {
        EXPECT(kernel->quantile(sizes, counts, n, i + 0.5, 0, out), repeated[i]);
        EXPECT(kernel->quantile(sizes, counts, n, i + 1.0, 0, out), (repeated[i] + repeated[i + 1]) / 2);
    }
}

static void check_counts(rb_size n)
{
    enum { N_LANES = 5, START = 3 };
    uint8_t drawn[N_LANES][N] = {{0}}, wanted[N_LANES][N] = {{0}};
    FOR(key, N_LANES) {
        kernel->draw_counts((uint64_t)key, START, n, drawn[key]);
        FOR(i, n - START) {
            const uint32_t half = (uint32_t)(rb_random((uint64_t)key, (uint64_t)(START + i / 2)) >> (i % 2 * 32));
            wanted[key][START + ((uint64_t)half * (uint64_t)(n - START) >> 32)]++;
        }
    }
    kernel->lane_counts((const uint8_t *)drawn, N, N_LANES, n, out);
    FOR(l, RB_LANES) FOR(i, n) EXPECT(LANE(out, i), wanted[l < N_LANES ? l : N_LANES - 1][i]);
}

/* One normal and one t component in two dimensions. */
static void check_memberships(rb_size n, int diagonal)
{
    const double mean[2][2] = {{0, 1}, {-1, 0.5}}, whitener[] = {1.5, 0, -0.3, 0.8};
    const rb_component components[] = {{mean[0], whitener, -1, 0, diagonal}, {mean[1], whitener, -2, 3, diagonal}};
    double share[2][RB_BLOCK], weight[2][RB_BLOCK], tail[2][RB_BLOCK], log_mixture[RB_BLOCK];
    kernel->memberships(components, 2, z, N, 2, counts, n, out, (double *)share, (double *)weight, (double *)tail,
                        log_mixture);
    FOR(i, n) {
        double distance[2];
        FOR(j, 2) {
            const double a = z[i] - mean[j][0], b = z[N + i] - mean[j][1];
            distance[j] = pow(1.5 * a, 2) + pow(0.8 * b - (diagonal ? 0 : 0.3 * a), 2);
        }
        const double density[] = {exp(-1 - distance[0] / 2), exp(-2) * pow(1 + distance[1] / 3, -2.5)};
        FOR(j, 2) EXPECT(share[j][i], counts[i] * density[j] / (density[0] + density[1]));
        EXPECT(weight[1][i], 5 / (3 + distance[1])), EXPECT(tail[1][i], log1p(distance[1] / 3));
        EXPECT(log_mixture[i], log(density[0] + density[1]));
    }
}

int main(void)
{
    const rb_size lengths[] = {RB_PAD, 72, N};
    FOR(i, P * N) z[i] = 4 * uniform() - 2;
    FOR(i, N * RB_LANES) lanes[i] = tan(3 * uniform() - 1.5);
    FOR(i, N) y[i] = tan(3 * uniform() - 1.5), counts[i] = floor(4 * uniform());
    for (int rank = 0; (kernel = rb_supported(rank)); rank++) {
        n_checks = 0;
        FOR(length, 3) {
            const rb_size n = lengths[length];
            for (rb_loss loss = {RB_SQUARED, 1.7, 2.1, 3.2}; loss.kind <= RB_OPTIMAL; loss.kind++)
                check_losses(loss, n), check_lane_losses(loss, n - 1);
            for (rb_size p = 1; p <= P; p++)
                check_rows(n, p), check_products(n, p), check_least_squares(n - 3, p), check_absorb(p);
            check_elementwise(n), check_quantile(n), check_counts(n - 1), check_subset_rows(n - 1);
            for (rb_size p = 1; p <= P && 8 * p < n; p++) check_rough(n - 2 * (p % 3), p);
            FOR(diagonal, 2) check_memberships(n < RB_BLOCK ? n : RB_BLOCK, (int)diagonal);
        }
        check_rough_refusals();
        printf("%s: %ld checks, %ld failures so far\n", kernel->name, n_checks, n_failures);
    }
    return n_failures > 0;
}
