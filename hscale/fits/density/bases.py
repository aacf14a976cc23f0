"""The candidate base densities and warps for one axis of a density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.overview import quantiles
from hscale.fits.density.blurred_pilot import BlurredPilot
from hscale.fits.density.pilot import Fitted, Pilot
from hscale.geometry.breaks import Wall
from hscale.geometry.warps import Warp
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.measures import Atoms
from hscale.quadrature.panel_rule import PanelRule
from hscale.quadrature.supports import Support
from hscale.scales.cosine import CosineBasis
from hscale.terms.axes import Axis
from hscale.terms.base_density import BaseDensity, Outliers
from hscale.terms.families import Exponential, Johnson, NormalMixture, Pareto, Power


@dataclass(frozen=True, eq=False)
class AxisModel:
    """One way to model an axis. The data fill the `share` of the basis' unit interval."""

    support: Support
    warp: Warp
    share: float
    base: BaseDensity | None = None
    log_odds: float = 0.0
    promise: float = 0.0  # the log evidence of the family alone
    shortfall: float = 0.0  # of that, from the most promising choice's
    series: bool = True
    rough: bool = False  # whether the series' prior expects fine detail

    @property
    def name(self) -> str:
        """For a summary."""
        if self.base is None:
            return "the uniform"
        counts = {"edge": len(self.base.edges), "step": len(self.base.steps)}
        extras = " and ".join(f"{k} {word}" + "s" * (k > 1) for word, k in counts.items() if k)
        return self.base.family.name + f" with {extras}" * bool(extras)

    @property
    def components(self) -> int:
        """Of the base, if it is a mixture."""
        family = self.base and self.base.family
        return family.components.shape[1] if isinstance(family, NormalMixture) else 1

    @cached_property
    def rule(self) -> PanelRule:
        """How to integrate."""
        return PanelRule.of(Axis(CosineBasis(1), self.warp, self.base), self.support)

    @property
    def most_functions(self) -> float:
        """The size of a basis whose finest detail is the recording's."""
        resolution = self.support.grid.resolution
        steepest = self.warp.slope(np.append(self.warp.centres, 0)).max()
        return max(1 / (resolution * steepest), 3) if resolution else math.inf


def _choice(
    support: Support,
    walls: tuple[Wall, ...],
    beyond_bound: float,
    beneath: BlurredPilot | None,
    fitted: Fitted,
    bends: Array,
    log_odds: float = 0,
) -> AxisModel:
    """The fitted family, with a warp whose centres and widths are the rows of `bends`."""
    fitted = beneath.sharpened(fitted) if beneath else fitted
    (first, last), inner = support.bulk, _within(support, walls)
    half_cell = support.grid.resolution / 2
    data = max(first - half_cell, inner.low), min(last + half_cell, inner.high)
    widths = np.maximum(bends[1], 4 * half_cell)
    warp, share = Warp(0, 1, bends[0], widths).covering(data, (inner.low, inner.high), beyond_bound)
    outliers = _outliers(support, fitted.log_mass)
    base = BaseDensity(fitted.family, outliers, walls, tapers=_tapers(support))
    log_odds += defaults.BASE_LOG_ODDS.get(type(fitted.family).__name__, 0)
    log_odds += sum(defaults.WALL_LOG_ODDS + _log_place(support, wall.softness) for wall in walls)
    promise = fitted.log_evidence + log_odds
    return AxisModel(support, warp, share, base, log_odds + fitted.family.log_prior, promise)


def _within(support: Support, walls: tuple[Wall, ...]) -> Support:
    """The axis as if the walls were its bounds."""
    bounds = {"low" if wall.side < 0 else "high": wall.place for wall in walls}
    return replace(support, **bounds) if walls else support  # type: ignore[arg-type]


def _log_place(support: Support, softness: float) -> float:
    """The log prior probability that a jump is about where it was found."""
    return math.log(min(max(4 * softness, support.grid.resolution) / np.ptp(support.bulk), 1))


