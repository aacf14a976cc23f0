"""Random functions against finite differences and their own draws."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hscale as hs
from hscale.geometry import jets

FEW = {"draws": 200, "threads": 1, "rng": 0}


@cache
def case(name):
    """A function, its logarithm if it has one, and points that reach its edges."""
    rng = np.random.default_rng(1)
    unit, basis = np.array([2e-3, 0.2, 0.5, 0.77, 0.998]), "cosine"
    square = np.column_stack([unit, unit[[4, 2, 0, 1, 3]]])
    if name.endswith("wavelet"):
        name, basis = name.split()
    if name == "skewed":
        fit, x = hs.fit_density(rng.lognormal(size=800), (0, None), **FEW), 0.1 + 9 * unit
    elif name == "heavy":
        fit, x = hs.fit_density(rng.standard_t(2, 800), **FEW), 80 * (unit - 0.5)
    elif name == "bounded":
        fit, x = hs.fit_density(3 * rng.beta(1, 2, 800), (0, 3), basis=basis, **FEW), 3 * unit
    elif name == "circle":
        fit, x = hs.fit_density(rng.vonmises(1, 2, 500), (0, 2 * np.pi), periodic=True, **FEW), unit
    elif name == "sheared":
        points = rng.normal(size=(500, 2)) @ [[1, 2], [0, 1]]
        fit, x = hs.fit_density(points, **FEW), (4 * square - 2) @ [[1, 2], [0, 1]]
    elif name == "intensity":
        points, x = rng.beta(2, 3, (400, 2)) * [2, 5], square * [2, 5]
        fit = hs.fit_intensity(points, [(0, 2), (0, 5)], basis=basis, **FEW)
        return fit.intensity, fit.log_intensity, x
    else:
        t = np.linspace(0, 4, 200)
        fit = hs.fit_signal(t, t + np.sin(2 * t) + rng.normal(0, 0.1, 200), basis=basis, **FEW)
        return fit.signal, None, 4 * unit
    return fit.density, fit.log_density, x


CASES = ["skewed", "heavy", "bounded", "circle", "sheared", "intensity", "signal"]


@pytest.mark.parametrize("name", [*CASES, "bounded wavelet", "signal wavelet"])
def test_derivatives_are_differences_of_the_draws(name):
    *functions, x = case(name)
    for f in filter(None, functions):
        steps = np.eye(f.d, dtype=int)
        for g in [f, *(f.derivative(step) for step in steps)]:
            for step in steps:
                h = 2e-5 * step  # short, because the higher derivatives of wavelets are rough
                differences = (g.draws(x + h) - g.draws(x - h)) / 4e-5
                exact = g.derivative(step).draws(x)
                np.testing.assert_allclose(differences, exact, atol=2e-3 * np.abs(exact).max())


@pytest.mark.parametrize("name", CASES)
def test_summaries_are_those_of_the_draws(name):
    f, log_f, x = case(name)
    if log_f:
        np.testing.assert_allclose(np.exp(log_f.draws(x)), f.draws(x), rtol=1e-6)
    for g in (f, f.gradient):
        draws = g.draws(x)
        assert draws.shape[:2] == (200, 5)
        np.testing.assert_allclose(g.mean(x), draws.mean(0), rtol=1e-6)
        np.testing.assert_allclose(g.sd(x), draws.std(0), rtol=5e-3)
        ends = np.quantile(draws, [0.1, 0.9], 0, method="weibull")
        np.testing.assert_allclose(g.band(x, 0.8), ends, rtol=1e-6)
        level = float(np.median(draws))
        np.testing.assert_allclose(g.exceedance(x, level), (draws > level).mean(0))


@pytest.mark.parametrize("name", CASES)
def test_simultaneous_bands_hold_their_share(name):
    f, _, x = case(name)
    x = np.linspace(x[0], x[-1], 60)
    for g in (f, f.gradient):
        (lower, upper), draws = g.band(x, 0.9, simultaneous=True), g.draws(x)
        inside = ((lower <= draws) & (draws <= upper)).reshape(200, -1).all(axis=1)
        assert inside.mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("name", ["heavy", "sheared", "intensity", "large"])
def test_values_do_not_depend_on_the_other_points(name, rng):
    if name == "large":
        t = np.linspace(0, 1, 1500)
        f, x = hs.fit_signal(t, np.sin(400 * t) + rng.normal(0, 0.1, 1500), **FEW).signal, t
    else:
        f, _, x = case(name)
    axes = np.linspace(x.min(0), x.max(0), 40).reshape(40, -1).T
    grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, f.d)
    crowd = np.vstack([grid, rng.uniform(x.min(0), x.max(0), (5000, f.d))])
    for g in (f, f.derivative((1,) * f.d)):
        alone = np.array([g.mean(point.squeeze()) for point in grid[::37]])
        for together in (grid, crowd):
            values = g.mean(together)[: len(grid) : 37]
            np.testing.assert_allclose(values, alone, atol=1e-5 * np.abs(alone).max())


def test_beyond_the_domain():
    density, log_density, _ = case("bounded")
    assert density.mean(-1) == density.sd(4) == density.derivative(1).mean(np.inf) == 0
    assert log_density.mean(-1) == -np.inf
    assert np.array_equal(density.band([-1, 4], simultaneous=True), np.zeros((2, 2)))
    for f, x in [
        (case("signal")[0], [1, 40, -9]),
        (case("intensity")[0], [[1, 1], [3, 1], [1, 6]]),
    ]:
        for method in (f.mean, f.sd, f.draws, lambda x, f=f: f.band(x, simultaneous=True)):
            with pytest.warns(UserWarning, match="2 point") as caught:
                values = np.asarray(method(x))
            assert len(caught) == 1
            assert caught[0].filename == __file__
            assert np.isfinite(values[..., 0]).all()
            assert np.isnan(values[..., 1:]).all()


def test_data_frames_are_read_by_name():
    f, _, x = case("sheared")
    frame = pd.DataFrame({"other": 0.0, "x2": x[:, 1], "x1": x[:, 0]})
    assert np.array_equal(f.mean(frame), f.mean(x))
    assert f.mean(frame.iloc[0]) == f.mean(pd.Series(x[0])) == f.mean(x[0])
    assert np.array_equal(f.mean({"x1": 0, "x2": x[:, 1]}), f.mean(x * [0, 1]))


def test_wavelets_refuse_derivatives_that_they_lack():
    with pytest.raises(ValueError, match="derivative"):
        case("bounded wavelet")[0].derivative(5)


@pytest.mark.parametrize(
    ("name", "window"), [("faithful", None), ("coal", (1851, 1963)), ("bei", [(0, 1000), (0, 500)])]
)
def test_wavelet_fits_agree_with_the_default(name, window, data):
    x = pd.read_csv(data / f"{name}.csv").to_numpy()[:, : 1 + (name == "bei")]
    fit, kind = (hs.fit_intensity, "intensity") if window else (hs.fit_density, "density")
    pair = [getattr(fit(x, window, basis=b, **FEW), kind) for b in ("cosine", "wavelet")]
    grid = np.linspace(x.min(axis=0), x.max(axis=0), 100)
    for one, other in (pair, pair[::-1]):
        (lower, upper), mean = one.band(grid), other.mean(grid)
        assert ((lower < mean) & (mean < upper)).all()


def test_jets_match_closed_forms():
    y = np.array([0.3, 1.7])
    x, s, root = jets.Jet.variable(y, 3), 1 / (1 + np.exp(-y)), np.sqrt(1 + y**2)
    for jet, expected in [
        (np.exp(-2 * x), [(-2) ** k * np.exp(-2 * y) for k in range(4)]),
        (np.log(x * x), [2 * np.log(y), 2 / y, -2 / y**2, 4 / y**3]),
        (1 / np.sqrt(x), [y**-0.5, -(y**-1.5) / 2, 0.75 * y**-2.5, -1.875 * y**-3.5]),
        (np.arcsinh(x), [np.arcsinh(y), 1 / root, -y / root**3, (2 * y**2 - 1) / root**5]),
        (np.logaddexp(x, 0), [-np.log(1 - s), s, s * (1 - s), s * (1 - s) * (1 - 2 * s)]),
        (
            jets.compose(lambda t, k: np.exp(t)[:, None], 3 * np.log(x))[:, 0],
            [y**3, 3 * y**2, 6 * y, 6 + 0 * y],
        ),
    ]:
        np.testing.assert_allclose(jets.derivatives(jet), expected, rtol=1e-12)


@pytest.mark.parametrize("basis", ["cosine", "fourier", "wavelet"])
def test_a_long_series_at_many_points_agrees_with_its_table_at_a_few(basis, rng):
    t = np.linspace(0, 1, 3000)
    y = np.sin(500 * t) + rng.normal(0, 0.1, 3000)
    fit = hs.fit_signal(t, y, period=[], correlated=False, basis=basis, draws=8, rng=0)
    assert fit.prior.scale.size > 256
    x = rng.random(200)
    for f in (fit.signal, fit.signal.derivative(2)):
        few = np.hstack([f.draws(part) for part in np.split(x, 10)])
        assert_allclose(f.draws(x), few, atol=1e-9 * np.abs(few).max())
        assert_allclose(f.mean(x), few.mean(axis=0), atol=1e-9 * np.abs(few).max())
