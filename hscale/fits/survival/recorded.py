"""From a smooth hazard to the law of the times as recorded, checked against their steps.

Where times are tied or the smooth law misses, the chance of failing in each leaf of time has a Beta
law around the smooth one, as in Hjort's (1990) beta process. Its `weight` is that of the data.
"""

from collections.abc import Callable

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.overview import marginal
from hscale.fits.density.leaves import Partition, single_values
from hscale.fits.survival.data import SurvivalData
from hscale.fits.survival.steps import Steps, at_risk, entries, passed
from hscale.functions.recorded import RecordedLaw

Cumulative = Callable[[Array], Array]  # the smooth H at users' points, as (points, draws)
_CHECKED = 200  # steps at most


def atom_counts(data: SurvivalData) -> tuple[Array, Array]:
    """At each point mass, the events that it accounts for, and the others who were at risk."""
    rows, recording = data.rows, data.recording
    exact = rows.masses * (rows.low == rows.high)
    events = np.array([exact @ (rows.low == atom) for atom in recording.atoms])
    events *= 1 - recording.retained
    return events, np.maximum(at_risk(rows, recording.atoms) - events, 0)


def atom_hazards(data: SurvivalData, draws: int, rng: np.random.Generator) -> Array:
    """The chance of failing at each point mass, for one who has reached it, as (atoms, draws)."""
    events, rest = (counts[:, None] for counts in atom_counts(data))
    return rng.beta(events + 1e-3, rest + 0.5, (len(events), draws)).clip(0, 1 - 1e-9)


def recorded_law(
    data: SurvivalData,
    steps: Steps,
    cumulative: Callable[[int], Cumulative],
    cuts: Array,
    atoms: Array,
    rng: np.random.Generator,
) -> RecordedLaw | None:
    """None if the smooth law describes the rows. `cumulative` gives H for so many draws."""
    rows, trial, draws = data.rows, cumulative(defaults.STEP_DRAWS), atoms.shape[1]
    # After a step of everyone at risk, the steps say nothing of later entrants.
    checked = np.flatnonzero((steps.risk >= defaults.LEAST_AT_RISK) & (steps.survival > 0))
    checked = checked[:: 1 + len(checked) // _CHECKED]
    # A step of Turnbull's also says how many are left where its stretch begins.
    wide = checked[(steps.starts < steps.times)[checked] & (steps.starts[checked] > data.frame.low)]
    times, start = np.r_[steps.times[checked], steps.starts[wide]], rows.entry.min(keepdims=True)
    heights = np.append(1, steps.survival)[np.r_[checked + 1, wide]]
    entered = np.exp(-np.median(trial(start))) if start > data.frame.low else 1
    expected, slack = entered * heights, 1e-4

    def agrees(survival: Array) -> bool:
        lower, upper = np.quantile(survival, defaults.STEP_LEVELS, axis=1)
        return bool(((lower - slack <= expected) & (expected <= upper + slack)).all())

    if data.recording.plain:
        ends = np.r_[rows.low, rows.high[rows.low < rows.high]]
        if not (steps.starts < steps.times).any():
            slack = defaults.STEP_SLACK / np.sqrt(rows.masses.sum())
        elif len(np.unique(ends)) > len(rows.low) / 2:
            return None  # with ends that seldom repeat, Turnbull's steps are mostly noise
        if not len(times) or agrees(np.exp(-trial(times))):
            return None
    exact = rows[rows.low == rows.high]
    singles = exact.low
    if len(singles):
        singles = single_values(data.recording, *marginal(exact.low, exact.counts), 300)
        singles = np.union1d(singles, np.intersect1d(times, exact.low))
    cuts = np.unique(np.r_[cuts, times])
    process = _BetaProcess(data, steps, Partition.of(data.recording, data.frame, 0, cuts, singles))
    some = process.hazards(trial)
    trial_atoms = atoms[:, np.arange(some.shape[1]) % draws]
    for weight in defaults.STEP_WEIGHTS:
        masses = process.draw(some, trial_atoms, weight, rng)
        if not len(times) or agrees(1 - masses.cumsum(axis=0)[process.part.leaf(times)]):
            break
    masses = process.draw(process.hazards(cumulative(draws)), atoms, weight, rng)
    bins = np.zeros(len(masses), int)
    return RecordedLaw((process.part.leaves(),), (bins,), (masses,), np.ones((1, draws)))


class _BetaProcess:
    """The events in each leaf, and the number at risk there."""

    def __init__(self, data: SurvivalData, steps: Steps, part: Partition) -> None:
        self.data, self.part, edges = data, part, part.edges
        # A step's events are spread evenly over its stretch.
        wide, starts = steps.starts < steps.times, np.maximum(steps.starts, edges[0])
        self.events = np.zeros(len(edges) - 1)
        np.add.at(self.events, part.leaf(steps.times), steps.events * ~wide)
        knots = np.column_stack([starts, steps.times])[wide].ravel()
        totals = np.repeat(np.append(0, steps.events[wide].cumsum()), 2)[1:-1]
        self.events += np.diff(np.interp(edges, knots, totals)) if wide.any() else 0
        rows, single = data.rows, ~np.isnan(part.singles)
        middles = np.where(single, part.singles, edges[:-1] + np.diff(edges) / 2)
        # All who have entered are at risk, unless they have been censored or have failed.
        risk = passed(middles, entries(rows), rows.masses) - self.events.cumsum() + self.events
        risk -= passed(middles, rows.low, rows.masses * np.isinf(rows.high))
        self.atoms = part.leaf(data.recording.atoms)
        lost = self.events * (1 - data.recording.smooth_share(part.singles))
        self.events -= lost
        self.risk = np.maximum(risk - lost, self.events)

    def hazards(self, cumulative: Cumulative) -> Array:
        """The smooth law's chance of failing in each leaf, after any rounding."""
        masses = self.part.masses(lambda x: -np.expm1(-cumulative(x)))
        return masses / np.maximum(masses[::-1].cumsum(axis=0)[::-1], 1e-300)

    def draw(self, hazards: Array, atoms: Array, weight: float, rng: np.random.Generator) -> Array:
        """Each leaf's probability, as (leaves, draws)."""
        hazards, seen = hazards.copy(), self.risk > 0.01
        events, risk = self.events[seen, None], self.risk[seen, None]
        prior = np.maximum(risk, 3) * (1 / weight - 1)
        failing = prior * hazards[seen] + events
        hazards[seen] = rng.beta(failing + 1e-12, np.maximum(prior + risk - failing, 1e-12))
        hazards[self.atoms] += (1 - hazards[self.atoms]) * atoms
        hazards[-1] = 1
        reached = np.cumprod(1 - hazards[:-1], axis=0)
        hazards[1:] *= reached
        return hazards
