"""The candidate base densities and warps for one axis of a density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.density.pilot import Fitted, Pilot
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
        return "the uniform" if self.base is None else self.base.family.name

    @property
    def exhausted(self) -> bool:
        """Whether the base is a mixture with all the components allowed."""
        family = self.base and self.base.family
        return (
            isinstance(family, NormalMixture)
            and family.components.shape[1] == defaults.MOST_COMPONENTS
        )

    @cached_property
    def rule(self) -> PanelRule:
        """How to integrate."""
        return PanelRule.of(Axis(CosineBasis(1), self.warp, self.base), self.support)

    @property
    def most_functions(self) -> float:
        """The size of a basis whose finest detail is the recording's."""
        resolution = self.support.recording.resolution
        steepest = self.warp.slope(np.append(self.warp.centres, 0)).max()
        return max(1 / (resolution * steepest), 3) if resolution else math.inf


def _choice(
    support: Support, fitted: Fitted, bends: Array, beyond_bound: float, log_odds: float
) -> AxisModel:
    """The fitted family, with a warp whose centres and widths are the rows of `bends`."""
    first, last = support.bulk
    half_cell = support.recording.resolution / 2
    data = max(first - half_cell, support.low), min(last + half_cell, support.high)
    widths = np.maximum(bends[1], 4 * half_cell)
    warp, share = Warp(0, 1, bends[0], widths).covering(
        data, (support.low, support.high), beyond_bound
    )
    outliers = []
    for side, end, farthest in ((-1, first, support.values[0]), (1, last, support.values[-1])):
        if farthest != end:
            width = side * (last - first) / 4
            shape = Outliers(end + 2 * width, width, farthest + 2 * width)
            edges = end + side * np.geomspace(abs(width) / 8, 8 * abs(farthest - end), 60)
            nodes, weights = gauss_panels(np.clip(edges, support.low, support.high), 2)
            log_mass = math.log(np.abs(weights) @ np.exp(shape.log_density(nodes)))
            share_beyond = support.masses[side * support.values > side * end].sum()
            log_weight = fitted.log_mass + math.log(share_beyond) - log_mass
            outliers.append(replace(shape, log_weight=log_weight))
    base = BaseDensity(fitted.family, tuple(outliers))
    promise = fitted.log_evidence + log_odds
    return AxisModel(support, warp, share, base, log_odds + fitted.family.log_prior, promise)


def choices(support: Support, data: Atoms, beyond_bound: float, alone: bool) -> list[AxisModel]:
    """The candidates for an axis, most promising first. One of several axes gets a single one."""
    if support.periodic:
        return [AxisModel(support, Warp(), 1.0)]
    pilot, straight = Pilot(support, data), np.empty((2, 0))
    mean = float(pilot.masses @ pilot.nodes / pilot.n)

    def choice(fitted: Fitted, bends: Array, log_odds: float = 0) -> AxisModel:
        log_odds += defaults.BASE_LOG_ODDS.get(type(fitted.family).__name__, 0)
        return _choice(support, fitted, bends, beyond_bound, log_odds)

    normal = pilot.fit(NormalMixture(np.array([0, mean, 0.0])))
    found = [choice(normal, straight)]
    spread = max(support.spread, support.recording.resolution, 1e-3 / pilot.n**0.5)
    johnson = pilot.fit(
        Johnson(np.array([0, -0.3, -np.clip(4 * mean / spread, -1, 1), 0.3]), spread)
    )
    if johnson.log_evidence > normal.log_evidence:
        found.append(choice(johnson, np.array(johnson.family.bend)[:, None]))
    if support.poles:
        found += _at_bounds(support, pilot, mean, choice, alone)
    if not alone:
        # A warp distorts the other axes' view of this one, so it has to gain a good deal.
        cost = 5 + 0.04 * pilot.n
        return [max(found, key=lambda c: c.promise - cost * bool(len(c.warp.centres)))]

    simple = max(found, key=lambda c: c.promise)
    assert simple.base is not None
    if (
        simple is not found[0]
        and np.abs(pilot.excess(simple.base.family)[0]).max() < defaults.ADEQUATE_Z
    ):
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
    found.append(
        replace(
            simple, series=True, rough=True, log_odds=simple.log_odds + defaults.DETAIL_LOG_ODDS
        )
    )
    # If a series has to do most of the work anyway, the normal serves as well as Johnson's family.
    gaps = max(c.promise for c in found) - np.array([c.promise for c in found])
    if johnson.log_evidence > normal.log_evidence and gaps[1] > max(25, gaps[0] / 2):
        del found[1]
    # A base this far off, as between distant clusters, would leave the series too much to do.
    return _ranked(found, max(pilot.n, 30))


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
