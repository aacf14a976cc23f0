"""How often credible sets in white noise hold the truth."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.plotting.studies import plot_coverage
from hscale.priors import GaussianPrior, Prior, SeriesPrior, regularity
from hscale.scales.levels import holder_norm, white_noise_weights
from hscale.theory.balls import credible_ball
from hscale.theory.convolution import convolution_band, is_periodic
from hscale.theory.models import Model, WhiteNoiseModel
from hscale.theory.repeats import check_sizes, format_table, repeat
from hscale.theory.solve import check_pair, laplace, sample
from hscale.theory.summaries import Functional, credible_interval, functional_values
from hscale.theory.truths import Truth, smoothness, true_coefficients
from hscale.theory.white_noise import white_noise_distance


def _energy(c: Array) -> float:
    return float(np.vdot(c, c))


@dataclass(frozen=True, eq=False)
class _Experiment:
    """For one data set, whether each set holds the truth and how wide it is."""

    model: Model
    prior: Prior
    c0: Array
    level: float
    delta: float
    functionals: dict[str, Functional]
    draws: int

    @property
    def names(self) -> list[str]:
        bounded = isinstance(self.prior, SeriesPrior) and self.prior.bound < math.inf
        sets = ["ball", *["Hölder"] * bounded, "Sobolev", *["f∗f"] * is_periodic(self.model.scale)]
        return sets + list(self.functionals)

    def __call__(self, n: float, rng: np.random.Generator) -> Array:
        """A row of (covered, width) for each name, and a last one for the distance from noise."""
        model, prior, c0, level = self.model, self.prior, self.c0, self.level
        statistic = model.simulate_statistic(c0, n, rng)
        posterior = sample(model, prior, statistic, self.draws, 1, 1, rng, progress=False)
        ball = credible_ball(posterior, level, self.delta)
        rows = [(ball.contains(c0), 2 * ball.radius)]
        for name, cut in [("Hölder", ball.intersect_holder), ("Sobolev", ball.intersect_sobolev)]:
            if name in self.names:
                part = cut()
                rows.append((part.contains(c0), part.diameter))
        if "f∗f" in self.names:
            band = convolution_band(posterior, level)
            rows.append((band.contains(c0), 2 * band.radius))
        for functional in self.functionals.values():
            low, high = credible_interval(posterior, functional, level)
            value = functional_values(functional, model.scale, c0[None])[0]
            rows.append((low <= value <= high, high - low))
        exact = laplace(model, prior, statistic) if isinstance(prior, GaussianPrior) else posterior
        return np.array([*rows, (0, white_noise_distance(exact, self.delta))], float)


@dataclass(frozen=True, eq=False, repr=False)
class CoverageStudy:
    """The result of `coverage_study`. Print it for a table.

    Attributes
    ----------
    coverage : dict of ndarray
        For each set, the share of data sets in which it held the truth, at each size.
    widths : dict of ndarray
        Mean diameters: the ball's in H, the intersections' bounds in L², and the full width of the
        band and of each interval.
    distances : ndarray
        The mean of `white_noise_distance` at each size.
    notes : list of str
        Assumptions of the theorems that do not hold.
    """

    title: str
    sizes: Array
    level: float
    repeats: int
    coverage: dict[str, Array]
    widths: dict[str, Array]
    distances: Array
    notes: list[str]

    @property
    def standard_error(self) -> float:
        """The Monte Carlo error of a coverage that is really `level`."""
        return math.sqrt(self.level * (1 - self.level) / self.repeats)

    def table(self) -> str:
        """Each set's coverage at each size, and the notes."""
        rows = [
            [f"{n:g}", *(f"{shares[i]:.1%}" for shares in self.coverage.values()), f"{gap:.3f}"]
            for i, (n, gap) in enumerate(zip(self.sizes, self.distances, strict=True))
        ]
        heading = (
            f"{self.title}; coverage of {100 * self.level:g}% sets in {self.repeats} repeats, "
            f"standard error {self.standard_error:.1%}"
        )
        body = format_table(["n", *self.coverage, "W₂ to noise"], rows)
        return "\n".join([heading, body, *(f"Note: {note}." for note in self.notes)])

    __repr__ = table

    def plot(self, ax: Any = None) -> Any:
        """Coverage against n, over a strip of two standard errors. Returns the axes."""
        # The one set that depends on the prior goes last, so the others keep their colours.
        coverage = dict(sorted(self.coverage.items(), key=lambda item: item[0] == "Hölder"))
        return plot_coverage(self.sizes, coverage, self.level, self.standard_error, self.title, ax)


