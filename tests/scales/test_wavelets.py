"""The boundary-corrected wavelets: orthogonality, published filters and polynomials."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hscale as hs
from hscale import kernels
from hscale.scales import daubechies

every_order = pytest.mark.parametrize("moments", range(2, 11))


@every_order
@pytest.mark.parametrize("periodic", [False, True])
def test_transforms_are_orthogonal(moments, periodic):
    identity = np.eye(256)
    matrix = kernels.wavelet_transform(identity, moments, periodic, d=1)
    inverse = kernels.inverse_wavelet_transform(identity, moments, periodic, d=1)
    assert np.abs(matrix @ matrix.T - identity).max() < 1e-14
    assert np.abs(inverse - matrix.T).max() < 1e-14


@pytest.mark.parametrize("source", ["IntervalWavelets.jl", "wavethresh", "WaveLab850"])
def test_edge_filters_agree_with_published_tables(source, data):
    published = json.loads((data / "cdv_filters.json").read_text())[source]
    names = [name for name in published if name.endswith(("_low", "_high"))]
    assert names
    for name in names:
        side, band = int(name.startswith("right")), int(name.endswith("high"))
        for order, rows in published[name].items():
            # The published high-pass rows lose digits as the order grows.
            tolerance = {"7": 3e-8, "8": 5e-6}.get(order, 2e-9) if band else 3e-10
            for ours, row in zip(
                daubechies.tables(int(order))["edges"][side, band], rows, strict=True
            ):
                row = np.pad(row, (0, len(ours) - len(row)))
                sign = np.sign(ours @ row) if band else 1
                assert np.abs(ours - sign * row).max() < (1e-7 if "Lab" in source else tolerance)


@every_order
def test_interior_filters_are_the_symlets(moments):
    pywt = pytest.importorskip("pywt")
    expected = pywt.Wavelet(f"sym{moments}").rec_lo
    assert_allclose(daubechies.tables(moments)["interior"], expected, rtol=0, atol=1e-11)


@every_order
def test_tables_are_what_the_script_generates(moments):
    pytest.importorskip("mpmath")
    script = runpy.run_path(str(Path(__file__).parents[2] / "tools/wavelet_tables.py"))
    fresh, stored = script["tables"](moments), daubechies.tables(moments)
    assert fresh.keys() == stored.keys()
    for name in fresh:
        assert_array_equal(fresh[name], stored[name])


@every_order
def test_polynomials_have_no_details_and_are_reproduced_up_to_the_edges(moments, rng):
    scale = hs.WaveletScale(64, moments)
    polynomial = np.polynomial.Legendre(rng.normal(size=moments), domain=[0, 1])
    c, x = scale.project(polynomial), np.r_[0, 1e-9, rng.random(50), 1 - 1e-9, 1]
    assert_allclose(c[:moments], polynomial.coef / np.sqrt(2 * np.arange(moments) + 1), atol=1e-12)
    assert np.abs(c[moments:]).max() < 1e-12
    for order in range(1 + (moments >= 3) + (moments >= 6)):
        expected = polynomial.deriv(order)(x)
        error = np.abs(scale.evaluate(c, x, order) - expected).max()
        assert error < (1e-12, 1e-10, 1e-8)[order] * np.abs(expected).max()


def test_a_polynomial_in_three_dimensions_is_reproduced_in_the_corners():
    scale = hs.WaveletScale((8, 8, 8), 3)
    c = scale.project(lambda p: p[:, 0] ** 2 * p[:, 1] - p[:, 2])
    x, y, z = (corners := np.indices((2, 2, 2)).reshape(3, -1))
    assert_allclose(scale.evaluate(c, corners.T), x**2 * y - z, atol=1e-11)
    assert_allclose(scale.evaluate(c, corners.T, (1, 1, 0)), 2 * x, atol=1e-8)


@pytest.mark.parametrize(("moments", "order", "needed"), [(2, 1, 3), (5, 2, 6), (8, 3, 9)])
def test_a_missing_derivative_names_the_moments_needed(moments, order, needed):
    with pytest.raises(ValueError, match=f"at least {needed} moments"):
        hs.WaveletScale(32, moments).evaluate(np.ones(32), 0.5, order)
