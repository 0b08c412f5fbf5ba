"""The weight functions over an array. Their formulas are in csrc/losses.c."""

import numpy as np

from robustboot._kernels.isa cimport Loss, kernel, size
from robustboot._kernels.types cimport pad


def evaluate_loss(int kind, double tuning, double second, double third, const double[::1] u):
    """rho, the weight and psi' at each u, as the rows of an array."""
    cdef size n = u.shape[0]
    cdef Loss loss = Loss(kind, tuning, second, third)
    table = np.zeros((4, pad(n + 1)))
    cdef double[:, ::1] columns = table
    with nogil:
        columns[3, :n] = u
        kernel.loss_rows(&loss, &columns[3, 0], 1, pad(n), &columns[0, 0], &columns[1, 0], &columns[2, 0])
    return table[:3, :n]
