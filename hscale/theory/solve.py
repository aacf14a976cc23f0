"""`sample`: draws from the exact posterior of one of the papers' models."""

import warnings
from collections.abc import Mapping

import numpy as np

from hscale import checks
from hscale.checks import Seed
from hscale.inference.preconditioner import KINDS
from hscale.priors import Prior
from hscale.runtime import progress_bar, serial_blas, thread_count, thread_map
from hscale.theory.methods import methods
from hscale.theory.models import Model, Statistic, diagonal_information
from hscale.theory.models.points import PointModel
from hscale.theory.modes import check_pair
from hscale.theory.posterior import Kept, Posterior, Summary, allocate
from hscale.theory.sources import Options


def sample(
    model: Model,
    prior: Prior,
    statistic: Statistic | None = None,
    draws: int = 1000,
    chains: int = 4,
    threads: int | None = None,
    rng: Seed = None,
    *,
    steps: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    preconditioner: str = "auto",
    keep: Mapping[str, Kept] | None = None,
    progress: bool | None = None,
) -> Posterior:
    """Draw from the exact posterior.

    In white noise the draws are independent, if the posterior is Gaussian or factorises. Otherwise
    they come from Hamiltonian chains that precondition and tune themselves, and there is a warning
    if the chains disagree.

    Parameters
    ----------
    model, prior, statistic
        All on the same scale. A `LogLikelihood` that holds its own data needs no statistic.
    draws : int
        Draws kept in each chain.
    chains : int
    threads : int, optional
        By default one for each core, up to 8, but only one for a model that calls your
        functions, which need not be safe on threads. The draws do not depend on it.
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
        Only densities and intensities under a fixed Gaussian prior have the choice.
    keep : dict, optional
        Functions of one draw's coefficients, or the coefficients of g for ∫ g θ, by name. Their
        values go to `posterior.kept`, and the draws are not stored.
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
    check_pair(model, prior)
    if preconditioner not in KINDS:
        raise ValueError(f"preconditioner must be one of {KINDS}, not {preconditioner!r}")
    options = Options(
        checks.integer("draws", draws),
        checks.integer("chains", chains),
        checks.generator(rng),
        threads=thread_count(
            1 if threads is None and not isinstance(model, PointModel) else threads
        ),
        steps=None if steps is None else checks.integer("steps", steps),
        warmup=None if warmup is None else checks.integer("warmup", warmup, 0),
        thin=checks.integer("thin", thin),
        preconditioner=preconditioner,
        progress=progress,
    )
    with serial_blas:  # once for both, since setting the limit shows in the time of a small problem
        posterior = draw_posterior(model, prior, model.checked(statistic), options, keep)
        troubles = posterior.troubles()
    for trouble in troubles:
        warnings.warn(trouble, stacklevel=2)
    return posterior


@serial_blas
def draw_posterior(
    model: Model,
    prior: Prior,
    statistic: Statistic,
    options: Options,
    keep: Mapping[str, Kept] | None = None,
) -> Posterior:
    """`sample` for checked arguments, without its warnings."""
    scale, chains, draws = model.scale, options.chains, options.draws
    summary = None if keep is None else Summary(scale, keep)
    block = draws if keep is None else min(draws, max(1, 2**22 // (chains * scale.size)))
    out = allocate(scale, block, chains)
    checks.check_memory(
        10 * chains * draws * (options.thin + 3 * (keep is not None)),
        f"draws={draws} with thin={options.thin}",
        "use less",
    )
    quiet = diagonal_information(model) is not None and not prior.laws  # it has a bar of its own
    with progress_bar(False if quiet else options.progress, "sampling", chains * draws) as bar:
        for source in methods(model, prior, statistic, options):
            reports = []
            with thread_map(min(options.threads, source.groups)) as each:
                source.warm_up(each, bar.update)
                for first in range(0, draws, block):
                    part = out if first + block <= draws else out[:, : draws - first].copy()
                    reports.append(source.fill(part, each, bar.update))
                    if summary:
                        summary.add(part)
            if source.adequate(out.reshape(-1, scale.size)[:: max(1, chains * block // 16)].copy()):
                break
            bar.update(-chains * draws)
            summary = None if keep is None else Summary(scale, keep)
    stats = {name: np.concatenate([r[name] for r in reports], axis=1) for name in reports[0]}
    if isinstance(model, PointModel) and not model.normalised and stats:
        stats["lp"] += statistic.n
    posterior = Posterior(
        model, prior, statistic, summary or out, stats, source.preconditioner, source.gradients
    )
    posterior.hyperparameters = {name: stats.pop(name) for name in prior.laws}
    return posterior
