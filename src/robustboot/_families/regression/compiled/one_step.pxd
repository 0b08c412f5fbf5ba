from .linearise cimport Linearisation


cdef class OneStep(Linearisation):
    pass
