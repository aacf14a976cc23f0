"""What a density fit answers, against brute-force integrals of its draws."""

import numpy as np
import pytest
from agreement import assert_near
from scipy import integrate, stats

import hscale as hs
from hscale.fits.density.candidate import DensityCandidate
from hscale.fits.density.pilot import Pilot

FEW = {"draws": 100, "threads": 1, "rng": 0}
TURN = (0, 2 * np.pi)


@pytest.fixture(scope="module", params=["bimodal", "gamma", "beta", "circle"])
def line(request):
    """A fit, a grid that holds all its mass, and its draws there."""
    rng = np.random.default_rng(3)
    x, bounds, ends = {
        "bimodal": (rng.normal(size=900) + 5 * (rng.random(900) < 0.3), None, (-40, 45)),
        "gamma": (rng.gamma(3, size=900), (0, None), (0, 150)),
        "beta": (rng.beta(1, 3, 900), (0, 1), (0, 1)),
        "circle": (rng.vonmises(0, 3, 900), TURN, TURN),
    }[request.param]
    fit = hs.fit_density(x, bounds, periodic=bounds == TURN, **FEW)
    grid = np.linspace(*ends, 20_001)
    grid = np.unique(
        np.r_[grid, ends[0] + np.geomspace(1e-12, 0.01, 500)]
    )  # a draw may have a pole
    return fit, grid, fit.density.draws(grid)


def test_cdf_and_quantiles(line):
    fit, x, f = line
    cdf = integrate.cumulative_trapezoid(f, x, initial=0)
    np.testing.assert_allclose(cdf[:, -1], 1, atol=5e-4)
    np.testing.assert_allclose(fit.cdf(x[::100]), cdf[:, ::100], atol=5e-4)
    p = [0.02, 0.5, 0.9]
    reached = [np.interp(q, x, row) for q, row in zip(fit.quantile(p), cdf, strict=True)]
    np.testing.assert_allclose(reached, [p] * 100, atol=5e-4)
    assert (
        stats.kstest(fit.sample(20_000, rng=0), lambda v: np.interp(v, x, cdf.mean(0))).pvalue
        > 1e-3
    )


def test_functionals(line):
    fit, x, f = line
    cut = fit.quantile.mean(0.8)
    for draws, integrand in [
        (fit.mean(), x * f),
        (fit.entropy(), -f * np.log(f + 1e-300)),
        (fit.probability((cut, None)), f * (x > cut)),
        (fit.expectation(np.cos), np.cos(x) * f),
        (fit.functional(lambda x, w, f: w @ f**2), f**2),
    ]:
        np.testing.assert_allclose(draws, np.trapezoid(integrand, x), rtol=2e-3, atol=1e-3)


def test_highest_density_region(line):
    fit, x, f = line
    region = fit.highest_density_region(0.8)
    assert np.trapezoid(f.mean(0) * region.contains(x), x) == pytest.approx(0.8, abs=3e-3)
    assert np.diff(fit.cdf.mean(region.intervals)).sum() == pytest.approx(0.8, abs=5e-3)


def test_modes_and_slopes(rng):
    fit = hs.fit_density(np.r_[rng.normal(size=1400), rng.normal(5, 1, 600)], **FEW)
    np.testing.assert_allclose([m.location for m in fit.modes()], [0, 5], atol=0.25)
    regions = fit.density.derivative().regions()
    for name, points in {"positive": [-1, 4], "negative": [1, 6]}.items():
        starts, stops = regions[name].T[..., None]
        assert ((starts < points) & (points < stops)).any(axis=0).all()
    assert fit.score.sign([-1, fit.modes()[0].location, 1]).tolist() == [1, 0, -1]
    (mode,) = hs.fit_density(rng.exponential(size=2000), (0, None), **FEW).modes()
    assert mode.location == pytest.approx(0, abs=0.02)
    (mode,) = hs.fit_density(rng.vonmises(0, 4, 2000), TURN, periodic=True, **FEW).modes()
    assert np.cos(mode.location) > 0.99
    assert mode.lower < mode.location < mode.upper < mode.lower + 0.4


