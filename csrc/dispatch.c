/* Which tables this processor can run. Built for the baseline, so it runs anywhere. */
#include "kernels.h"

extern const rb_kernels rb_baseline_table, rb_avx2_table, rb_avx512_table;

#ifdef RB_X86_LEVELS
/* Not __builtin_cpu_supports, which needs a runtime library that clang-cl does not link. */
#include <cpuid.h>

/* The registers that the operating system must save, as bits of XCR0. */
enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 };

static int has_all(unsigned present, unsigned wanted) { return (present & wanted) == wanted; }

/* Whether AVX and FMA run here, and also these `features` of CPUID leaf 7. */
static int runs(unsigned features, unsigned state)
{
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return has_all(a, state) && __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(b, features);
}
#endif

const rb_kernels *rb_supported(int rank)
{
#ifdef RB_X86_LEVELS
    if (runs(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW, ZMM_STATE) && rank-- == 0)
        return &rb_avx512_table;
    if (runs(bit_AVX2, YMM_STATE) && rank-- == 0) return &rb_avx2_table;
#endif
    return rank == 0 ? &rb_baseline_table : NULL;
}