def _notes(prior: Prior, truth: Truth | ArrayLike, c0: Array) -> list[str]:
    notes, gamma = [], regularity(prior)
    if smoothness(truth) < gamma:
        notes.append("the truth is rougher than the prior, so the sets need not cover")
    if isinstance(prior, SeriesPrior):
        g = c0 / prior.weights
        if g.min() <= prior.density.low or g.max() >= prior.density.high:
            notes.append(
                f"the truth, of Hölder norm {holder_norm(prior.scale, c0, gamma):.3g}, is not "
                "inside the prior's support, so the sets need not cover"
            )
    if is_periodic(prior.scale) and min(smoothness(truth), gamma) <= prior.scale.d / 2:
        notes.append("the band for f∗f needs a prior and a truth of smoothness above d/2")
    return notes


def coverage_study(
    model: Model,
    prior: Prior,
    truth: Truth | ArrayLike,
    sizes: ArrayLike,
    repeats: int = 1000,
    rng: Seed = None,
    *,
    level: float = 0.95,
    delta: float = 1.0,
    functionals: Mapping[str, Functional] | None = None,
    draws: int = 400,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> CoverageStudy:
    """Simulate the frequentist coverage of every credible set that applies, in white noise.

    Those are the "ball"; its "Sobolev" intersection; its "Hölder" intersection if the prior's law
    is bounded; the band for "f∗f" if the scale is periodic; and an interval for each functional.
    The sets, and so the truth that they are to hold, lie on the scale.

    Parameters
    ----------
    model : WhiteNoiseModel
    prior : GaussianPrior or SeriesPrior
    truth : Truth or array_like
    sizes : array_like
    repeats : int
        Data sets at each size.
    rng : int or numpy.random.Generator, optional
    level, delta : float
        As in `credible_ball`.
    functionals : dict, optional
        By name, each as `credible_interval` takes it. By default "∫f²". On a pool of processes they
        have to pickle, which a lambda does not.
    draws : int
        Posterior draws for each data set.
    executor : concurrent.futures.Executor, optional
        Threads, processes or a Dask client's executor. The results do not depend on it.
    progress : bool, optional
        By default a bar appears after two seconds.

    Examples
    --------
    >>> scale = hs.FourierScale(33)
    >>> model, prior = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, alpha=1)
    >>> study = hs.coverage_study(model, prior, hs.Truth(scale, 1), [1e6], repeats=50, rng=0)
    >>> list(study.coverage)
    ['ball', 'Sobolev', 'f∗f', '∫f²']
    """
    check_pair(model, prior)
    if not isinstance(model, WhiteNoiseModel):
        raise ValueError(f"model must be a WhiteNoiseModel, as in the theorems, not {model}")
    c0, sizes = true_coefficients(model, truth), check_sizes(sizes)
    repeats, level = checks.integer("repeats", repeats), checks.probability("level", level)
    white_noise_weights(model.scale, delta)
    functionals = {"∫f²": _energy} if functionals is None else functionals
    checks.instance("functionals", functionals, Mapping)
    if taken := {"ball", "Hölder", "Sobolev", "f∗f"}.intersection(functionals):
        raise ValueError(f"functionals must not take the name of a set, as {taken.pop()!r} does")
    named = {str(name): functional for name, functional in functionals.items()}
    experiment = _Experiment(model, prior, c0, level, delta, named, checks.integer("draws", draws))

    covered, widths = repeat(experiment, sizes, repeats, rng, executor, progress).mean(axis=1).T
    law = prior.density if isinstance(prior, SeriesPrior) else "Gaussian"
    return CoverageStudy(
        f"{law} prior of regularity {regularity(prior):g}",
        sizes,
        level,
        repeats,
        dict(zip(experiment.names, covered[:-1], strict=True)),
        dict(zip(experiment.names, widths[:-1], strict=True)),
        widths[-1],
        _notes(prior, truth, c0),
    )