@pytest.mark.parametrize("kind", ["sheared", "cylinder", "half plane"])
def test_two_dimensions(kind, rng):
    a, b = rng.normal(size=(2, 600))
    points, bounds, box = {
        "sheared": ([a, a + b], None, [(-9, 9), (-12, 12)]),
        "cylinder": ([a % TURN[1], b + np.cos(a)], [TURN, (None, None)], [TURN, (-10, 10)]),
        "half plane": ([a + abs(b), abs(b)], [(None, None), (0, None)], [(-9, 12), (0, 9)]),
    }[kind]
    fit = hs.fit_density(np.transpose(points), bounds, periodic=[kind == "cylinder", False], **FEW)
    edges = [np.linspace(*side, 121) for side in box]
    axes, (dx, dy) = [(e[1:] + e[:-1]) / 2 for e in edges], [e[1] - e[0] for e in edges]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    masses = fit.density.draws(grid) * dx * dy
    np.testing.assert_allclose(masses.sum((1, 2)), 1, atol=3e-3)
    for axis, width in enumerate((dx, dy)):
        marginal = fit.marginal(axis).draws(axes[axis])
        np.testing.assert_allclose(marginal, masses.sum(2 - axis) / width, atol=5e-3)
    means = np.tensordot(masses, grid)
    np.testing.assert_allclose(fit.mean(), means, atol=0.01)
    np.testing.assert_allclose(fit.sample(40_000, rng=0).mean(0), means.mean(0), atol=0.04)
    corner = fit.probability([(None, edges[0][55]), (edges[1][10], edges[1][65])])
    np.testing.assert_allclose(corner, masses[:, :55, 10:65].sum((1, 2)), atol=4e-3)
    inside = fit.highest_density_region(0.5).contains(grid)
    assert masses.mean(0)[inside].sum() == pytest.approx(0.5, abs=0.02)


def test_histogram_is_fitted_as_its_points_are(rng):
    x, grid = rng.normal(size=5000), np.linspace(-2, 2, 9)
    binned = hs.fit_density(histogram=np.histogram(x, [-5, *np.linspace(-3, 3, 19), 5]), **FEW)
    np.testing.assert_allclose(binned.density.mean(grid), stats.norm.pdf(grid), atol=0.02)


@pytest.mark.parametrize("d", [1, 2])
def test_evidence_changes_by_the_jacobian(d, rng):
    x = rng.gamma(4, size=(300, d))
    first, second = (hs.fit_density(k * x, **FEW).log_evidence for k in (1, 1000))
    assert first - second == pytest.approx(300 * d * np.log(1000), abs=0.1)


def test_probability_across_the_seam(rng):
    fit = hs.fit_density(rng.vonmises(0, 2, 300), TURN, periodic=True, **FEW)
    np.testing.assert_allclose(fit.probability((-1, 1)), 1 - fit.probability((1, TURN[1] - 1)))
    np.testing.assert_allclose(fit.probability((-9, 9)), 1)


def peaks_on_a_skewed_bulk(rng, n=10_000):
    peaks = 1.5 * rng.integers(2, 6, n) + rng.normal(0, 0.1, n)
    return np.where(rng.random(n) < 0.8, rng.lognormal(size=n), peaks)


def heaped_and_rounded(rng, n=50_000):
    return np.round(rng.choice([0.3, 0.5, 0.7, 0.9, 1, 1.5, 2], n) + rng.exponential(0.08, n), 2)


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("sample", [peaks_on_a_skewed_bulk, heaped_and_rounded])
def test_the_search_drops_no_better_candidate(sample, bounds, monkeypatch):
    x = sample(np.random.default_rng(1))
    found = hs.fit_density(x, bounds, **FEW).log_evidence
    mixture = Pilot.mixture
    monkeypatch.setattr(Pilot, "mixture", lambda self, normal, _: mixture(self, normal, -np.inf))
    monkeypatch.setattr(DensityCandidate, "misses_detail", lambda *_: True)
    assert found > hs.fit_density(x, bounds, **FEW).log_evidence - 2


@pytest.mark.parametrize("cycles", [12, 40])
def test_a_cycle_on_a_circle_is_not_taken_for_noise(cycles, rng):
    x, at = rng.uniform(*TURN, 6000), np.linspace(*TURN, 500)
    x = x[2 * rng.random(len(x)) < 1 + 0.8 * np.sin(cycles * x)]
    density = hs.fit_density(x, TURN, periodic=True, **FEW).density
    assert np.corrcoef(density.mean(at), np.sin(cycles * at))[0, 1] > 0.85


@pytest.mark.parametrize("centre", [0, 1])
def test_a_very_narrow_peak_on_a_circle(centre, rng, tmp_path):
    x, period = rng.normal(centre, 0.002, 2000) % (2 * np.pi), 2 * np.pi
    hs.fit_density(x, (0, period), periodic=True, rng=0).save(tmp_path / "fit")
    fit, at = hs.load(tmp_path / "fit"), centre + np.array([-0.002, 0, 0.002])
    assert_near(fit.density, at, stats.norm.pdf(at, centre, 0.002))
    np.testing.assert_allclose(fit.score.draws(at + period), fit.score.draws(at), atol=1e-5)
    np.testing.assert_allclose(fit.density.integral(), 1, rtol=1e-4)
    assert fit.cdf.mean(3) == pytest.approx(np.mean(x < 3), abs=0.03)