def _outliers(support: Support, log_mass: float) -> tuple[Outliers, ...]:
    """A spread for the values beyond each end of the bulk, which has this mass."""
    (first, last), found = support.bulk, []
    for side, end, farthest in ((-1, first, support.values[0]), (1, last, support.values[-1])):
        if side * farthest > side * end:
            # It starts within the bulk, so that it has no mode of its own where there are no data.
            width = side * (last - first) / 4
            (start,) = quantiles(support.values, support.masses, [0.5 + 0.3 * side])
            shape = Outliers(start - width / 2, width, farthest + 2 * width)
            edges = end + side * np.geomspace(abs(width) / 8, 8 * abs(farthest - end), 60)
            nodes, weights = gauss_panels(np.clip(edges, support.low, support.high), 2)
            own = math.log(np.abs(weights) @ np.exp(shape.log_density(nodes)))
            share = support.masses[side * support.values > side * end].sum()
            found.append(replace(shape, log_weight=log_mass + math.log(share) - own))
    return tuple(found)


def _tapers(support: Support) -> tuple[Wall, ...]:
    """n values say nothing of the mass 1/n beyond their extremes, so it is kept near them."""
    ends, (distance, softness) = support.values[[0, -1]], defaults.TAPER
    reaches = np.maximum(np.abs(ends - support.median), np.ptp(ends) / 2) * (1 + 4 / support.n)
    rows = zip((-1, 1), ends, reaches, (support.low, support.high), strict=True)
    return tuple(
        Wall(side, end + side * distance * reach, softness * reach)
        for side, end, reach, bound in rows
        if abs(bound - end) > distance * reach
    )


def choices(
    support: Support,
    data: Atoms,
    beyond_bound: float,
    alone: bool,
    beneath: BlurredPilot | None = None,
) -> list[AxisModel]:
    """The candidates for an axis, most promising first. One of several axes gets a single one.

    If the data have errors, each family that suits them is then fitted to the law `beneath`.
    """
    if support.periodic:
        return [AxisModel(support, Warp(), 1.0)]
    found, n = list[AxisModel](), data.masses.sum()
    for walls in dict.fromkeys([support.walls, ()]):
        pilot = Pilot(_within(support, walls), data)
        choice = partial(_choice, support, walls, beyond_bound, beneath)
        # A mixture may be using a wall in place of a narrow component.
        best = max(found, key=lambda c: c.promise, default=None)
        rival = best.promise if best and best.components == 1 else -math.inf
        found += _families(pilot, _within(support, walls), choice, alone, rival)
    if beneath:  # errors hide fine detail, so its evidence is only its prior
        found = [c for c in found if not c.rough]
    if not alone:
        # A warp distorts the other axes' view of this one, so it has to gain a good deal.
        return [max(found, key=lambda c: c.promise - (5 + 0.04 * n) * bool(len(c.warp.centres)))]
    # A base this far off, as between distant clusters, would leave the series too much to do.
    found = _ranked(found, max(n, 30))
    if support.steps:
        cost = sum(defaults.STEP_LOG_ODDS + _log_place(support, s.softness) for s in support.steps)
        simple = min((c for c in found if c.series), key=_parameters)
        assert simple.base is not None
        base = replace(simple.base, steps=support.steps)
        found.insert(0, replace(simple, base=base, log_odds=simple.log_odds + cost, rough=False))
    return found


def _parameters(choice: AxisModel) -> tuple[bool, bool, float]:
    """A key for steps' base: a level one between two ends, or else the best single family."""
    level = choice.base is not None and isinstance(choice.base.family, Exponential)
    boxed = choice.base is not None and len(choice.base.edges) + len(choice.support.poles) > 1
    return not (level and boxed), choice.components > 1, -choice.promise


