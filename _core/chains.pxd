from hscale._core.memory cimport Memory
from hscale._core.roots cimport Root
from hscale._core.structs cimport Chain, Family, Likelihood
from hscale._core.transports cimport TransportMap

cdef class Chains(Memory):
    cdef Chain chain
    cdef Root root
    cdef TransportMap map
    cdef readonly Py_ssize_t count
    cdef int prepare(
        self, Likelihood likelihood, void* context, Root root, centre, precision, seeds
    ) except -1
    cdef int raise_pending(self) except -1

cdef class FamilyChains(Chains):
    cdef Family family
    cdef object integral
