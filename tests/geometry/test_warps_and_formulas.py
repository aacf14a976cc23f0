"""Warps, jets and formulas, against differences and closed forms."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from hscale.geometry import jets
from hscale.geometry.formulas import Formula, Step
from hscale.geometry.warps import Warp

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@seeded
@given(st.integers(0, 2**32), st.integers(0, 3), st.sampled_from([-np.inf, -2.1]))
def test_a_warps_jacobian_integrates_to_the_warp(seed, bends, bound):
    rng = np.random.default_rng(seed)
    plain = Warp(0, 1, rng.normal(size=bends), rng.uniform(0.05, 2, bends))
    warp, share = plain.covering((-2, 3), (bound, np.inf), 0.15)
    ends = warp.bend(np.array([-2.0, 3.0]))
    integral = quad(lambda y: warp.slope(np.array([y]))[0], -2, 3, points=warp.centres.clip(-2, 3))
    assert integral[0] == pytest.approx(np.ptp(ends), rel=1e-7)
    assert share == pytest.approx(np.ptp(ends), rel=1e-12)

    y = np.r_[np.linspace(max(bound, -6), 6, 50), 1e9]
    t, slope = jets.derivatives(warp.bend(warp.clamp(jets.Jet.variable(y, 1))))
    assert np.all((np.abs(t - 0.5) < 0.5001) & (slope >= 0))  # one clamp shifts the other a little
    above, below = (warp.bend(warp.clamp(y + step)) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(slope, (above - below) / 2e-6, rtol=1e-5, atol=1e-8)


EXPRESSIONS = [
    lambda m, x: m.sin(2 * x) * m.cos(x / 3),
    lambda m, x: m.tanh(x * x - 1),
    lambda m, x: (x - 0.5) ** 3 + x**2 + x**-1.5,
    lambda m, x: 2**x + x**x,
    lambda m, x: m.log(1 + m.exp(-x)) / m.sqrt(x),
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_recorded_formula_has_exact_derivatives(expression):
    x, formula = np.array([0.5, 1.3]), Formula.of(lambda x: expression(np, x))
    np.testing.assert_array_equal(formula(x), expression(np, x))
    expected = [
        [float(mpmath.diff(lambda x: expression(mpmath, x), point, k)) for point in x]
        for k in range(6)
    ]
    found = jets.derivatives(formula(jets.Jet.variable(x, 5)))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def test_what_cannot_be_differentiated_cannot_be_saved():
    with pytest.raises(TypeError, match="uses ceil cannot be saved"):
        Formula.of(np.ceil)


@pytest.mark.parametrize(
    "steps",
    [
        [Step("column", (0,)), Step("multiply", (0, 1))],
        [Step("constant", (), np.ones(3000)), Step("column", (1,)), Step("add", (1, 2))],
        [Step("add", (0, 0, 0))],
        [Step("exp", (-1,))],
    ],
)
def test_a_formula_that_would_outgrow_its_points_is_refused(steps):
    with pytest.raises(ValueError, match=r"point by point|too large|impossible"):
        Formula(tuple(steps), (len(steps),)).shapes(1)
