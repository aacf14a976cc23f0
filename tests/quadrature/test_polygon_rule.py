"""Weights on polygons, against Green's theorem."""

from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hscale.data.columns import Column
from hscale.geometry.polygons import polygon_areas
from hscale.geometry.windows import read_window
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.polygon_rule import polygon_weights

SLOPES = np.array([5.0, 3.0])


def rings_of(shape):
    return read_window("window", shape, (Column("x"), Column("y"))).rings


def errors(shape, n):
    """The relative errors in ∫ exp(SLOPES · x), of the cells' areas and of the weights."""
    rings, (t, w) = rings_of(shape), gauss_panels(np.array([0.0, 1.0]), 30)
    sides = [(a, b - a) for ring in rings for a, b in pairwise(ring)]
    exact = sum(np.exp((a + np.outer(t, v)) @ SLOPES) @ w * v[1] / SLOPES[0] for a, v in sides)
    x, edges = (np.arange(n) + 0.5) / n, np.arange(n + 1) / n
    values = np.exp(np.add.outer(*np.outer(SLOPES, x)))
    rules = (
        polygon_areas(rings, edges, edges),
        polygon_weights([n * r - 0.5 for r in rings], (n, n)) / n**2,
    )
    return [abs(np.vdot(rule, values) / exact - 1) for rule in rules]


@pytest.mark.parametrize(
    "shape",
    [
        shapely.Point(0.5, 0.5).buffer(0.5) - shapely.box(0.3, 0.35, 0.55, 0.6),
        shapely.Polygon([(0, 0), (1, 0.2), (0.3, 1)]),
    ],
)
def test_the_order_is_high(shape):
    (_, coarse), (plain, fine) = errors(shape, 16), errors(shape, 32)
    assert fine < coarse / 10
    assert fine < plain / 50


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(3, 12), st.integers(8, 30))
def test_weights_are_positive_where_the_polygon_is_and_add_up_to_its_area(seed, corners, n):
    outline = shapely.Polygon(np.random.default_rng(seed).random((corners, 2)) * n - 0.5)
    rings, edges = rings_of(shape := shapely.make_valid(outline)), np.arange(n + 1) - 0.5
    weights = polygon_weights(rings, (n, n))
    np.testing.assert_array_equal(weights > 0, polygon_areas(rings, edges, edges) > 0)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(shape.area, rel=1e-7)
