from robustboot._kernels.isa cimport Rough, size
from robustboot._kernels.types cimport Arena

from .passes cimport Solver
from .spec cimport Criterion


cdef bint open_rough(Rough* rough, const Solver* solver, const Criterion* criterion, Arena* arena) noexcept nogil
cdef bint reweight_roughly(const Rough* rough, double* states, size n_states, int n_steps) noexcept nogil
