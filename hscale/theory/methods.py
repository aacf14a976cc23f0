"""Which way a posterior is sampled, for each kind of model and prior."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from hscale import defaults
from hscale._core.callbacks import CallbackChain, Target
from hscale._core.chains import FamilyChains, lanes
from hscale.checks import Array
from hscale.inference.adaptive import AdaptiveChain
from hscale.inference.hessian import LARGEST_HEAD
from hscale.inference.hierarchy import Evidence, GridChains, Joint, hyperparameters, weights_at
from hscale.inference.marginals import Expander, Marginals, Parabolas, gaussian_parabolas
from hscale.inference.mode import cheap_head
from hscale.inference.preconditioner import preconditioner
from hscale.inference.sampler import ChainSet, Sampler
from hscale.inference.transport import Transport
from hscale.inference.tuning import Tuning
from hscale.likelihoods.points import PointLikelihood
from hscale.priors import GaussianPrior, Prior, SeriesPrior
from hscale.runtime import Mapper
from hscale.theory import modes
from hscale.theory.coordinates import sample_coordinates
from hscale.theory.gaussian import GaussianPosterior
from hscale.theory.models import Model, Statistic, WhiteNoiseModel, diagonal_information
from hscale.theory.models.points import PointModel, point_target

Tick = Callable[[int], object]


@dataclass(frozen=True)
class Options:
    """The arguments of `sample`, checked."""

    draws: int
    chains: int
    rng: np.random.Generator
    _: KW_ONLY
    threads: int = 1
    steps: int | None = None
    warmup: int | None = None
    thin: int = 1
    preconditioner: str = "auto"
    progress: bool | None = False


class Source:
    """Draws from one posterior, block by block. This one's are independent, and need no warm-up."""

    groups, gradients = 1, 0
    spent = 0  # gradients before the chains began
    preconditioner: str | None = None
    rules: tuple[PointLikelihood, PointLikelihood | None] | None = None

    def __init__(self, fill: Callable[[Array], dict[str, Array] | None]) -> None:
        self._fill = fill

    def warm_up(self, each: Mapper, tick: Tick) -> None:
        """Whatever has to come before the first block."""

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        """Write (chain, draw, coefficient), and report on each draw and its hyperparameters."""
        report = self._fill(out) or {}
        tick(out.shape[0] * out.shape[1])
        return report

    def adequate(self, some: Array) -> bool:
        """Whether the quadrature was fine enough for these draws."""
        if self.rules is None or self.rules[1] is None:
            return True
        return self.rules[0].rule_error(self.rules[1], some) < modes.QUADRATURE_NATS


