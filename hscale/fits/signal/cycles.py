"""Adding cycles to a signal's model: those that the user names, or those that the data show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.signal.residuals import Residuals, candidate_of, learned, resumed
from hscale.inference.periods import Periodogram
from hscale.inference.search import Estimate, Tick
from hscale.terms.cycles import Cycle, Waves

_MOST_REPEATS = 2**16  # that are looked for unasked


def _periodograms(residuals: Residuals) -> list[Periodogram]:
    """Of the data without their cycles so far, and of the residuals, which show fainter ones."""
    candidate, surface = candidate_of(residuals.estimate), residuals.surface
    data, theta = candidate.rows.data, residuals.theta
    y = np.clip(data.frame.standardise(residuals.points)[:, 0], 0, 1)
    gaps, distinct = np.diff(np.unique(y)), candidate.rows.distinct[0]
    spacing = np.median(gaps) if data.sample.complete else max(gaps.min(), 1 / distinct)
    top = min(0.5 / spacing, 4 * distinct, _MOST_REPEATS)
    if candidate.cycles:
        c = surface.c.copy()
        for term in (term for cycle in candidate.cycles for term in cycle.terms):
            c[surface.predictor.slots(term)] = 0
        theta = replace(surface, c=c).theta(residuals.points)
    both = theta + residuals.values, residuals.values
    return [Periodogram(y, values, residuals.weights, top) for values in both]


def _cycle(residuals: Residuals, periodogram: Periodogram, repeats: float, known: bool) -> Cycle:
    """A first guess at the next cycle of a model."""
    frame, count = residuals.surface.frame, len(candidate_of(residuals.estimate).cycles)
    low, high = frame.low.item(), frame.high.item()
    waves = Waves((high - low) / repeats, periodogram.harmonics(repeats), 1, low, high)
    name, shape = f"cycle {count + 1}" if count else "cycle", None
    if not known:
        design = waves(residuals.points)
        weighted = design.T * periodogram.weights
        shape = np.linalg.lstsq(weighted @ design, weighted @ periodogram.detrended, 1e-6)[0]
    return Cycle(replace(waves, envelopes=_envelopes(waves, 4)), name, 0, shape)


def _envelopes(waves: Waves, wanted: int) -> int:
    """No more than keep the sidebands of neighbouring harmonics apart, or than are affordable."""
    most = min(0.8 * waves.repeats, defaults.MOST_CYCLE_FUNCTIONS / 2 / waves.harmonics)
    return max(int(min(wanted, most)), 1)


def _is_shaped(cycle: Cycle) -> bool:
    return cycle.shape is None or bool(cycle.shape.any())


def _revised(estimate: Estimate, cycle: Cycle, y: Array) -> Cycle:
    """With the period and the shape that a fit points to, and more functions if they ran out."""
    laplace, waves = estimate.laplace, cycle.waves
    slots = laplace.model.predictor.slots(cycle).reshape(waves.envelopes, 2, waves.harmonics)
    freedom, c = laplace.freedom[slots].mean(axis=1), laplace.mode.c
    # Samples that fall at many phases resolve more harmonics than their spacing suggests.
    phases = np.sort(y * waves.repeats % 1)
    resolved = 0.5 / np.diff(phases, append=phases[0] + 1).max() + 0.02
    most = int(np.clip(resolved, waves.harmonics, defaults.MOST_HARMONICS))
    wider = replace(
        waves, harmonics=min(waves.harmonics * (2 if freedom[0, -2:].max() > 0.6 else 1), most)
    )
    wanted = waves.envelopes * (3 if freedom[-1, 0] > 0.4 else 1)
    wider = replace(wider, envelopes=_envelopes(wider, wanted))
    if cycle.detuning is None:
        return cycle if wider == waves else Cycle(wider, cycle.name)
    (slot,) = laplace.model.predictor.slots(cycle.detuning)
    shift, variance = c[slot], laplace.mode.sd[slot] ** 2 * (1 - laplace.freedom[slot])
    shape: Array = np.pad(c[slots[0]], [(0, 0), (0, wider.harmonics - waves.harmonics)]).ravel()
    # A linear term stands for a change of period only while the phases move little.
    if (
        _is_shaped(cycle)
        and wider == waves
        and shift**2 < max(variance / 4, (0.005 / waves.harmonics) ** 2)
    ):
        return cycle
    period = float(cycle.periods(np.clip(shift, -0.5, 0.5)))
    return Cycle(replace(wider, period=period), cycle.name, 0, shape)


def _joined(cycles: tuple[Cycle, ...], new: Cycle) -> tuple[Cycle, ...]:
    """With one more. If that was found, it takes the place of one that is its low harmonic.

    A higher one, as a day is of a week, is better told as a cycle of its own.
    """
    for i, old in enumerate(cycles if new.shape is not None else ()):
        ratio = round(old.waves.repeats / new.waves.repeats)
        if 1 < ratio <= 3 and abs(old.waves.repeats / ratio - new.waves.repeats) < 0.25:
            harmonics = max(min(ratio * old.waves.harmonics, 12), new.waves.harmonics)
            waves = replace(new.waves, period=ratio * old.waves.period, harmonics=harmonics)
            # The shape is not known yet, and the first revision supplies it.
            return (
                *cycles[:i],
                Cycle(waves, old.name, 0, np.zeros(2 * harmonics)),
                *cycles[i + 1 :],
            )
    return (*cycles, new)


def _added(best: Estimate, cycle: Cycle, y: Array, log_odds: float, tick: Tick) -> Estimate:
    """The model with one more cycle, revised until it settles or is plainly no better."""
    candidate = candidate_of(best)
    guess = {key: v for key, v in best.laplace.named.items() if key.startswith("cycle")}
    cycles = _joined(candidate.cycles, cycle)
    total = candidate.log_odds + log_odds * (len(cycles) - len(candidate.cycles))
    start = candidate.afresh(cycles=cycles, guess=guess, log_odds=total)
    tried = []
    for _ in range(4):
        tried.append(estimate := learned(start, tick))
        cycles = candidate_of(estimate).cycles
        revised = tuple(_revised(estimate, some, y) for some in cycles)
        if revised == cycles or (log_odds and estimate.log_evidence < best.log_evidence - 10):
            break
        start = resumed(estimate, cycles=revised)
    # A later one has the better period, so it is kept unless it has lost evidence.
    tried = [some for some in tried if all(map(_is_shaped, candidate_of(some).cycles))] or tried
    enough = max(some.log_evidence for some in tried) - 1
    return next(some for some in reversed(tried) if some.log_evidence > enough)


def with_named_cycles(best: Estimate, periods: Sequence[float], tick: Tick) -> Estimate:
    """The model with cycles of exactly these periods."""
    for period in periods:
        periodogram = _periodograms(residuals := Residuals.of(best))[0]
        frame = residuals.surface.frame
        cycle = _cycle(residuals, periodogram, (frame.high - frame.low).item() / period, True)
        cycle = Cycle(replace(cycle.waves, period=period), cycle.name)
        best = _added(best, cycle, periodogram.y, 0, tick)
    return best


def with_found_cycles(residuals: Residuals, tick: Tick) -> Estimate:
    """The model with each cycle that stands out in a periodogram and raises the evidence."""
    best = residuals.estimate
    for _ in range(defaults.MOST_CYCLES):
        for periodogram in _periodograms(residuals):
            if (repeats := periodogram.strongest()) is None:
                continue
            log_odds = periodogram.log_odds(repeats)
            cycle = _cycle(residuals, periodogram, repeats, False)
            other = _added(best, cycle, periodogram.y, log_odds, tick)
            if other.log_evidence > best.log_evidence:
                break
        else:
            break
        best, residuals = other, Residuals.of(other)
    return best
