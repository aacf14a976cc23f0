"""Every kind of model under every kind of prior, against brute force and by calibration."""

import os
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from scipy.sparse.linalg import aslinearoperator

import hscale as hs
from hscale.inference.marginals import Parabolas

REPEATS = int(os.environ.get("HSCALE_CALIBRATION", "0"))  # for a full calibration of every pair
SCALE = hs.CosineScale(3)
BASIS = hs.reference.design(SCALE, 0, (np.arange(12) + 0.5) / 12)
MATRIX = np.array([[1, 0.8, 0], [0.5, 1, -1]])


class Kinked(stats.rv_continuous):
    """A user's own law: skewed, with exponential tails."""

    def _logpdf(self, x):
        return np.where(x < 0, 2 * x, -x) + np.log(2 / 3)

    def _pdf(self, x):
        return np.exp(self._logpdf(x))

    def _ppf(self, p):
        return np.where(p < 1 / 3, np.log(3 * p) / 2, -np.log(1.5 * (1 - p)))


def binomial(c, data):
    successes, trials = data
    theta = c @ BASIS.T
    value = (successes * theta - trials * np.logaddexp(0, theta)).sum(axis=-1)
    return value, (successes - trials * special.expit(theta)) @ BASIS


def log_cosh(c):
    """Of three independent signs."""
    return np.logaddexp(c, -c).sum(axis=-1), np.tanh(c)


def family(partition):
    return lambda c, statistic: c @ statistic.sums - statistic.n * partition(c)


def noise(matrix):
    return lambda c, s: -s.n * np.sum((s.data - c @ matrix.T) ** 2, axis=-1) / 2


# Each with its sample size, and its log-likelihood for a stack, written afresh.
MODELS = {
    "density": (
        hs.DensityModel(SCALE, 4),
        10,
        family(lambda c: special.logsumexp(c @ BASIS.T, -1)),
    ),
    "Poisson": (hs.PoissonModel(SCALE, 4), 10, family(lambda c: np.exp(c @ BASIS.T).mean(-1))),
    "multipliers": (hs.WhiteNoiseModel(SCALE, [1, -0.5, 0]), 10, noise(np.diag([1, -0.5, 0]))),
    "matrix": (hs.WhiteNoiseModel(SCALE, MATRIX), 10, noise(MATRIX)),
    "family": (
        hs.ExponentialFamily(
            SCALE, log_cosh, lambda c, n, rng: 2 * rng.binomial(n, special.expit(2 * c)) / n - 1
        ),
        10,
        family(lambda c: log_cosh(c)[0]),
    ),
    "likelihood": (
        hs.LogLikelihood(
            SCALE, binomial, lambda c, n, rng: (rng.binomial(n, special.expit(BASIS @ c)), n)
        ),
        3,
        lambda c, statistic: binomial(c, statistic.data)[0],
    ),
}
COMB = stats.rv_histogram((np.arange(20) * 7 % 5 + 0.5, np.linspace(-2, 2, 21)), density=False)
PRIORS = {
    "sd": lambda: hs.GaussianPrior.from_sd(SCALE, [0.5, 1, 0.3]),
    "Laplace": lambda: hs.SeriesPrior(SCALE, 0.5, stats.laplace(0.2, 0.8)),
    "uniform": lambda: hs.SeriesPrior(SCALE, 0.5, stats.uniform(-1, 2.5)),
    "Student": lambda: hs.SeriesPrior(SCALE, 0.5, stats.t(3), amplitude=0.4),
    "Cauchy": lambda: hs.SeriesPrior.from_weights(SCALE, [0.01, 0.05, 0.02], stats.cauchy()),
    "own law": lambda: hs.SeriesPrior(SCALE, 0.5, Kinked()()),
    "comb": lambda: hs.SeriesPrior(SCALE, 0.5, COMB),
    "alpha": lambda: hs.GaussianPrior(SCALE, stats.uniform(0.2, 3), length=0.3),
    "both": lambda: hs.GaussianPrior(SCALE, stats.gamma(2), stats.halfnorm(0, 0.7), 0.3),
    "gamma": lambda: hs.SeriesPrior(SCALE, stats.uniform(0.2, 3), stats.laplace()),
    "amplitude": lambda: hs.SeriesPrior(SCALE, 0.5, stats.uniform(-1, 2), stats.lognorm(0.7)),
}
PAIRS = [(model, prior) for model in MODELS for prior in PRIORS]
QUICK = [
    *[("density", prior) for prior in ("Laplace", "uniform", "Cauchy", "own law", "alpha")],
    *[("Poisson", prior) for prior in ("Laplace", "Student", "comb")],
    *[("multipliers", prior) for prior in ("Laplace", "alpha", "both", "gamma")],
    *[("matrix", prior) for prior in ("sd", "Cauchy", "amplitude")],
    *[
        ("family", "sd"),
        ("family", "uniform"),
        ("family", "Cauchy"),
        ("likelihood", "sd"),
        ("likelihood", "own law"),
    ],
]


