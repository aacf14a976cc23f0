"""Which way a posterior is sampled, for each kind of model and prior."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from hscale import defaults
from hscale._core.callbacks import CallbackChain, Target
from hscale._core.chains import FamilyChains, lanes
from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD
from hscale.inference.hierarchy import Evidence, GridChains, hyperparameters, weights_at
from hscale.inference.marginals import Expander, Marginals, Parabolas, gaussian_parabolas
from hscale.inference.mode import cheap_head
from hscale.inference.preconditioner import preconditioner
from hscale.inference.sampler import ChainSet, Sampler
from hscale.inference.transport import Transport
from hscale.inference.tuning import Tuning
from hscale.likelihoods.points import PointLikelihood
from hscale.priors import GaussianPrior, Prior, SeriesPrior
from hscale.theory import modes
from hscale.theory.coordinates import sample_coordinates
from hscale.theory.gaussian import GaussianPosterior
from hscale.theory.models import Model, Statistic, WhiteNoiseModel, diagonal_information
from hscale.theory.models.points import PointModel, point_target
from hscale.theory.sources import AdaptiveChains, CompiledChains, JointChains, Options, Source


def methods(model: Model, prior: Prior, statistic: Statistic, options: Options) -> Iterator[Source]:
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
            source = CompiledChains(chains, options, chosen.kind)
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
        return JointChains(target, prior, *_settle(prior, free, lambda _: parabolas), free, options)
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
) -> Transport | JointChains:
    """Maps for the compiled chain if they serve, and otherwise the chain in Python."""

    def parabolas_at(weights: Array) -> Parabolas:
        if prior.density is None:
            return gaussian_parabolas(expand, weights, most)
        return Marginals.of(expand, prior.density, weights, most).parabolas

    if prior.density is not None and not prior.laws:
        marginals = Marginals.of(expand, prior.density, weights, most)
        transport = Transport(marginals)
        # A point likelihood can level off only in the constant, when there are no points.
        probe, probed = (
            (expand.target, len(weights))
            if isinstance(expand, modes.OpaqueExpander)
            else (target(), 1)
        )
        if transport.misfit < defaults.TRANSPORT_MISFIT and not marginals.miss_a_tail(
            probe, probed
        ):
            return transport
    return JointChains(
        target, prior, *_settle(prior, weights > 0, parabolas_at), weights > 0, options
    )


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
    return CompiledChains(ChainSet(make, batch, running, tuning, options.rng, cost), options)


def _opaque(
    model: Model, prior: Prior, statistic: Statistic, weights: Array, options: Options
) -> Source:
    """A likelihood that is called back."""
    target = partial(model.target, statistic)
    if _is_gaussian(prior):
        if isinstance(model, WhiteNoiseModel) and len(weights) <= LARGEST_HEAD:
            return _conjugate(model, prior, statistic, options)
        start, spent = modes.checked_start(model, statistic, weights)
        source: Source = AdaptiveChains(target, weights, start, options)
        source.spent = spent
        return source
    expand = modes.OpaqueExpander(model, statistic, weights)
    fitted = _approximation(target, expand, prior, weights, defaults.OPAQUE_HEAD, options)
    source = fitted if isinstance(fitted, JointChains) else _called_back(target, fitted, options)
    source.spent = expand.gradients
    return source


def _called_back(target: Callable[[], Target], transport: Transport, options: Options) -> Source:
    root = transport.root(False)
    ones, tuning = np.ones(root.size), Tuning(options.chains, options.steps)

    def make(seeds: Array) -> CallbackChain:
        return CallbackChain(target(), root, 0 * ones, ones, seeds, transport.for_chains())

    return CompiledChains(ChainSet(make, 1, options.chains, tuning, options.rng), options)
