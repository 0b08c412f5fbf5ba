"""A regression's preconditioned data, and how its coefficients map back to the user's.

`precondition` fills it, once.
"""

from libc.math cimport fabs, sqrt

from robustboot._kernels.dense cimport factorise, multiply, null_vector
from robustboot._kernels.isa cimport random_bits
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport dot


cdef size design_size(size p) noexcept nogil:
    return 5 * (p + 1) + 3 * p * p


cdef void place_design(Design* design, Rows* rows, double* memory) noexcept nogil:
    cdef size p = rows.p
    design.rows, design.centre = rows, memory
    design.unit = design.centre + p + 1
    design.continuous = design.unit + p + 1
    design.huge = design.continuous + p + 1
    design.negligible = design.huge + p + 1
    design.metric = design.negligible + p + 1
    design.to_standard = design.metric + p * p
    design.from_standard = design.to_standard + p * p


cdef void standard_coefficients(const Design* design, const double* beta, double* out) noexcept nogil:
    cdef size p = design.rows.p, j
    for j in range(p):
        out[j] = dot(design.to_standard + j * p + j, beta + j, p - j) if design.whitened else beta[j]


cdef void user_direction(const Design* design, const double* beta, double* out) noexcept nogil:
    """The change in the user's coefficients that a change `beta` in ours makes."""
    cdef size p = design.rows.p, j
    standard_coefficients(design, beta, out)
    for j in range(p):
        out[j] *= design.unit[p] / design.unit[j]
    if design.intercept:
        out[0] -= dot(design.centre + 1, out + 1, p - 1)


cdef void exact_direction(const Design* design, const double* direction, double* out) noexcept nogil:
    """As `user_direction`, but exactly zero for a coefficient that changes by no more than rounding."""
    cdef size p = design.rows.p, j
    cdef double least = 0
    standard_coefficients(design, direction, out)
    for j in range(p):
        least = max(least, 1e-7 * fabs(out[j]))
    for j in range(p - 1, -1, -1):
        if fabs(out[j]) <= least:
            out[j] = 0
        out[0] -= out[j] * design.centre[j] / design.unit[j]
        out[j] *= design.unit[p] / design.unit[j]


cdef size factorise_gram(const Design* design, double* gram, double* factor, double* scratch,
                         double* drift, Threads threads) noexcept nogil:
    """Factorise a weighted Gram matrix, and return the dimension of its null space.

    For each null vector v, (M v)(M v)' is added first, M being the metric. Solves then give the step that
    moves the fitted values least, whatever the coordinates. An irregular mixture of the null vectors is added to
    `drift`, if given: whatever changes along any of them changes along that. `scratch` holds 2 p doubles.
    """
    cdef size p = design.rows.p, j, a, b
    cdef size dropped = factorise(gram, p, design.negligible, factor)
    cdef double* image = scratch + p
    cdef double length
    if dropped == 0:
        return 0
    for j in range(p):
        if interrupted(threads):
            return dropped
        if factor[j * p + j] == 0:
            null_vector(factor, p, j, scratch)
            multiply(scratch, design.metric, 1, p, p, image)
            length = dot(scratch, image, p)
            for a in range(p if drift != NULL else 0):
                drift[a] += scratch[a] / sqrt(length) * (1 + (random_bits(0, j) >> 11) / 9007199254740992.)
            for a in range(p):
                for b in range(a + 1):
                    gram[a * p + b] += image[a] / length * image[b]
    factorise(gram, p, design.negligible, factor)
    return dropped
