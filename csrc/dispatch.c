/* Which tables this processor can run. Built for the baseline, so it runs anywhere. */
#include "kernels.h"

extern const rb_kernels rb_baseline_table, rb_avx2_table, rb_avx512_table;

const rb_kernels *rb_supported(int rank)
{
#ifdef RB_X86_LEVELS
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")
        && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && rank-- == 0)
        return &rb_avx512_table;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && rank-- == 0) return &rb_avx2_table;
#endif
    return rank == 0 ? &rb_baseline_table : NULL;
}
