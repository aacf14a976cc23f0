"""A chain on a caller's own log-likelihood, written in C or in Python."""

import math

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport NAN, isfinite, sqrt
from libc.string cimport memcpy

from hscale._core.arrays cimport Stack, all_finite, readable, writable
from hscale._core.dispatch cimport loops
from hscale._core.memory cimport check_shape
from hscale._core.structs cimport Chain, Transition
from hscale._core.transports cimport TransportMap


class CallbackError(RuntimeError):
    """A compiled log-likelihood reported an error."""


class NotFiniteError(ValueError):
    """A log-likelihood is not finite where its chain has to start."""


cdef int call_python(
    void* context, const double* c, double* value, double* gradient
) noexcept with gil:
    cdef Target likelihood = <Target>context
    cdef Stack slopes, position
    try:
        PyErr_CheckSignals()
        # The function may keep its argument, so that must not be a view of the chain's state.
        position = writable("c", None, (), likelihood.shape, None)
        memcpy(position.data, c, likelihood.size * sizeof(double))
        result = likelihood.function(position.array)
        if not isinstance(result, (tuple, list)) or len(result) != 2 or np.ndim(result[0]):
            raise TypeError("log_likelihood must return a number and its gradient")
        value[0] = result[0]
        slopes = readable("log_likelihood's gradient", result[1], ())
        check_shape("log_likelihood's gradient", slopes.leading, likelihood.shape)
        memcpy(gradient, slopes.data, likelihood.size * sizeof(double))
    except BaseException as error:
        # To return from here would crash if memory is too short even for a traceback.
        likelihood.error = error
    return likelihood.error is not None


cdef class Target:
    """`function(c) -> (value, gradient)` for c of this shape, or a C callback, on flat arrays.

    `calls` counts its evaluations.
    """

    def __init__(self, function, tuple shape):
        self.function, self.shape, self.size = function, shape, math.prod(shape)
        self.callback, self.context = call_python, <void*>self

    @staticmethod
    def from_capsule(capsule, owner, tuple shape):
        """For a capsule that holds a Callback and its context, which `owner` keeps alive."""
        cdef Target target = Target(owner, shape)
        target.callback = <Callback>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        target.context = PyCapsule_GetContext(capsule)
        return target

    def __call__(self, c):
        cdef Stack point = readable("c", c, ())
        check_shape("c", point.leading, (self.size,))
        cdef Stack gradient = writable("gradient", None, (), (self.size,), None)
        cdef double value = NAN
        cdef int failed
        self.calls += 1
        with nogil:
            failed = self.callback(self.context, point.data, &value, gradient.data)
        if failed:
            self.raise_failure()
        return value, gradient.array

    cdef int raise_failure(self) except -1:
        error, self.error = self.error, None
        raise CallbackError("log_likelihood reported an error") if error is None else error


cdef Target compiled(Callback callback, void* context, Py_ssize_t size):
    cdef Target likelihood = Target(None, (size,))
    likelihood.callback, likelihood.context = callback, context
    return likelihood


cdef void guarded(void* context, const double* c, double* value, double* gradient) noexcept nogil:
    """End a trajectory as soon as it is sure to be rejected. The callback never sees a NaN."""
    cdef Chain* chain = &(<CallbackChain>context).chain
    cdef Py_ssize_t i, size = (<CallbackChain>context).likelihood.size
    cdef Py_ssize_t* calls = &(<CallbackChain>context).likelihood.calls
    cdef double square = 0
    value[0] = NAN
    if not (<CallbackChain>context).failed and all_finite(c, size):
        calls[0] += 1
        (<CallbackChain>context).failed = (<CallbackChain>context).likelihood.callback(
            (<CallbackChain>context).likelihood.context, c, value, gradient
        ) != 0
    if (<CallbackChain>context).failed or not isfinite(value[0]):
        value[0], chain.halted = NAN, True
        # A wall is met at a likely distance from the centre; a divergence has flown far past that.
        for i in range(size):
            square += chain.proposal.z[i] * chain.proposal.z[i]
        if sqrt(square) < sqrt(size) + 6:
            (<CallbackChain>context).walls = (<CallbackChain>context).walls + 1


cdef class CallbackChain(Chains):
    """One chain, whose likelihood's errors reach the caller at once.

    `walls` counts the trajectories that have left the likelihood's support. After an error, the
    transitions that remain of a run call nothing.
    """

    def __init__(
        self, Target likelihood not None, Root root not None, centre, precision, seeds,
        TransportMap transport=None,
    ):
        if root.root.batch != 1 or root.size != likelihood.size:
            raise ValueError("root must have the likelihood's size, and a single chain's layout")
        self.likelihood, self.map = likelihood, transport
        self.prepare(guarded, <void*>self, root, centre, precision, seeds)
        # Otherwise no proposal would ever be accepted.
        if not (
            isfinite(self.chain.current.energy[0])
            and all_finite(self.chain.current.force, root.root.length)
        ):
            raise NotFiniteError("log_likelihood and its gradient must be finite at the centre")

    cdef int raise_pending(self) except -1:
        if self.failed:
            self.failed = False
            self.likelihood.raise_failure()
        return Chains.raise_pending(self)

    def whitened(self):
        """z, and the gradient of the log posterior in z, as two rows."""
        cdef Py_ssize_t size = self.root.size
        cdef Stack rows = writable("rows", None, (2,), (size,), None)
        memcpy(rows.data, self.chain.current.z, size * sizeof(double))
        memcpy(rows.data + size, self.chain.current.force, size * sizeof(double))
        return rows.array

    def set_schedule(self, steps, angles):
        """The transitions through which `step` goes in turn, when it is asked for 0 steps."""
        check_shape("angles", np.shape(angles), (max(len(steps), 1),))
        self.steps = <Py_ssize_t*>self.copy(steps, np.intp)
        self.angles = <double*>self.copy(angles, float)
        self.scheduled, self.turn = len(steps), 0

    cdef double step(self, Py_ssize_t steps, double angle, double* position) noexcept nogil:
        """One transition. Returns its acceptance probability."""
        cdef Transition transition
        if steps == 0:
            steps, angle = self.steps[self.turn], self.angles[self.turn]
            self.turn = (self.turn + 1) % self.scheduled
        self.failed = False
        loops.advance(&self.chain, steps, angle, &transition)
        memcpy(position, self.chain.current.c, self.root.size * sizeof(double))
        return transition.acceptance[0]

    def advance(self, Py_ssize_t steps, double angle, out):
        """One transition: the new position, its log posterior and the acceptance probability."""
        if steps < 0 or steps == 0 == self.scheduled:
            raise ValueError("steps must be at least 1, unless there is a schedule")
        cdef Stack position = writable("out", out, (), self.likelihood.shape, None)
        acceptance = self.step(steps, angle, position.data)
        self.raise_pending()
        return position.array, -self.chain.current.energy[0], acceptance
