"""From candidate designs to checked draws: the steps that densities and intensities share."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.fits.options import Options
from hscale.inference.candidates import Candidate
from hscale.inference.ensemble import CHAINS, GOOD_RHAT, Pool, sample_pool
from hscale.inference.search import Estimate, learn
from hscale.priors.matern import MaternPrior
from hscale.results.fit import Record
from hscale.runtime import progress_bar, thread_count, thread_map


@dataclass(frozen=True, eq=False)
class Outcome:
    """The models that got draws, best first, with each one's coefficients as columns."""

    models: list[Estimate]
    coefficients: list[Array]
    order: Array
    record: Record

    @classmethod
    def of(cls, candidates: list[Estimate], pool: Pool, draws: int) -> "Outcome":
        """Keep `draws` of the pool's draws."""
        order, stores = pool.order.T.ravel()[:draws], pool.coefficients
        record = _record(candidates, pool, order)
        if draws < pool.order.size:  # chains are of equal length, so a few draws are left over
            kept = np.isin(np.arange(pool.order.size), order)
            masks = np.split(kept, np.cumsum([store.shape[1] for store in stores[:-1]], dtype=int))
            stores = [store.compress(mask, 1) for store, mask in zip(stores, masks, strict=True)]
            order = np.cumsum(kept)[order] - 1
        used = [i for i, store in enumerate(stores) if store.size]
        return cls([candidates[i] for i in used], [stores[i] for i in used], order, record)


def run(designs: Sequence[Candidate], options: Options) -> Outcome:
    """Learn, sample, and sample again on a finer rule if the draws show that one is needed."""
    threads = min(thread_count(options.threads), CHAINS) if len(designs[0].sizes) > 1 else 1
    with thread_map(threads) as each, progress_bar(options.progress, "learning") as bar:
        candidates = learn(designs, lambda: bar.update(0))
        size = max(len(candidate.laplace.mode.u) for candidate in candidates)
        checks.check_memory(
            size * options.draws, f"draws={options.draws} of {size} coefficients", "ask for fewer"
        )
        bar.set_description("sampling", refresh=False)
        while True:
            pool = sample_pool(candidates, options.draws, options.rng, each, bar)
            coarse = [
                i
                for i, (candidate, c) in enumerate(zip(candidates, pool.coefficients, strict=True))
                if c.size and not candidate.design.integrates(_some(c))
            ]
            if not coarse:
                break
            del pool
            for i in coarse:
                finer = candidates[i].design.finer
                assert finer is not None
                candidates[i] = Estimate.of(finer, lambda: bar.update(0), candidates[i])
    if (rhat := pool.diagnostics.rhat) >= GOOD_RHAT:
        warnings.warn(f"the chains have not converged: R-hat is {rhat:.3f}", stacklevel=4)
    return Outcome.of(candidates, pool, options.draws)


def _some(columns: Array) -> Array:
    return np.ascontiguousarray(columns[:, :: max(1, columns.shape[1] // 12)].T, float)


def hyperparameter_draws(spectrum: MaternPrior, phi: Array) -> dict[str, Array]:
    """sigma, length and alpha for each column of φ. With no series they are 0, 0 and 0."""
    count, d = phi.shape[1], spectrum.d
    if not len(phi):
        return {"sigma": np.zeros(count), "length": np.zeros((count, d)), "alpha": np.zeros(count)}
    alpha = np.broadcast_to(spectrum.alpha(phi), count)
    return {"sigma": np.exp(phi[0]), "length": np.exp(phi[1 : d + 1].T), "alpha": alpha}


def _record(candidates: list[Estimate], pool: Pool, order: Array) -> Record:
    best = candidates[0].laplace
    log_evidence = float(np.logaddexp.reduce([c.log_evidence for c in candidates]))
    by_model = [
        hyperparameter_draws(candidate.laplace.spectrum, phi)
        for candidate, phi in zip(candidates, pool.phi, strict=True)
    ]
    stats = pool.stats | {k: np.concatenate([model[k] for model in by_model]) for k in by_model[0]}
    shares = [c.shape[1] / pool.order.size for c in pool.coefficients]
    return Record(
        pool.diagnostics,
        log_evidence,
        {c.design.name: share for c, share in zip(candidates, shares, strict=True) if share},
        best.spectrum.settings(best.phi, candidates[0].design.problem.axes),
        {name: values[order] for name, values in stats.items()},
    )
