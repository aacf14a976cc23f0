"""The posterior of one of the papers' models under a given prior: `sample` and `laplace`."""

import warnings
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hscale import checks, defaults
from hscale.checks import Array, Seed
from hscale.inference import evidence
from hscale.inference.diagnostics import troubles
from hscale.inference.hessian import Factor
from hscale.inference.mode import Mode, find_mode, rule_error_near
from hscale.inference.preconditioner import KINDS
from hscale.inference.preconditioner import preconditioner as choose_preconditioner
from hscale.inference.sampler import Sampler
from hscale.likelihoods.points import PointLikelihood
from hscale.priors import GaussianPrior, Prior, SeriesPrior
from hscale.runtime import progress_bar, serial_blas, thread_count, thread_map
from hscale.theory.coordinates import sample_coordinates
from hscale.theory.models import Model, Statistic, WhiteNoiseModel
from hscale.theory.models.points import PointModel
from hscale.theory.posterior import Posterior

QUADRATURE_NATS = defaults.QUADRATURE_NATS[0]  # the fits' strictest, in any dimension


def check_pair(model: Model, prior: Prior) -> None:
    """Refuse a model and a prior that do not go together."""
    checks.instance("model", model, Model)
    checks.instance("prior", prior, GaussianPrior, SeriesPrior)
    if prior.scale != model.scale:
        raise ValueError(f"prior is on another scale: {prior.scale}, not {model.scale}")
    if isinstance(prior, SeriesPrior) and not isinstance(model, WhiteNoiseModel):
        raise ValueError(
            f"prior is a SeriesPrior, which needs a WhiteNoiseModel: the {model.kind} posterior "
            "does not factorise over the coefficients, so use a GaussianPrior"
        )


def _check_problem(model: Model, prior: Prior, statistic: Statistic) -> None:
    check_pair(model, prior)
    checks.instance("statistic", statistic, Statistic)
    statistic.check(model.kind, model.scale)


def free_sd(model: Model, prior: Prior) -> Array:
    """A Gaussian prior's standard deviations, flattened, with 0 for a coefficient that is fixed."""
    if not isinstance(prior, GaussianPrior):
        raise ValueError(
            "prior must be a GaussianPrior here; the posterior of a SeriesPrior is not Gaussian, "
            "and hs.sample draws from it exactly"
        )
    if prior.amplitude > 1e100:
        raise ValueError(f"prior.amplitude must be at most 1e100, not {prior.amplitude}")
    sd = np.where(prior.sd > 1e-140, prior.sd, 0).ravel()
    if isinstance(model, PointModel) and model.normalised:
        sd[0] = 0
    return sd


def _modes(
    model: PointModel, sd: Array, statistic: Statistic, tolerance: float
) -> Iterator[tuple[Mode, PointLikelihood | None]]:
    """The mode on ever finer rules, skipping those that plainly fail, each with the next rule."""
    rules = (model.likelihood(statistic, quadrature) for quadrature in model.quadratures())
    likelihood, near = next(rules), None
    for finer in rules:
        mode = find_mode(likelihood, sd, near, tolerance)
        error = rule_error_near(mode, mode.factor, finer)
        if error < QUADRATURE_NATS / 2:
            yield mode, finer
        likelihood, near = finer, mode if error < 10 else None
    if model.oversampling is None:
        warnings.warn(
            "the finest affordable quadrature could not be checked against a finer one",
            stacklevel=4,
        )
    yield find_mode(likelihood, sd, near, tolerance), None


