from robustboot._solve.compiled.protocol cimport Equations

from .spec cimport Spec


cdef class RegressionEquations(Equations):
    pass


cdef RegressionEquations REGRESSION

cdef void read_spec(given, Spec* spec) except *