@cache
def prior_named(name):
    return PRIORS[name]()


def joint_draws(model, prior, count, rng):
    """Coefficients and hyperparameters from the prior, by SciPy's own samplers."""
    values = {name: getattr(prior, name).rvs(count, random_state=rng) for name in prior.laws}
    g = getattr(prior, "law", stats.norm).rvs(size=(count, 3), random_state=rng)
    c = prior.weights_given(values) * g
    c[:, 0] *= not isinstance(model, hs.DensityModel)
    return np.column_stack([c, *values.values()])


def drawn(posterior):
    return np.dstack([posterior.coefficients, *posterior.hyperparameters.values()])


@pytest.mark.filterwarnings("ignore:.*(not converged|diverged)")  # the test judges that itself
@pytest.mark.parametrize(("name", "prior"), PAIRS if REPEATS else QUICK)
def test_draws_match_weighted_draws_from_the_prior(name, prior, rng):
    (model, n, log_likelihood), prior = MODELS[name], prior_named(prior)
    statistic = model.simulate_statistic([0.3, -0.6, 0.4], n, rng)
    x = joint_draws(model, prior, 300_000 if REPEATS else 60_000, rng)
    with np.errstate(over="ignore"):
        weights = special.softmax(log_likelihood(x[:, :3], statistic))
    draws = drawn(hs.sample(model, prior, statistic, 1000 if REPEATS else 400, rng=rng))
    for i in range(name == "density", x.shape[1]):
        for level in 0.1, 0.5, 0.9:
            edge = np.quantile(x[:, i], level, weights=weights, method="inverted_cdf")
            shares = (draws[..., i] <= edge).reshape(20, -1).mean(axis=1)
            variance = shares.var(ddof=1) / 20 + weights**2 @ ((x[:, i] <= edge) - level) ** 2
            assert abs(shares.mean() - level) < 4.5 * variance**0.5


@pytest.mark.filterwarnings("ignore:.*(not converged|diverged)")  # of 19 draws, by chance
@pytest.mark.parametrize(
    ("name", "prior"),
    QUICK
    if REPEATS
    else [
        ("density", "Laplace"),
        ("Poisson", "Cauchy"),
        ("multipliers", "alpha"),
        ("family", "sd"),
    ],
)
def test_simulation_based_calibration(name, prior, rng):
    (model, n, log_likelihood), prior, ranks = MODELS[name], prior_named(prior), []
    for truth in joint_draws(model, prior, REPEATS or 60, rng):
        if np.abs(truth[:3]).max() > 10:  # its intensity would overflow
            continue
        statistic = model.simulate_statistic(truth[:3], 3 * n, rng)
        x = np.vstack([truth, drawn(hs.sample(model, prior, statistic, 19, 1, rng=rng, thin=5))[0]])
        values = np.column_stack([x[:, 1:], log_likelihood(x[:, :3], statistic)])
        ranks.append(np.sum(values[1:] < values[0], axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 4, minlength=5)).pvalue > 2e-4


