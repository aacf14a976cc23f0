"""How often credible sets hold the truth."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import GaussianPrior, SeriesPrior
from hscale.scales.levels import white_noise_weights
from hscale.theory.balls import credible_ball
from hscale.theory.checkpoints import Place, Record
from hscale.theory.convolution import convolution_band, is_periodic
from hscale.theory.coupling import conjugate
from hscale.theory.distances import posterior_tail
from hscale.theory.gaussian import laplace
from hscale.theory.losses import by_name
from hscale.theory.models import Model, is_direct
from hscale.theory.norm_sets import l2_ball, sup_band
from hscale.theory.posterior import Posterior
from hscale.theory.repeats import Case, Priors, health, list_cases, repeat, warn_of
from hscale.theory.set_study import CoverageStudy
from hscale.theory.solve import draw_posterior
from hscale.theory.sources import Options
from hscale.theory.summaries import Functional, credible_interval, functional_values
from hscale.theory.truths import Truth, smoothness
from hscale.theory.white_noise import distance_beyond, white_noise_distance

CredibleSet = str | Callable[[Posterior], Any]
_KINDS = ("L2", "sup", "ball", "Hölder", "Sobolev", "f∗f")


def _energy(c: Array) -> float:
    return float(np.vdot(c, c))


@dataclass(frozen=True, eq=False)
class _Experiment:
    """For one data set, whether each set holds the truth and how wide it is."""

    case: Case
    level: float
    delta: float
    sets: dict[str, CredibleSet]
    functionals: dict[str, Functional]
    draws: int
    tail: bool

    def describe(self) -> dict[str, str]:
        sets = {k: v if isinstance(v, str) else "function" for k, v in self.sets.items()}
        given = {name: getattr(self, name) for name in ("level", "delta", "draws", "tail")}
        given |= {"sets": sets, "functionals": list(self.functionals)}
        return {name: str(value) for name, value in given.items()}

    def __call__(self, rng: np.random.Generator) -> Record:
        case, model = self.case, self.case.model
        statistic = model.simulate_statistic(case.truth, case.n, rng)
        chains = 1 if is_direct(model) or self.draws < 100 else 4
        posterior = draw_posterior(
            model, case.prior, statistic, Options(-(-self.draws // chains), chains, rng)
        )
        found = {name: self._judge(name, kind, posterior) for name, kind in self.sets.items()}
        for name, functional in self.functionals.items():
            low, high = credible_interval(posterior, functional, self.level)
            value = functional_values(functional, model.scale, case.c0[None])[0]
            found[name] = low <= value <= high, high - low
        record = health(posterior) | {"distance": np.nan}
        for name, (covered, width) in found.items():
            record |= {f"covered {name}": covered, f"width {name}": width}
        if is_direct(model) and not case.prior.laws:
            closed = isinstance(case.prior, GaussianPrior) and conjugate(model, case.prior)
            exact = laplace(model, case.prior, statistic) if closed else posterior  # type: ignore[arg-type]
            far = (
                distance_beyond(model, case.prior, case.truth, case.n, self.delta)
                if self.tail
                else 0
            )
            record["distance"] = math.hypot(white_noise_distance(exact, self.delta), far)
        return record

    def _judge(self, name: str, kind: CredibleSet, posterior: Posterior) -> tuple[bool, float]:
        case, level = self.case, self.level
        if kind == "L2":
            # Beyond the scale, the sums over many coefficients are near their means.
            ball = l2_ball(posterior, level)
            spread, *error = (
                posterior_tail(posterior, case.truth, case.precision, 0) if self.tail else (0,)
            )
            radius = math.sqrt(ball.radius**2 + spread)
            return ball.distance(case.c0) ** 2 + sum(error) <= radius**2, 2 * radius
        found: Any
        if callable(kind):
            found = kind(posterior)
            if not hasattr(found, "contains"):
                raise TypeError(
                    f"sets[{name!r}] must return an object with contains(c), not a "
                    f"{type(found).__name__}"
                )
        elif kind == "sup":
            found = sup_band(posterior, level)
            return found.contains(case.truth if self.tail else case.c0), found.diameter
        elif kind == "f∗f":
            found = convolution_band(posterior, level)
        else:
            found = credible_ball(posterior, level, self.delta)
            if kind == "ball":
                return found.contains(case.c0), 2 * found.radius
            found = found.intersect_holder() if kind == "Hölder" else found.intersect_sobolev()
        return bool(found.contains(case.c0.copy())), getattr(
            found, "diameter", 2 * getattr(found, "radius", np.nan)
        )


def _usual_sets(cases: list[Case]) -> list[str]:
    """Those of the Bernstein–von Mises theorems where they apply, and otherwise the usual two."""
    model, priors = cases[0].model, [case.prior for case in cases]
    if not is_direct(model) or any(prior.laws or prior.regularity is None for prior in priors):
        return ["L2", "sup"]
    bounded = all(isinstance(prior, SeriesPrior) and prior.bound < math.inf for prior in priors)
    return ["ball", *["Hölder"] * bounded, "Sobolev", *["f∗f"] * is_periodic(model.scale)]


def _notes(case: Case, sets: Mapping[str, CredibleSet]) -> list[str]:
    notes, prior, beta = [], case.prior, smoothness(case.truth)
    if beta < (prior.regularity or 0):
        notes.append("the truth is rougher than the prior, so the sets need not cover")
    if isinstance(prior, SeriesPrior) and not prior.laws:
        free = prior.weights > 0
        g = case.c0[free] / prior.weights[free]
        if (
            g.min(initial=np.inf) <= prior.density.low
            or g.max(initial=-np.inf) >= prior.density.high
        ):
            notes.append(
                f"the truth, of Hölder norm {prior.amplitude * np.abs(g).max():.3g}, is not "
                "inside the prior's support, so the sets need not cover"
            )
    if "f∗f" in sets and min(beta, prior.regularity or math.inf) <= prior.scale.d / 2:
        notes.append("the band for f∗f needs a prior and a truth of smoothness above d/2")
    return notes


def coverage_study(
    model: Model,
    prior: Priors,
    truth: Truth | ArrayLike,
    sizes: ArrayLike,
    repeats: int = 1000,
    rng: Seed = None,
    *,
    sets: Mapping[str, CredibleSet] | Sequence[str] | None = None,
    level: float = 0.95,
    delta: float = 1.0,
    functionals: Mapping[str, Functional] | None = None,
    draws: int = 400,
    tail: bool = True,
    executor: Executor | None = None,
    checkpoint: Place = None,
    progress: bool | None = None,
) -> CoverageStudy:
    """Simulate the frequentist coverage of credible sets, and their diameters.

    In white noise, under a prior of fixed regularity, it takes the sets of the Bernstein–von Mises
    theorems: the "ball"; its "Sobolev" intersection; its "Hölder" intersection if the prior's law
    is bounded; and the band for "f∗f" if the scale is periodic. Otherwise it takes the "L2" ball
    and the "sup" band. There is also an interval for each functional.

    Parameters
    ----------
    model, prior, truth, sizes
        As in `contraction_study`.
    repeats : int
        Data sets at each size.
    rng : int or numpy.random.Generator, optional
    sets : list or dict, optional
        Further sets: any of the names above, or by name any function from a posterior to an object
        with `contains(c)`, and with a `diameter` or a `radius` if you want its width.
    level, delta : float
        As in `credible_ball`.
    functionals : dict, optional
        By name, each as `credible_interval` takes it. By default "∫f²". On a pool of processes they
        have to pickle, which a lambda does not.
    draws : int
        Posterior draws for each data set.
    tail : bool
        Count what lies beyond the scale in the L² ball and the distance from white noise, and hold
        the band to all of a truth that is a function. The other sets lie on the scale.
    executor, checkpoint, progress
        As in `contraction_study`.

    Examples
    --------
    >>> scale = hs.FourierScale(33)
    >>> model, prior = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, alpha=1)
    >>> study = hs.coverage_study(model, prior, hs.Truth(scale, 1), [1e6], repeats=50, rng=0)
    >>> list(study.coverage)
    ['ball', 'Sobolev', 'f∗f', '∫f²']
    """
    cases, level = list_cases(model, prior, truth, sizes), checks.probability("level", level)
    white_noise_weights(model.scale, delta)
    chosen = {name: name for name in _usual_sets(cases)} | by_name("sets", sets, _KINDS)
    functionals = {"∫f²": _energy} if functionals is None else functionals
    checks.instance("functionals", functionals, Mapping)
    if taken := {*_KINDS, *chosen}.intersection(functionals):
        raise ValueError(f"functionals must not take the name of a set, as {taken.pop()!r} does")
    named, draws = {str(k): f for k, f in functionals.items()}, checks.integer("draws", draws)
    experiments = [_Experiment(case, level, delta, chosen, named, draws, tail) for case in cases]
    runs = repeat(experiments, repeats, rng, executor, checkpoint, progress)

    first = cases[0].prior
    order = (
        ""
        if first.regularity is None or callable(prior)
        else f" of regularity {first.regularity:g}"
    )
    notes = list(dict.fromkeys(note for case in cases for note in _notes(case, chosen)))
    settings = {e.case.n: e.case.describe() | e.describe() for e in experiments}
    title = f"{first.density or 'Gaussian'} prior{order}"
    warn_of(runs.faults())
    return CoverageStudy(title, level, [*chosen, *named], notes, runs, settings)
