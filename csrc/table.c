/* The table of the instruction set being built. */
#include "vector.h"

#define QUOTE(word) #word
#define NAME_OF(isa) QUOTE(isa)
#define ENTRY(result, name, parameters) KERNEL(name),

const rb_kernels KERNEL(table) = {NAME_OF(RB_ISA), RB_EACH_KERNEL(ENTRY)};
