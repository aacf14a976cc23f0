"""Credible balls, their intersections, the convolution band and intervals for functionals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import hscale as hs


def white_noise_posterior(scale, law=None, n=1e5, draws=500):
    model, prior = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 1, law)
    statistic = model.simulate_statistic(prior.sample(rng=0) / 2, n, rng=1)
    return hs.sample(model, prior, statistic, draws, rng=2)


def conjugate_posterior(scale, observed, n):
    model = hs.WhiteNoiseModel(scale)
    return hs.laplace(model, hs.GaussianPrior(scale, 1), model.statistic(observed, n))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(-2, 2), st.floats(-2, 2), st.integers(0, 100))
def test_norms_match_their_sums_over_levels(s, delta, seed):
    scale, c = hs.WaveletScale(64, moments=4), np.random.default_rng(seed).normal(size=64)
    levels = {2: c[:8], 3: c[8:16], 4: c[16:32], 5: c[32:]}
    square = sum(4 ** (j * s) * np.log(2**j) ** (-2 * delta) * x @ x for j, x in levels.items())
    assert hs.log_sobolev_norm(scale, c, s, delta) == pytest.approx(np.sqrt(square))
    top = max(2 ** (j * (3.5 + s)) * np.abs(x).max() for j, x in levels.items())
    np.testing.assert_allclose(hs.holder_norm(scale, [c, 2 * c], 3 + s), [top, 2 * top])


@pytest.mark.parametrize("centre", ["mean", "data"])
def test_radius_is_a_chi_quantile_when_the_weights_are_equal(centre):
    posterior = conjugate_posterior(hs.FourierScale(5), np.full(5, 0.01), n=1e10)
    ball = hs.credible_ball(posterior, 0.9, delta=2, centre=centre, draws=100_000)
    weight = 2**-0.5 * np.log(2) ** -2
    assert ball.radius == pytest.approx(weight * stats.chi(5).ppf(0.9) / 1e5, rel=0.005)
    step = np.eye(5)[3] * ball.diameter / 2
    assert ball.contains(ball.centre + 0.999 * step) is True
    assert ball.contains(ball.centre - 1.001 * step) is False


def test_ball_centred_at_the_data_widens_by_the_shrinkage():
    posterior = conjugate_posterior(hs.CosineScale(1), [3.0], n=1)  # N(3/2, 1/2)
    ball = hs.credible_ball(posterior, centre="data", draws=100_000)
    reach = np.sqrt(stats.ncx2(1, 4.5).ppf(0.95) / 2)
    assert ball.diameter / 2 == pytest.approx(reach, rel=0.005)


def test_sets_hold_their_share_of_fresh_draws():
    scale = hs.WaveletScale(32, periodic=True)
    posterior = white_noise_posterior(scale, stats.uniform(-1, 2), draws=2000)
    fresh = hs.sample(posterior.model, posterior.prior, posterior.statistic, 2000, rng=3).pooled
    ball = hs.credible_ball(posterior, 0.8)
    for part in ball, ball.intersect_holder(), ball.intersect_sobolev():
        assert part.contains(fresh).mean() == pytest.approx(0.8, abs=0.02)
    band = hs.convolution_band(posterior, 0.8)
    assert band.contains(fresh).mean() == pytest.approx(0.8, abs=0.02)
    assert ball.intersect_holder().credibility == pytest.approx(0.8, abs=1e-3)
    assert ball.intersect_holder(bound=0.5).credibility < 0.1


def test_intersections_exclude_rough_members_of_the_ball():
    posterior = white_noise_posterior(hs.WaveletScale(1024), stats.uniform(-1, 2), draws=25)
    ball = hs.credible_ball(posterior)
    rough = ball.centre + 0.45 * ball.diameter * np.eye(1024)[-1]
    assert ball.contains(rough)
    for part in ball.intersect_holder(), ball.intersect_sobolev():
        assert part.contains(ball.centre)
        assert not part.contains(rough)
        assert part.diameter < ball.diameter / 2


@pytest.mark.parametrize("n", [1e2, 1e5, 1e9])
def test_diameters_solve_their_linear_programmes(n):
    posterior = white_noise_posterior(hs.CosineScale(40), stats.uniform(-1, 2), n, draws=25)
    ball, a = hs.credible_ball(posterior), np.maximum(np.arange(40), 2.0)
    weak = 1 / (a * np.log(a) ** 2)  # in the unknowns (half a difference / radius)²
    caps = [(0, cap) for cap in a**-3 / ball.radius**2]
    best = optimize.linprog(-np.ones(40), [weak], [1], bounds=caps).fun
    assert ball.intersect_holder().diameter == pytest.approx(2 * ball.radius * np.sqrt(-best))
    part = ball.intersect_sobolev()
    strong = (a / np.log(a) * ball.radius / part.bound) ** 2
    best = optimize.linprog(-np.ones(40), [weak, strong], [1, 1]).fun
    assert part.diameter == pytest.approx(2 * ball.radius * np.sqrt(-best), rel=1e-5)


def test_sobolev_bound_follows_its_definition():
    posterior = white_noise_posterior(hs.WaveletScale(64), stats.laplace(), draws=100)
    ball, norms = (
        hs.credible_ball(posterior),
        hs.log_sobolev_norm(posterior.scale, posterior.pooled, 1),
    )
    slack, trial = norms.std(), np.linspace(0, norms.max(), 20_001)
    masses = (np.abs(norms - trial[:, None]) <= slack).mean(axis=1)
    least = trial[masses >= 1 - np.log(1e5) ** -0.25][0]
    assert ball.intersect_sobolev(slack).bound == pytest.approx(least + 4 * slack, abs=trial[1])
    unbounded = ball.intersect_sobolev(slack / 100)
    assert unbounded.bound == np.inf
    assert unbounded.diameter == pytest.approx(ball.diameter)


@pytest.mark.parametrize(
    "scale", [hs.FourierScale(8), hs.WaveletScale(32, periodic=True), hs.FourierScale((3, 5))]
)
def test_convolution_matches_direct_integration(scale):
    c = hs.GaussianPrior(scale, 1, length=0.2).sample(rng=0)
    band = hs.convolution_band(conjugate_posterior(scale, c, 1e4), draws=100)
    t = np.linspace(0, 1, 1000 if scale.d == 1 else 20, endpoint=False)
    t = t if scale.d == 1 else np.dstack(np.meshgrid(t, t)).reshape(-1, 2)
    direct = [np.mean(scale.evaluate(c, t) * scale.evaluate(c, (x - t) % 1)) for x in band.x[::37]]
    np.testing.assert_allclose(band.convolve(c)[::37], direct, atol=1e-7)


def test_intervals_are_the_efficient_ones():
    scale, f, n = hs.CosineScale(4), np.array([1, -0.5, 0.2, 0.1]), 1e10
    posterior, g = conjugate_posterior(scale, f, n), scale.project(lambda x: x)
    for functional, value, gradient in [(g, g @ f, g), (lambda c: c @ c, f @ f, 2 * f)]:
        ends = np.array(hs.credible_interval(posterior, functional, 0.9, draws=40_000))
        z = (ends - value) * np.sqrt(n) / np.linalg.norm(gradient)
        np.testing.assert_allclose(z, stats.norm.ppf([0.05, 0.95]), atol=0.04)


def test_ball_of_a_density_ignores_the_constant():
    model = hs.DensityModel(hs.CosineScale(8))
    posterior = hs.laplace(model, hs.GaussianPrior(model.scale, 1), model.statistic([0.1, 0.4]))
    assert hs.credible_ball(posterior).contains(posterior.mode + 5 * np.eye(8)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: hs.credible_ball(p, delta=0.5), "delta must exceed 1/2"),
        (lambda p: hs.credible_ball(p, level=95), "level must lie"),
        (lambda p: hs.credible_ball(p, level=0.999), "at least 999 posterior draws"),
        (lambda p: hs.credible_ball(p, centre="mode"), "centre must be"),
        (lambda p: hs.credible_ball(p.pooled), "posterior must come from"),
        (lambda p: hs.credible_ball(p).contains(np.zeros(3)), "scale's shape"),
        (lambda p: hs.credible_ball(p).intersect_holder(), "bound must be given"),
        (lambda p: hs.convolution_band(p), "on the circle"),
        (lambda p: hs.credible_interval(p, lambda c: c), "must return one number"),
        (lambda p: hs.credible_interval(p, lambda c: np.nan), "must be finite"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(white_noise_posterior(hs.CosineScale(4), draws=25))