@pytest.mark.parametrize(
    "law", [stats.laplace(), stats.cauchy(), stats.uniform(-3, 6)], ids=lambda law: law.dist.name
)
@pytest.mark.parametrize("shape", [256, (16, 16)])
def test_many_coefficients_mix_well_and_agree_with_white_noise(law, shape):
    # Near a flat intensity and with many points, the likelihood is all but Gaussian.
    scale = hs.WaveletScale(shape, 4)
    model, prior = hs.PoissonModel(scale, 8), hs.SeriesPrior(scale, 1, law, amplitude=1e-4)
    statistic = model.simulate_statistic(prior.sample(rng=0).clip(-1e-4, 1e-4), 1e12, rng=1)
    posterior = hs.sample(model, prior, statistic, 250, rng=2)
    assert posterior.diagnostics.ess > 300
    gains = (model.fisher(0 * prior.weights) @ np.eye(256)).diagonal()
    noise = hs.WhiteNoiseModel(scale, gains.reshape(scale.shape) ** 0.5)
    observed = (statistic.mean - model.mean_map(0 * prior.weights)) / noise.multipliers
    exact = hs.sample(noise, prior, noise.statistic(observed, 1e12), 250, rng=3)
    assert np.mean(((posterior.mean - exact.mean) / exact.sd) ** 2) < 0.02
    assert np.median(posterior.sd / exact.sd) == pytest.approx(1, abs=0.03)


@pytest.mark.filterwarnings("ignore:.*(not converged|diverged)")
@pytest.mark.parametrize(("law", "most"), [(stats.laplace(), 40), (stats.cauchy(), 1000)])
def test_a_density_with_empty_stretches_and_a_lone_point_mixes(law, most):
    rng, model = np.random.default_rng(1), hs.DensityModel(hs.WaveletScale(1024, periodic=True), 2)
    statistic = model.statistic(np.r_[rng.normal(0.3, 0.05, 2500), rng.normal(0.6, 0.02, 2500)])
    posterior = hs.sample(model, hs.SeriesPrior(model.scale, 1, law), statistic, 300, rng=0)
    assert posterior.gradients < most * posterior.diagnostics.ess


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(["Laplace", "Student", "uniform"]), st.floats(-4, 4), st.floats(-1.5, 1.5))
def test_tilted_quantiles_match_quadrature(name, y, log_tau):
    density, tau, scores = prior_named(name).density, 10**log_tau, np.array([-2.0, 0, 1])
    parabola = Parabolas(*np.array([[y], [0], [tau**-2]]))
    quantiles = parabola.quantiles(density, np.ones(1), scores)[0][0, :, 0]
    g = np.linspace(max(density.low, -60), min(density.high, 60), 200_001)
    masses = special.softmax(density.law.logpdf(g) - ((g - y) / tau) ** 2 / 2)
    levels = integrate.cumulative_trapezoid(masses, initial=0)
    assert_allclose(np.interp(quantiles, g, levels / levels[-1]), stats.norm.cdf(scores), rtol=0.01)


@pytest.mark.parametrize("wrap", [np.asarray, aslinearoperator, "likelihood"])
def test_a_linear_model_matches_its_closed_form(wrap, rng):
    scale, matrix, n = hs.CosineScale((3, 4)), rng.normal(size=(7, 12)), 50
    prior, y = hs.GaussianPrior(scale, 1, length=0.2), rng.normal(size=7)
    if wrap == "likelihood":

        def function(c):
            image = matrix @ c.ravel()
            return n * (y - image / 2) @ image, (n * (y - image) @ matrix).reshape(3, 4)

        problem = hs.LogLikelihood(scale, function), prior
    else:
        problem = (model := hs.WhiteNoiseModel(scale, wrap(matrix))), prior, model.statistic(y, n)
    sd, gaussian = prior.sd.ravel(), hs.laplace(*problem)
    covariance = np.linalg.inv(n * matrix.T @ matrix + np.diag(sd**-2))
    mean = n * covariance @ matrix.T @ y
    assert_allclose(gaussian.mode.ravel(), mean, atol=1e-8)
    assert_allclose(gaussian.sd.ravel() ** 2, covariance.diagonal(), rtol=1e-6)
    marginal = stats.multivariate_normal(cov=matrix * sd**2 @ matrix.T + np.eye(7) / n).logpdf(y)
    assert gaussian.log_evidence == pytest.approx(marginal - stats.norm.logpdf(y, 0, n**-0.5).sum())
    draws = hs.sample(*problem, rng=0).pooled.reshape(-1, 12)
    z = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert_allclose(z @ z.T / 4000, np.eye(12), atol=0.1)