class GaussianPosterior:
    """The Laplace approximation to a posterior, which is exact in white noise.

    Attributes
    ----------
    mode : ndarray
        Of the scale's shape. It is also the approximation's `mean`.
    """

    def __init__(self, model: Model, prior: GaussianPrior, statistic: Statistic) -> None:
        _check_problem(model, prior, statistic)
        sd = free_sd(model, prior)
        self.model, self.prior, self.statistic, self.scale = model, prior, statistic, model.scale
        self._sd = sd
        if isinstance(model, PointModel):
            self.mode = self._expansion.c.reshape(self.scale.shape)
        else:
            self.mode = statistic.sums * self.sd**2

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("_expansion", "_factor")}

    @cached_property
    @serial_blas
    def _expansion(self) -> Mode:
        assert isinstance(self.model, PointModel)
        return next(_modes(self.model, self._sd, self.statistic, 1e-18))[0]

    @cached_property
    @serial_blas
    def _factor(self) -> Factor:
        return evidence.best_factor(self._expansion)

    @property
    def mean(self) -> Array:
        """The mode."""
        return self.mode

    @cached_property
    def sd(self) -> Array:
        """Each coefficient's standard deviation. Beyond 4,096 unknowns it is approximate."""
        if isinstance(self.model, PointModel):
            shrinkage = self._factor.variances
        else:
            shrinkage = 1 / (1 + self.statistic.n * self._sd**2)
        return (self._sd * np.sqrt(shrinkage)).reshape(self.scale.shape)

    @cached_property
    @serial_blas
    def log_evidence(self) -> float:
        """log ∫ exp(n (T̂(θ) − M(θ))) dΠ(θ), the evidence relative to θ = 0.

        Beyond 4,096 unknowns, part of the determinant in it is a stochastic estimate.
        """
        if not isinstance(self.model, PointModel):
            determinant = np.log1p(self.statistic.n * self._sd**2).sum()
            return float(np.vdot(self.statistic.sums, self.mode) - determinant) / 2
        constant = 0 if self.model.normalised else self.statistic.n
        determinant = evidence.log_determinant(self._factor)
        return self._expansion.log_posterior + constant - determinant / 2

    @serial_blas
    def sample(self, draws: int = 1000, chains: int = 1, rng: Seed = None) -> Posterior:
        """Independent draws from this Gaussian."""
        out, rng = _allocate(self.model, draws, chains), checks.generator(rng)
        rows, step = out.reshape(-1, self.scale.size), max(1, 2**20 // self.scale.size)
        for i in range(0, len(rows), step):
            part = rng.standard_normal(out=rows[i : i + step])
            if isinstance(self.model, PointModel):
                part[:] = evidence.gaussian_draws(self._expansion, self._factor, part)
            else:
                part *= self.sd.ravel()
                part += self.mode.ravel()
        return Posterior(self.model, self.prior, self.statistic, out)


def laplace(model: Model, prior: GaussianPrior, statistic: Statistic) -> GaussianPosterior:
    """The Gaussian that matches the posterior at its mode.

    Examples
    --------
    >>> model = hs.DensityModel(hs.CosineScale(16))
    >>> statistic = model.statistic(np.linspace(0, 1, 200) ** 2)
    >>> posterior = hs.laplace(model, hs.GaussianPrior(model.scale, alpha=1), statistic)
    >>> print(posterior.mode[1] > 0, posterior.log_evidence > 0)
    True True
    """
    return GaussianPosterior(model, prior, statistic)


def _allocate(model: Model, draws: int, chains: int) -> Array:
    shape = (checks.integer("chains", chains), checks.integer("draws", draws), model.scale.size)
    checks.check_memory(
        shape[0] * shape[1] * (shape[2] + 10),
        f"draws={shape[1]} in {shape[0]} chains of {shape[2]} coefficients",
        "keep fewer draws, with thin= if they have to be less correlated",
    )
    return np.empty(shape)


def sample(
    model: Model,
    prior: Prior,
    statistic: Statistic,
    draws: int = 1000,
    chains: int = 4,
    threads: int | None = None,
    rng: Seed = None,
    *,
    steps: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    preconditioner: str = "auto",
    progress: bool | None = None,
) -> Posterior:
    """Draw from the exact posterior.

    In white noise the posterior factorises, and its draws are independent, under a `GaussianPrior`
    or a `SeriesPrior`. The other models need a `GaussianPrior`, and use a Hamiltonian sampler,
    preconditioned at the mode, that tunes itself.

    Parameters
    ----------
    model, prior, statistic
        All on the same scale.
    draws : int
        Draws kept in each chain.
    chains : int
    threads : int, optional
        By default one for each core, up to 8. The draws do not depend on it.
    rng : int or numpy.random.Generator, optional
    steps : int, optional
        Gradients in each proposal; 1 gives the Crank–Nicolson Langevin proposal. By default it is
        tuned so that successive draws are nearly independent.
    warmup : int, optional
        Transitions spent on tuning. By default, until the step size settles.
    thin : int
        Transitions for each draw that is kept.
    preconditioner : {"auto", "dense", "symbol"}
        A Cholesky factor on the coefficients that the data inform, or the matrix-free symbol.
    progress : bool, optional
        By default a bar appears after two seconds.

    Examples
    --------
    >>> model = hs.PoissonModel(hs.CosineScale((8, 8)))
    >>> statistic = model.statistic(np.random.default_rng(0).random((300, 2)), exposure=300)
    >>> posterior = hs.sample(model, hs.GaussianPrior(model.scale, alpha=2), statistic, rng=0)
    >>> posterior.coefficients.shape, posterior.diagnostics.rhat < 1.01
    ((4, 1000, 8, 8), True)
    """
    _check_problem(model, prior, statistic)
    threads, rng, thin = thread_count(threads), checks.generator(rng), checks.integer("thin", thin)
    steps = None if steps is None else checks.integer("steps", steps)
    warmup = None if warmup is None else checks.integer("warmup", warmup, 0)
    if preconditioner not in KINDS:
        raise ValueError(f"preconditioner must be one of {KINDS}, not {preconditioner!r}")
    if isinstance(prior, SeriesPrior):
        out = _allocate(model, draws, chains)
        sample_coordinates(prior, statistic, out.reshape(-1, model.scale.size), rng, progress)
        return Posterior(model, prior, statistic, out)
    if not isinstance(model, PointModel):
        return laplace(model, prior, statistic).sample(draws, chains, rng)
    sd, out = free_sd(model, prior), _allocate(model, draws, chains)
    chains, draws = out.shape[:2]
    checks.check_memory(10 * chains * draws * thin, f"thin={thin}", "use less")

    with serial_blas, progress_bar(progress, "sampling", chains * draws) as bar:
        for mode, finer in _modes(model, sd, statistic, 1e-2):
            chosen = choose_preconditioner(mode, preconditioner)
            sampler = Sampler(mode, chosen.root(), chains, rng, steps)
            with thread_map(min(threads, sampler.groups)) as each:
                sampler.warm_up(warmup, each, bar.update)
                stats = sampler.run(draws, each, bar.update, out, thin)
            some = out.reshape(-1, len(sd))[:: max(1, chains * draws // 16)].copy()
            if finer is None or mode.likelihood.rule_error(finer, some) < QUADRATURE_NATS:
                break
            bar.update(-chains * draws)
    for trouble in troubles(1, stats["diverging"].sum(), chains * draws):
        warnings.warn(trouble, stacklevel=2)
    if not model.normalised:
        stats["lp"] += statistic.n
    return Posterior(model, prior, statistic, out, stats, chosen.kind, sampler.gradients)
