from robustboot._kernels.isa cimport size

from .spec cimport N_NUISANCES
from .stages cimport Fit, Stages


# A regression's own part of its Linear. The matrices are p by p.
cdef struct Weighted:
    double* gram  # of the weights
    double* whitener  # of that Gram matrix
    # See spec.Identification. The drift is in our coordinates.
    double* lone
    double* silent
    double* drift
    double* scale_influence  # of each row on the logarithm of a design-adaptive scale; else NULL
    double[<size>N_NUISANCES] h_sums  # of the nuisance equations on the data


cdef class Linearisation(Stages):
    pass


cdef void user_gram_root(const Fit* fit, const Weighted* weighted, double* root) noexcept nogil
