/* A vector of doubles as wide as the instruction set being built, and arithmetic on it. */
#ifndef RB_VECTOR_H
#define RB_VECTOR_H

#include <string.h>

#include "kernels.h"

#if defined(__AVX512F__)
#define WIDTH 8
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define WIDTH 4
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#define WIDTH 2
#define X86(name) _mm_##name
#else
#define WIDTH 2
#endif
#ifdef X86
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define LANE_VECTORS (RB_LANES / WIDTH)

/* The same source is compiled once for each instruction set, so its symbols carry the set's name. */
#define PASTE(isa, name) rb_##isa##_##name
#define PREFIX(isa, name) PASTE(isa, name)
#define KERNEL(name) PREFIX(RB_ISA, name)
#define DECLARE_KERNEL(result, name, parameters) result KERNEL(name) parameters;
RB_EACH_KERNEL(DECLARE_KERNEL)

typedef double vec __attribute__((vector_size(8 * WIDTH)));
typedef uint64_t bits __attribute__((vector_size(8 * WIDTH)));

INLINE vec load(const double *from)
{
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(double *to, vec v) { memcpy(to, &v, sizeof v); }
INLINE vec splat(double x) { return x - (vec){0}; }
INLINE vec vabs(vec v) { return (vec)((bits)v & (UINT64_MAX >> 1)); }
INLINE rb_size smaller(rb_size a, rb_size b) { return a < b ? a : b; }

/* a > b ? yes : no */
INLINE vec if_above(vec a, vec b, vec yes, vec no)
{
#if WIDTH == 8
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), no, yes);
#else
    bits above = (bits)(a > b);
    return (vec)((above & (bits)yes) | (~above & (bits)no));
#endif
}

/* sum + (a > b ? term : 0) */
INLINE vec add_if_above(vec sum, vec a, vec b, vec term)
{
#if WIDTH == 8
    return _mm512_mask_add_pd(sum, _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), sum, term);
#else
    return sum + (vec)((bits)(a > b) & (bits)term);
#endif
}

/* Both give `b` where `a` is NaN. */
#ifdef X86
INLINE vec vmin(vec a, vec b) { return X86(min_pd)(a, b); }
INLINE vec vmax(vec a, vec b) { return X86(max_pd)(a, b); }
#else
INLINE vec vmin(vec a, vec b) { return if_above(b, a, a, b); }
INLINE vec vmax(vec a, vec b) { return if_above(a, b, a, b); }
#endif

INLINE double total(vec v)
{
#if WIDTH == 8
    return _mm512_reduce_add_pd(v);
#elif WIDTH == 4
    return (v[0] + v[2]) + (v[1] + v[3]);
#else
    return v[0] + v[1];
#endif
}

INLINE double largest(vec v)
{
    double most = v[0];
    UNROLL for (int i = 1; i < WIDTH; i++) most = v[i] > most ? v[i] : most;
    return most;
}

/* Integers below 2^52 as doubles, without the conversion instruction that only AVX-512 has. */
INLINE vec from_integers(bits v) { return (vec)(v | (bits)splat(0x1p52)) - 0x1p52; }

#define LN2_HIGH 0x1.62e42fee00000p-1
#define LN2_LOW 0x1.a39ef35793c76p-33

/* exp(x) = 2^k exp(f), |f| <= log(2) / 2, for x <= 0. Zero below -300, so that no product is subnormal. */
INLINE vec exp_negative(vec x)
{
    vec bounded = vmax(x, splat(-300));
    vec rounded = bounded * 0x1.71547652b82fep0 + 0x1.8p52, k = rounded - 0x1.8p52;
    vec f = bounded - k * LN2_HIGH - k * LN2_LOW, f2 = f * f;
    vec even = splat(1.0 / 479001600), odd = splat(1.0 / 39916800);
    even = even * f2 + 1.0 / 3628800, odd = odd * f2 + 1.0 / 362880;
    even = even * f2 + 1.0 / 40320, odd = odd * f2 + 1.0 / 5040;
    even = even * f2 + 1.0 / 720, odd = odd * f2 + 1.0 / 120;
    even = even * f2 + 1.0 / 24, odd = odd * f2 + 1.0 / 6;
    even = even * f2 + 0.5, odd = odd * f2 + 1;
    vec series = (even * f + odd) * f + 1;
    return if_above(x, splat(-300), (vec)((bits)series + ((bits)rounded << 52)), splat(0));
}

/* log(1 + x) = k log(2) + 2 atanh(f / (2 + f)), with 1 + x = 2^k (1 + f), for finite x >= 0. */
INLINE vec log_one_plus(vec x)
{
    bits whole = (bits)(1 + x), exponent = (whole - (bits)splat(0x1.6a09e667f3bcdp-1)) >> 52;
    vec k = from_integers(exponent);
    /* Where k = 0, x itself has the digits that 1 + x has lost. */
    vec f = if_above(k, splat(0), (vec)(whole - (exponent << 52)) - 1, x);
    vec s = f / (2 + f), s2 = s * s, s4 = s2 * s2;
    vec even = splat(2.0 / 17), odd = splat(2.0 / 19);
    even = even * s4 + 2.0 / 13, odd = odd * s4 + 2.0 / 15;
    even = even * s4 + 2.0 / 9, odd = odd * s4 + 2.0 / 11;
    even = even * s4 + 2.0 / 5, odd = odd * s4 + 2.0 / 7;
    even = even * s4 + 2, odd = odd * s4 + 2.0 / 3;
    return k * LN2_HIGH + (s * (even + odd * s2) + k * LN2_LOW);
}

#endif
