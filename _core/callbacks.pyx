"""A chain on a caller's own log-likelihood, written in C or in Python."""

import numpy as np

from libc.math cimport NAN, isfinite
from libc.string cimport memcpy

from hscale._core.arrays cimport Stack, all_finite, readable, writable
from hscale._core.dispatch cimport loops
from hscale._core.memory cimport check_shape
from hscale._core.structs cimport Transition


cdef void guarded(void* context, const double* c, double* value, double* gradient) noexcept nogil:
    """After a failure the callback is left alone, and NaN has the trajectory rejected."""
    if not (<CallbackChain>context).failed:
        (<CallbackChain>context).failed = (<CallbackChain>context).callback(
            (<CallbackChain>context).context, c, value, gradient
        ) != 0
    if (<CallbackChain>context).failed:
        value[0] = NAN


cdef class CallbackChain(Chains):
    """One chain. `failed` says whether the callback reported an error during the last call."""

    cdef int attach(
        self, Callback callback, void* context, Root root, centre, precision, seeds
    ) except -1:
        if root is None or root.root.batch != 1:
            raise ValueError("root must have the layout of a single chain")
        self.callback, self.context = callback, context
        return self.prepare(guarded, <void*>self, root, centre, precision, seeds)

    cdef bint started(self) noexcept nogil:
        """Whether the energy and the force are finite, or else no proposal would be accepted."""
        return isfinite(self.chain.current.energy[0]) and all_finite(
            self.chain.current.force, self.chain.root.length
        )

    cdef double step(self, Py_ssize_t steps, double angle, double* position) noexcept nogil:
        """One transition. Returns its acceptance probability."""
        cdef Transition transition
        self.failed = False
        loops.advance(&self.chain, steps, angle, &transition)
        memcpy(position, self.chain.current.c, self.root.size * sizeof(double))
        return transition.acceptance[0]


cdef int call_python(
    void* context, const double* c, double* value, double* gradient
) noexcept with gil:
    cdef PythonChain chain = <PythonChain>context
    cdef Py_ssize_t size = chain.root.size
    cdef Stack slopes, position
    try:
        # The function may keep its argument, so that must not be a view of the chain's state.
        position = writable("c", None, (), chain.shape, None)
        memcpy(position.data, c, size * sizeof(double))
        result = chain.function(position.array)
        if not isinstance(result, (tuple, list)) or len(result) != 2 or np.ndim(result[0]):
            raise TypeError("log_likelihood must return a number and its gradient")
        value[0] = result[0]
        slopes = readable("log_likelihood's gradient", result[1], ())
        check_shape("log_likelihood's gradient", slopes.leading, chain.shape)
        memcpy(gradient, slopes.data, size * sizeof(double))
    except BaseException as error:
        chain.error = error
        return 1
    return 0


cdef class PythonChain(CallbackChain):
    """A chain on `function(c) -> (value, gradient)`, whose exceptions reach the caller."""

    cdef object function, error
    cdef tuple shape

    def __cinit__(self, function, tuple shape, Root root not None, centre, precision, seeds):
        check_shape("shape", (np.prod(shape),), (root.size,))
        self.function, self.shape = function, shape
        self.attach(call_python, <void*>self, root, centre, precision, seeds)
        self.raise_pending()
        if not self.started():
            raise ValueError("log_likelihood and its gradient must be finite at the centre")

    cdef int raise_pending(self) except -1:
        error, self.error = self.error, None
        if error is not None:
            raise error
        return 0

    def advance(self, Py_ssize_t steps, double angle, out):
        """One transition: the new position, its log posterior and the acceptance probability."""
        cdef Stack position = writable("out", out, (), self.shape, None)
        acceptance = self.step(steps, angle, position.data)
        self.raise_pending()
        return position.array, -self.chain.current.energy[0], acceptance
