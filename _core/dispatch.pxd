from hscale._core.structs cimport Loops

cdef const Loops* loops
