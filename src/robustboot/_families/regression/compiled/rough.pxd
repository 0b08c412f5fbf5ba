from robustboot._kernels.isa cimport Rough
from robustboot._kernels.types cimport Arena
from robustboot._solve.compiled.protocol cimport Candidates

from .passes cimport Solver
from .spec cimport Criterion


cdef bint open_rough(Rough* rough, const Solver* solver, const Criterion* criterion, Arena* arena) noexcept nogil
cdef bint refine_roughly(const Solver* solver, const Criterion* criterion, Candidates starts,
                         int n_steps) noexcept nogil
