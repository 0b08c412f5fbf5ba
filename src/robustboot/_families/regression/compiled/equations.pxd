from .one_step cimport OneStep
from .spec cimport Spec


cdef class RegressionEquations(OneStep):
    pass


cdef RegressionEquations REGRESSION

cdef void read_spec(given, Spec* spec) except *