class _Chains(Source):
    """Compiled chains on the coefficients.

    If there are several times as many as were asked for, each supplies a stretch of one.
    """

    def __init__(self, chains: ChainSet, options: Options, kind: str = "dense") -> None:
        self._chains, self._options = chains, options
        self.groups, self.preconditioner = chains.groups, kind

    def warm_up(self, each: Mapper, tick: Tick) -> None:
        self._chains.warm_up(self._options.warmup, each, tick)

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        (chains, draws, size), running = out.shape, self._chains.chains
        length = -(-chains * draws // running)
        fits = running * length == chains * draws
        stretches = (
            out.reshape(running, length, size) if fits else np.empty((running, length, size))
        )
        report = self._chains.run(length, each, tick, stretches, self._options.thin)
        if not fits:
            out[:] = stretches.reshape(chains, -1, size)[:, :draws]
        self.gradients = self.spent + self._chains.gradients
        return {name: values.reshape(chains, -1)[:, :draws] for name, values in report.items()}


class _Adaptive(Source):
    """One chain finds the mode and warms up. The rest start from its draws."""

    preconditioner, least_steps = "secant", 1

    def __init__(
        self, target: Callable[[], Target], sd: Array, start: Array, options: Options
    ) -> None:
        self._options, self._free = options, sd > 0
        self._targets = [target() for _ in range(options.chains + 1)]
        self._first = self._targets[0], sd.clip(modes.LEAST_SD), start
        self.groups = options.chains

    def warm_up(self, each: Mapper, tick: Tick) -> None:
        options, targets = self._options, iter(self._targets[1:])
        first = AdaptiveChain(*self._first, True, None, options.rng.spawn(1)[0])
        tuning = first.warm_up(options.steps, options.warmup, self.least_steps)
        self._chains = ChainSet(
            lambda seeds: first.sibling(next(targets), seeds),
            1,
            options.chains,
            tuning,
            options.rng,
        )

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        report = self._chains.run(out.shape[1], each, tick, out, self._options.thin)
        out *= self._free
        self.gradients = self.spent + sum(target.calls for target in self._targets)
        return report


class _Joint(_Adaptive):
    """The same, on the coefficients and the hyperparameters together."""

    least_steps = defaults.HIERARCHICAL_STEPS

    def __init__(
        self,
        target: Callable[[], Target],
        prior: Prior,
        parabolas: Parabolas,
        xi: Array,
        free: Array,
        options: Options,
    ) -> None:
        joint = partial(Joint, prior=prior, parabolas=parabolas, free=free)
        self.joint = joint(target())
        self.start = np.r_[np.zeros(free.sum()), xi]
        ones = np.ones(len(self.start))
        super().__init__(lambda: Target(joint(target()), ones.shape), ones, self.start, options)

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        x = np.empty((*out.shape[:2], len(self.start)))
        report = super().fill(x, each, tick)
        out[:], values = self.joint.split(x)
        return report | values

    def draws(self, noise: Array) -> Array:
        """Coefficients at the first ξ, one row for each row of standard normals."""
        x, free = np.tile(self.start, (len(noise), 1)), self.joint.free
        x[:, : free.sum()] = noise[:, free]
        return self.joint.split(x)[0]


def sources(model: Model, prior: Prior, statistic: Statistic, options: Options) -> Iterator[Source]:
    """The way to sample. For densities and intensities there is one on each finer quadrature."""
    weights, gains = modes.free_weights(model, prior), diagonal_information(model)
    if gains is not None:
        yield _factorised(model, prior, statistic, weights, statistic.n * gains, options)
    elif not weights.any():
        yield Source(lambda out: out.fill(0))
    elif isinstance(model, PointModel) and _is_gaussian(prior):
        for mode, finer in modes.point_modes(model, weights, statistic, 1e-2):
            chosen = preconditioner(mode, options.preconditioner)
            chains = Sampler(mode, chosen.root(), options.chains, options.rng, options.steps)
            source = _Chains(chains, options, chosen.kind)
            source.rules = mode.likelihood, finer
            yield source
    elif isinstance(model, PointModel):
        yield from _points(model, prior, statistic, weights, options)
    else:
        yield _opaque(model, prior, statistic, weights, options)


def _is_gaussian(prior: Prior) -> bool:
    return isinstance(prior, GaussianPrior) and not prior.laws


def _conjugate(model: Model, prior: Prior, statistic: Statistic, options: Options) -> Source:
    assert isinstance(prior, GaussianPrior)
    return Source(partial(GaussianPosterior(model, prior, statistic).fill, rng=options.rng))


def _factorised(
    model: Model,
    prior: Prior,
    statistic: Statistic,
    weights: Array,
    precisions: Array,
    options: Options,
) -> Source:
    """Each coefficient has a Gaussian likelihood of its own."""
    sums, rng, free = statistic.sums.ravel(), options.rng, weights > 0
    if _is_gaussian(prior):
        return _conjugate(model, prior, statistic, options)
    if isinstance(prior, SeriesPrior) and not prior.laws:
        series = prior
        return Source(
            lambda out: sample_coordinates(
                series, sums, precisions, out.reshape(-1, len(sums)), rng, options.progress
            )
        )
    origin = sums * weights**2 / (1 + precisions * weights**2)
    parabolas = Parabolas(origin, sums - precisions * origin, precisions)
    if isinstance(prior, SeriesPrior):
        target = partial(model.target, statistic)
        return _Joint(target, prior, *_settle(prior, free, lambda _: parabolas), free, options)
    chains = GridChains(Evidence(prior, parabolas, free), options.chains, rng)

    def fill(out: Array) -> dict[str, Array]:
        xi, report = chains.run(out.shape[1] * options.thin)
        xi, report = xi[:, :: options.thin], {k: v[:, :: options.thin] for k, v in report.items()}
        for rows, values in zip(out, xi, strict=True):
            variances = free / (precisions + weights_at(prior, values) ** -2)
            rows[:] = variances * sums + np.sqrt(variances) * rng.standard_normal(rows.shape)
        return report | hyperparameters(prior, xi)

    return Source(fill)


def _settle(
    prior: Prior, free: Array, parabolas_at: Callable[[Array], Parabolas]
) -> tuple[Parabolas, Array]:
    """Parabolas about the marginals' medians at a likely ξ, and that ξ."""
    xi = np.zeros(len(prior.laws))
    for attempt in range(defaults.HYPERPARAMETER_ROUNDS + 1):
        weights = free * weights_at(prior, xi)
        parabolas = parabolas_at(weights)
        if not prior.laws or attempt == defaults.HYPERPARAMETER_ROUNDS:
            break
        previous, xi = xi, Evidence(prior, parabolas, free).best()
        if np.abs(xi - previous).max() < 0.05:
            break
    if prior.density is not None:
        medians = parabolas.quantiles(prior.density, weights, np.zeros(1))[0][:, 0, 0]
        slope = parabolas.slope - parabolas.curvature * (medians - parabolas.origin)
        parabolas = Parabolas(medians, slope, parabolas.curvature)
    return parabolas, xi


def _approximation(
    target: Callable[[], Target],
    expand: Expander,
    prior: Prior,
    weights: Array,
    most: int,
    options: Options,
) -> Transport | _Joint:
    """Maps for the compiled chain if they serve, and otherwise the chain in Python."""

    def parabolas_at(weights: Array) -> Parabolas:
        if prior.density is None:
            return gaussian_parabolas(expand, weights, most)
        return Marginals.of(expand, prior.density, weights, most).parabolas

    if prior.density is not None and not prior.laws:
        transport = Transport(Marginals.of(expand, prior.density, weights, most))
        if transport.misfit < defaults.TRANSPORT_MISFIT:
            return transport
    return _Joint(target, prior, *_settle(prior, weights > 0, parabolas_at), weights > 0, options)


def _points(
    model: PointModel, prior: Prior, statistic: Statistic, weights: Array, options: Options
) -> Iterator[Source]:
    noise = np.random.default_rng(0).standard_normal((8, len(weights)))
    fitted, error = None, np.inf
    for likelihood, finer in modes.rules(model, statistic):
        # Maps only shape the proposals, so those of a rule that was nearly right will do.
        if not isinstance(fitted, Transport) or error > 3:
            expand, most = modes.point_expander(likelihood, model.scale), cheap_head(likelihood, 2)
            fitted = _approximation(
                partial(point_target, likelihood), expand, prior, weights, most, options
            )
        error = 0 if finer is None else 2 * likelihood.rule_error(finer, fitted.draws(noise / 2))
        if error > modes.QUADRATURE_NATS / 2:
            continue
        source = (
            _transported(likelihood, fitted, options) if isinstance(fitted, Transport) else fitted
        )
        source.rules = likelihood, finer
        yield source


def _transported(likelihood: PointLikelihood, transport: Transport, options: Options) -> Source:
    root, ones = transport.root(likelihood.batched), np.ones(len(likelihood.sums))
    family = likelihood.quadrature.plan, likelihood.normalised, likelihood.n, likelihood.sums

    def make(seeds: Array) -> FamilyChains:
        return FamilyChains(*family, root, 0 * ones, ones, seeds, transport.for_chains())

    # Spare vector lanes cost nothing, and R-hat compares the halves of chains anyway.
    batch = lanes if likelihood.batched else 1
    running = options.chains * (2 if 2 * options.chains <= batch else 1)
    tuning, cost = Tuning(running, options.steps), 1e-8 * likelihood.quadrature.grid.node_count
    return _Chains(ChainSet(make, batch, running, tuning, options.rng, cost), options)


def _opaque(
    model: Model, prior: Prior, statistic: Statistic, weights: Array, options: Options
) -> Source:
    """A likelihood that is called back."""
    target = partial(model.target, statistic)
    if _is_gaussian(prior):
        if isinstance(model, WhiteNoiseModel) and len(weights) <= LARGEST_HEAD:
            return _conjugate(model, prior, statistic, options)
        start, spent = modes.checked_start(model, statistic, weights)
        source: Source = _Adaptive(target, weights, start, options)
        source.spent = spent
        return source
    expand = modes.OpaqueExpander(model, statistic, weights)
    fitted = _approximation(target, expand, prior, weights, defaults.OPAQUE_HEAD, options)
    source = fitted if isinstance(fitted, _Joint) else _called_back(target, fitted, options)
    source.spent = expand.gradients
    return source


def _called_back(target: Callable[[], Target], transport: Transport, options: Options) -> Source:
    root = transport.root(False)
    ones, tuning = np.ones(root.size), Tuning(options.chains, options.steps)

    def make(seeds: Array) -> CallbackChain:
        return CallbackChain(target(), root, 0 * ones, ones, seeds, transport.for_chains())

    return _Chains(ChainSet(make, 1, options.chains, tuning, options.rng), options)
