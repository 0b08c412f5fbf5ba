# The structs of ../spec.py.

from libc.string cimport memset

from robustboot._kernels.isa cimport Loss, simple_loss, size


cdef enum:
    FIXED_SCALE
    MEDIAN_SCALE
    SOLVED_SCALE
    DESIGN_SCALE

cdef enum:
    NO_SHAPE
    TAU
    FIXED_DF
    FREE_DF

cdef enum:
    SEARCH
    PREVIOUS
    LEAST_SQUARES
    MEDIAN

# A regression's state `theta` is its p coefficients, the nuisance parameters, and the drivers' Outcome.
cdef enum:
    SCALE
    SHAPE  # tau's mixing weight, or the degrees of freedom
    OBJECTIVE
    STATUS
    AFTER_COEFFICIENTS
    N_NUISANCES = OBJECTIVE

cdef enum:
    MAX_STAGES = 8


cdef struct Criterion:
    Loss loss, scale_loss
    int rule, shape
    double level, ceiling
    bint spends_coefficients
    double tau_a, tau_b


cdef struct Stage:
    int start
    Criterion criterion


cdef struct Spec:
    Stage[MAX_STAGES] stages
    size n_stages, min_rows, n_candidates
    double scale, df
    bint vets_scale


cdef inline Criterion simple_criterion(int kind, int rule) noexcept nogil:
    cdef Criterion criterion
    memset(&criterion, 0, sizeof(Criterion))
    criterion.loss = criterion.scale_loss = simple_loss(kind, 1)
    criterion.rule = rule
    return criterion


cdef inline const Criterion* last_criterion(const Spec* spec) noexcept nogil:
    return &spec.stages[spec.n_stages - 1].criterion


cdef inline bint is_student(const Criterion* criterion) noexcept nogil:
    return criterion.shape == FIXED_DF or criterion.shape == FREE_DF


cdef inline bint searches(const Spec* spec) noexcept nogil:
    return spec.stages[0].start == SEARCH


cdef inline bint inherits_scale(const Spec* spec) noexcept nogil:
    """Whether the last stage holds the scale that an earlier one found, as MM does."""
    return last_criterion(spec).rule == FIXED_SCALE and spec.scale == 0


cdef inline bint has_design_scale(const Spec* spec) noexcept nogil:
    return spec.n_stages > 1 and spec.stages[spec.n_stages - 2].criterion.rule == DESIGN_SCALE