def _families(
    pilot: Pilot, support: Support, choice: Callable[..., AxisModel], alone: bool, rival: float
) -> list[AxisModel]:
    """Those that fit the pilot's data, unless a `rival` promises far more."""
    straight, mean = np.empty((2, 0)), float(pilot.masses @ pilot.nodes / pilot.n)
    normal = pilot.fit(NormalMixture(np.array([0, mean, 0.0])))
    found = [choice(normal, straight)]
    spread = max(support.spread, support.grid.resolution, 1e-3 / pilot.n**0.5)
    johnson = pilot.fit(
        Johnson(np.array([0, -0.3, -np.clip(4 * mean / spread, -1, 1), 0.3]), spread)
    )
    if johnson.log_evidence > normal.log_evidence:
        found.append(choice(johnson, np.array(johnson.family.bend)[:, None]))
    if support.poles:
        found += _at_bounds(support, pilot, mean, choice, alone)
    simple = max(found, key=lambda c: c.promise)
    assert simple.base is not None
    if not alone:
        return found
    if simple.promise < rival - defaults.SHORTFALL:
        return []
    misfit = np.inf if simple is found[0] else np.abs(pilot.excess(simple.base.family)[0]).max()
    if misfit < defaults.ADEQUATE_Z:
        # There is nothing left for components to find, and little for a poorer family's series.
        return _ranked(found, 15)
    mixture = pilot.mixture(normal, simple.promise)
    _, means, log_sds = mixture.family.components
    if len(means) > 1:
        bends = np.array([means, defaults.BEND * np.exp(log_sds)])
        found.append(choice(mixture, bends, defaults.COMPONENT_LOG_ODDS * (len(means) - 1)))
        slopes = found[-1].warp.slope(np.append(means, np.linspace(*support.bulk, 32)))
        if slopes.max() > 2 * slopes.min():
            found.append(choice(normal, bends, defaults.WARP_LOG_ODDS))
    log_odds = simple.log_odds + defaults.DETAIL_LOG_ODDS
    found.append(replace(simple, series=True, rough=True, log_odds=log_odds))
    # If a series has to do most of the work anyway, the normal serves as well as Johnson's family.
    gaps = max(c.promise for c in found) - np.array([c.promise for c in found])
    if johnson.log_evidence > normal.log_evidence and gaps[1] > max(25, gaps[0] / 2):
        del found[1]
    return found


def _ranked(found: list[AxisModel], most_shortfall: float) -> list[AxisModel]:
    found = sorted(found, key=lambda c: -c.promise)
    found = [replace(c, shortfall=found[0].promise - c.promise) for c in found]
    return [c for c in found if c.shortfall < most_shortfall]


def _at_bounds(
    support: Support, pilot: Pilot, mean: float, choice: Callable[..., AxisModel], alone: bool
) -> list[AxisModel]:
    """The families that only make sense next to a bound."""
    (bound, pole), *others = support.poles.items()
    both, straight = bool(others), np.empty((2, 0))
    slope = 0.0 if both else -1 / (mean - pole)
    exponential = pilot.fit(Exponential(np.array([slope])))
    found = [choice(exponential, straight)]
    if not both and not exponential.family.parameters[0] * slope > 0:
        found = []
    if not both and abs(bound) > 1e-9:
        pareto = pilot.fit(Pareto(np.array([-0.2, -1.2]), bound))
        if pareto.log_evidence > exponential.log_evidence - 2:
            reach = abs(bound) * math.exp(-pareto.family.parameters.sum())
            found.append(choice(pareto, np.array([[bound], [reach]])))
    if alone:
        found += [
            replace(c, series=False, log_odds=c.log_odds + defaults.ALONE_LOG_ODDS)
            for c in found[:1]
        ]
        start = np.array([0.0, 0.0]) if both else np.array([(mean - pole) ** 2 - 1, pole - mean])
        power = pilot.fit(Power(np.clip(start, -30, 30), np.array(list(support.poles.values()))))
        decays = both or power.family.parameters[1] * slope > 0
        if decays and power.log_evidence > exponential.log_evidence + 3:
            bends = straight if both else np.array([[bound], [abs(mean - bound)]])
            found.append(choice(power, bends))
    return found
