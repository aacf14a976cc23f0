"""The sampler and the Laplace approximation against answers found in other ways."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special, stats

import hscale as hs
from hscale import reference
from hscale.inference.diagnostics import rhat_and_ess
from hscale.inference.mode import find_mode

both_models = pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel])


def problem(kind, scale, n, amplitude=1.0, oversampling=4):
    model = kind(scale, oversampling)
    points = np.random.default_rng(1).random((n, scale.d)) ** 2
    return model, hs.GaussianPrior(scale, 1, amplitude, length=0.2), model.statistic(points)


def brute_force(model, prior, statistic, half_width):
    """Nodes c, their posterior weights and the log evidence, on a grid over two coefficients."""
    mode = hs.laplace(model, prior, statistic).mode.ravel()
    axis = np.linspace(-half_width, half_width, 161)
    c = np.tile(mode, (161**2, 1))
    c[:, -2:] += np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    log_weights = c @ statistic.sums.ravel()
    log_weights -= statistic.n * reference.LogPartition(model).value(c.reshape(-1, *prior.sd.shape))
    log_weights += stats.norm.logpdf(c[:, -2:], scale=prior.sd.ravel()[-2:]).sum(axis=1)
    total = special.logsumexp(log_weights)
    return c[:, -2:], np.exp(log_weights - total), total + 2 * np.log(axis[1] - axis[0])


def assert_mean(values, expected):
    """To within 4.5 standard errors, from the means of 40 stretches of the chains."""
    means = values.reshape(40, -1, values.shape[-1]).mean(axis=1)
    assert np.all(np.abs(means.mean(axis=0) - expected) < 4.5 * means.std(axis=0, ddof=1) / 40**0.5)


TINY = [
    (hs.DensityModel, hs.CosineScale(3)),
    (hs.DensityModel, hs.FourierScale((1, 3))),
    (hs.DensityModel, hs.WaveletScale(3, 4)),
    (hs.PoissonModel, hs.CosineScale((2, 1))),
    (hs.PoissonModel, hs.FourierScale(2)),
    (hs.PoissonModel, hs.WaveletScale(2, 4)),
]


@pytest.mark.parametrize(("kind", "scale"), TINY, ids=str)
def test_draws_agree_with_brute_force_on_a_skewed_posterior(kind, scale):
    arguments = problem(kind, scale, n=3, amplitude=2)
    c, weights, _ = brute_force(*arguments, half_width=10)
    mean = weights @ c
    runs = [hs.sample(*arguments, 10000, threads=1, rng=0, steps=steps) for steps in (None, 1)]
    runs.append(reference.sample(*arguments, 1000, chains=40, rng=0))
    if not isinstance(scale, hs.WaveletScale):
        runs.append(hs.sample(*arguments, 10000, threads=1, rng=0, preconditioner="symbol"))
    for run in runs:
        draws = run.coefficients.reshape(-1, scale.size)[:, -2:]
        for power in (1, 2, 3):
            assert_mean((draws - mean) ** power, weights @ (c - mean) ** power)


def test_white_noise_posterior_is_the_conjugate_one(rng):
    model = hs.WhiteNoiseModel(hs.CosineScale((3, 2)))
    prior, y, n = hs.GaussianPrior(model.scale, 1, length=0.3), rng.normal(size=(3, 2)), 30
    variance = 1 / (n + prior.sd**-2)
    gaussian = hs.laplace(model, prior, model.statistic(y, n))
    assert_allclose([gaussian.mode, gaussian.sd**2], [n * y * variance, variance])
    marginal = stats.norm.logpdf(y, scale=np.sqrt(prior.sd**2 + 1 / n))
    assert_allclose(gaussian.log_evidence, np.sum(marginal - stats.norm.logpdf(y, scale=n**-0.5)))
    draws = hs.sample(model, prior, model.statistic(y, n), rng=0).pooled
    assert stats.kstest(((draws - n * y * variance) / variance**0.5).ravel(), "norm").pvalue > 1e-3


@both_models
@pytest.mark.parametrize(
    ("scale", "preconditioner"),
    [
        (hs.CosineScale(12), "dense"),
        (hs.CosineScale((4, 4)), "symbol"),
        (hs.FourierScale((3, 3)), "dense"),
        (hs.FourierScale(11), "symbol"),
        (hs.WaveletScale(16, 4), "dense"),
    ],
    ids=str,
)
def test_simulation_based_calibration(kind, scale, preconditioner, rng):
    # Talts et al. (2018): a truth from the prior has a uniform rank among its posterior's draws.
    model, prior = kind(scale, 4), hs.GaussianPrior(scale, 1, 0.8, 0.15)
    partition, ranks = reference.LogPartition(model), []
    for _ in range(200):
        truth = prior.sample(rng=rng)
        truth.flat[0] *= not model.normalised
        statistic = model.simulate_statistic(truth, 40, rng)
        options = {"threads": 1, "rng": rng, "thin": 4, "preconditioner": preconditioner}
        posterior = hs.sample(model, prior, statistic, 19, 1, progress=False, **options)
        assert posterior.preconditioner == preconditioner
        c = np.concatenate([truth[None], posterior.pooled])
        rows = c.reshape(20, -1)
        fit = rows @ statistic.sums.ravel() - statistic.n * partition.value(c)
        size = np.sum((rows / prior.sd.ravel()) ** 2, axis=1)
        values = np.column_stack([rows[:, [1, 2, -1]], fit, size])
        ranks.append(np.sum(values[1:] < values[0], axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 4, minlength=5)).pvalue > 2e-4


@pytest.mark.parametrize("shape", [(16,), (6, 6)])
def test_draws_do_not_depend_on_the_thread_count(shape):
    arguments = problem(hs.PoissonModel, hs.CosineScale(shape), 200)
    one, three = (hs.sample(*arguments, 50, 9, threads, rng=3).coefficients for threads in (1, 3))
    assert_array_equal(one, three)
    assert len(np.unique(one[:, -1].reshape(9, -1)[:, 1])) == 9


def test_thinning_keeps_every_third_transition():
    arguments = problem(hs.DensityModel, hs.CosineScale(8), 100)
    whole, thinned = hs.sample(*arguments, 60, rng=0), hs.sample(*arguments, 20, rng=0, thin=3)
    assert_array_equal(thinned.coefficients, whole.coefficients[:, 2::3])
    assert_array_equal(thinned.sample_stats["lp"], whole.sample_stats["lp"][:, 2::3])


@pytest.mark.parametrize("preconditioner", ["dense", "symbol"])
def test_the_reference_sampler_agrees_and_is_about_as_efficient(preconditioner):
    arguments = problem(hs.PoissonModel, hs.CosineScale((12, 12)), 2000, oversampling=2)
    ours = hs.sample(*arguments, 300, threads=1, rng=0, preconditioner=preconditioner)
    theirs = reference.sample(*arguments, 300, rng=0, preconditioner=preconditioner)
    draws = theirs.coefficients.reshape(-1, 12, 12)
    assert np.abs((draws.mean(axis=0) - ours.mean) / ours.sd).max() < 0.25
    assert_allclose(draws.std(axis=0), ours.sd, rtol=0.2)
    assert 0.6 < theirs.gradients / ours.gradients < 1.6


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.9])
def test_diagnostics_match_arviz(correlation, rng):
    arviz = pytest.importorskip("arviz_stats.base").array_stats
    values = signal.lfilter([1], [1, -correlation], rng.standard_t(3, (3, 4, 1001)))
    values[1] = values[1].round()
    values[2, 0] *= 2
    rhat, ess = rhat_and_ess(values)
    assert_allclose(rhat, arviz.rhat(values, chain_axis=1, draw_axis=2), rtol=1e-6)
    assert_allclose(ess, arviz.ess(values, chain_axis=1, draw_axis=2), rtol=0.01)


@both_models
@pytest.mark.parametrize("scale", [hs.CosineScale((12, 11)), hs.WaveletScale(20)], ids=str)
def test_laplace_matches_dense_algebra(kind, scale):
    model, prior, statistic = problem(kind, scale, 500)
    gaussian, partition = hs.laplace(model, prior, statistic), reference.LogPartition(model)
    free = slice(int(model.normalised), None)
    c, sd, n = gaussian.mode, prior.sd.ravel()[free], statistic.n
    value, mean = partition.value_and_gradient(c)
    assert_allclose(
        (prior.sd * (statistic.sums - n * mean) - c / prior.sd).ravel()[free], 0, atol=1e-7
    )
    fisher = partition.hessian(c).block(np.arange(scale.size)[free])
    hessian = np.eye(len(sd)) + n * np.outer(sd, sd) * fisher
    assert_allclose(gaussian.sd.ravel()[free], sd * np.diag(np.linalg.inv(hessian)) ** 0.5, 1e-7)
    peak = np.sum(c * statistic.sums - (c / prior.sd) ** 2 / 2) - n * value
    assert_allclose(gaussian.log_evidence, peak - np.linalg.slogdet(hessian)[1] / 2, atol=1e-7)
    assert_allclose(gaussian.sample(4000, rng=0).sd, gaussian.sd, rtol=0.06)


@pytest.mark.parametrize(("kind", "scale"), TINY, ids=str)
def test_laplace_evidence_approaches_the_integral(kind, scale):
    arguments = problem(kind, scale, n=2000, amplitude=3)
    evidence = brute_force(*arguments, half_width=0.25)[2]
    assert hs.laplace(*arguments).log_evidence == pytest.approx(evidence, abs=2e-3)


@pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel, hs.WhiteNoiseModel])
def test_log_posterior_and_its_gradient(kind, rng):
    model = kind(hs.CosineScale((3, 4)), *[3] * (kind is not hs.WhiteNoiseModel))
    prior = hs.GaussianPrior(model.scale, 1, length=0.3)
    statistic = model.simulate_statistic(prior.sample(rng=rng), 50, rng)
    target, u = hs.LogPosterior(model, prior, statistic), rng.normal(size=12)
    c, (value, gradient) = target.coefficients(u), target(u)
    assert_allclose(value, np.vdot(c, statistic.sums) - 50 * model.log_partition(c) - u @ u / 2)
    differences = [(target(u + h)[0] - target(u - h)[0]) / 2e-6 for h in 1e-6 * np.eye(12)]
    assert_allclose(gradient, differences, atol=1e-6)
    assert target(1e200 * u)[0] == -np.inf


def test_a_start_from_a_wild_mode_finds_the_same_mode():
    scale = hs.CosineScale(200)
    sd, modes = 3 / scale.eigenvalues**0.5, []
    for oversampling in (1, 8):  # on the coarse rule θ spikes between the edge and the first node
        model = hs.PoissonModel(scale, oversampling)
        likelihood = model.likelihood(model.statistic(np.zeros(500)), next(model.quadratures()))
        modes.append(find_mode(likelihood, sd / oversampling**2, tolerance=1e-9))
    again = find_mode(likelihood, modes[1].sd, modes[0], tolerance=1e-9)
    assert_allclose(again.u, modes[1].u, atol=1e-3)


@pytest.mark.parametrize("size", [1, 2])
def test_the_symbol_on_a_tiny_density(size):
    model = hs.DensityModel(hs.CosineScale(size))
    parts = model, hs.GaussianPrior(model.scale, 1), model.statistic([0.5])
    symbol, dense = (hs.sample(*parts, rng=0, preconditioner=k) for k in ("symbol", "dense"))
    assert symbol.coefficients.std() == pytest.approx(dense.coefficients.std(), rel=0.1)
