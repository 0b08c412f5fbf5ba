from robustboot._kernels.isa cimport size
from robustboot._solve.compiled.protocol cimport Batch, Work


cdef void add_moments(Work* work, Batch* batch, size first, size start, size n) noexcept nogil
cdef void solve_steps(Work* work, Batch* batch) noexcept nogil
cdef void correct_steps(Work* work, Batch* batch) noexcept nogil
cdef void report_steps(Work* work, Batch* batch) noexcept nogil