def test_a_family_of_your_own_agrees_with_the_built_in_one():
    built_in = hs.PoissonModel(hs.CosineScale(8), 4)
    own = hs.ExponentialFamily(built_in.scale, built_in.log_partition_and_mean)
    prior, statistic = (
        hs.GaussianPrior(own.scale, 1),
        built_in.statistic(np.linspace(0, 1, 50) ** 2, 20),
    )
    ours, theirs = (
        hs.laplace(own, prior, own.statistic(statistic.mean, 20)),
        hs.laplace(built_in, prior, statistic),
    )
    assert_allclose([ours.mode, ours.sd], [theirs.mode, theirs.sd], atol=1e-6)
    assert ours.log_evidence == pytest.approx(theirs.log_evidence, abs=1e-5)
    assert_allclose(
        own.fisher(ours.mode) @ np.eye(8), built_in.fisher(ours.mode) @ np.eye(8), atol=1e-6
    )


def test_a_compiled_callback_gives_the_same_draws_and_is_counted():
    import ctypes

    doubles, calls = ctypes.POINTER(ctypes.c_double), []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, doubles, doubles, doubles)
    def compiled(context, c, value, gradient):
        calls.append(context)
        value[0], np.ctypeslib.as_array(gradient, (3,))[:] = function(
            np.ctypeslib.as_array(c, (3,))
        )
        return 0

    def function(c):
        return binomial(c, (np.arange(12) % 4, 3))

    first, second = (
        hs.sample(hs.LogLikelihood(SCALE, f), prior_named("sd"), draws=100, rng=0)
        for f in (compiled, function)
    )
    assert_array_equal(first.coefficients, second.coefficients)
    assert first.gradients == len(calls)
    with pytest.raises(TypeError, match="must be int"):
        hs.LogLikelihood(SCALE, ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs))


@pytest.mark.parametrize("prior", ["sd", "Laplace", "alpha"])
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda c: (-c @ c, -c), ValueError, "gradient is not that of its value"),
        (
            lambda c: (-np.sum((c - 1) ** 2), 2 * (1 - c) * [1, 1, -1]),
            ValueError,
            "gradient is not",
        ),
        (lambda c: (np.nan, c), ValueError, "finite at the model's start"),
        (lambda c: (0.0, c[:2]), ValueError, "gradient must have shape"),
        (lambda c: 0.0, TypeError, "a number and its gradient"),
        (lambda c: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_faulty_likelihood_is_named(prior, function, error, message):
    with pytest.raises(error, match=message):
        hs.sample(hs.LogLikelihood(SCALE, function), prior_named(prior), rng=0)


@pytest.mark.parametrize(
    ("name", "prior"), [("Poisson", "Laplace"), ("multipliers", "alpha"), ("matrix", "sd")]
)
def test_keep_stands_for_the_draws(name, prior):
    (model, n, _), prior = MODELS[name], prior_named(prior)
    problem = model, prior, model.simulate_statistic([0.3, -0.6, 0.4], n, 0), 301
    whole = hs.sample(*problem, rng=0)
    kept = hs.sample(*problem, rng=0, keep={"squares": np.square, "sum": np.ones(3)})
    assert_array_equal(kept.kept["squares"], whole.coefficients**2)
    assert_allclose(kept.kept["sum"], whole.coefficients.sum(axis=-1), atol=1e-14)
    assert_allclose([kept.mean, kept.sd], [whole.mean, whole.sd])
    assert kept.diagnostics == whole.diagnostics
    with pytest.raises(AttributeError, match="were not stored"):
        hs.credible_ball(kept)


def test_keep_joins_its_blocks():
    scale = hs.CosineScale(2**14)
    model, prior = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, 1)
    posterior = hs.sample(
        model, prior, model.statistic(prior.sd, 100), 150, rng=0, keep={"c": lambda c: c[:5]}
    )
    draws = posterior.kept["c"].reshape(600, 5)
    assert_allclose([posterior.mean[:5], posterior.sd[:5]], [draws.mean(axis=0), draws.std(axis=0)])
    assert len(np.unique(draws)) == draws.size
