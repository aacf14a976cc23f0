"""What the tests of fits mean by "the same" and "near"."""

import numpy as np


def assert_same(first, second):
    """Within 3%."""
    np.testing.assert_allclose(first, second, rtol=0.03)


def assert_near(function, x, truth, scale=None):
    """Within three posterior standard deviations, and within 15% of the truth or of `scale`."""
    error = np.abs(function.mean(x) - truth)
    rounding = 16 * np.spacing(np.abs(truth, dtype=float))  # all there is, if no draws differ
    assert np.all(error <= 3 * function.sd(x) + rounding), (error, function.sd(x))
    assert np.all(error <= 0.15 * np.abs(truth if scale is None else scale)), error
