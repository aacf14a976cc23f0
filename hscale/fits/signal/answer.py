"""From a signal's draws to what users see: the function, its parts and its noise."""

import math
from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale._core.atoms import Kind
from hscale.checks import Array
from hscale.fits.outcome import Outcome
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.design import room
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.noise import Noise
from hscale.fits.signal.residuals import candidate_of
from hscale.functions.fields import Field
from hscale.functions.noise import NoiseModel
from hscale.functions.signals import Components
from hscale.geometry.frames import Frame
from hscale.inference import evidence
from hscale.inference.report import Report
from hscale.likelihoods.tails import NoiseLaw
from hscale.terms.atoms import Atoms


def _widened(outcome: Outcome) -> Frame:
    """The frame, with margins that all the models can answer over."""
    frame = candidate_of(outcome.estimates[0]).rows.data.frame
    rooms = [
        [room(axis.warp) for axis in e.candidate.model.predictor.axes] for e in outcome.estimates
    ]
    below, above = np.minimum(np.min(rooms, axis=0), defaults.SIGNAL_MARGIN).T
    width = frame.high - frame.low
    return replace(frame, low=frame.low - below * width, high=frame.high + above * width)


def _without_features(outcome: Outcome, field: Field) -> Field:
    """Their term comes last, and only stood for the draws' own features."""
    if (local := candidate_of(outcome.estimates[0]).local) is None:
        return field
    return replace(field, layers=field.layers[:-1], effects=field.effects[: -len(local.sds)])


def signal_field(outcome: Outcome) -> Field:
    """The draws in y's units, with the line that was taken out of the samples."""
    rows = candidate_of(outcome.estimates[0]).rows
    field = outcome.field(_widened(outcome), [rows.line[0]] * len(outcome.estimates), rows.unit)
    firsts = np.cumsum([0, *(curves.count for curves in rows.data.polynomials)])[:-1]
    field.effects[firsts] += rows.line[1:, None]
    return _without_features(outcome, field)


def components(outcome: Outcome, field: Field, atoms: Atoms) -> Components:
    """The features, whose owners are in the users' order, and the cycles."""
    candidate, draws = candidate_of(outcome.estimates[0]), len(field.order)
    starts = np.cumsum([0, *(layer.count for layer in field.layers)])
    slots = {layer: slice(*starts[i : i + 2]) for i, layer in enumerate(field.layers)}
    cyclic, periods = np.zeros(starts[-1], bool), np.empty((len(candidate.cycles), draws))
    for cycle, row in zip(candidate.cycles, periods, strict=True):
        own = [slots[term.functions] for term in cycle.terms]  # type: ignore[index]
        cyclic[np.r_[tuple(own)]] = True
        row[:] = cycle.periods(
            field.effects[own[1]][0, field.order] if own[1:] else 0 * field.order
        )
    atoms = replace(atoms, heights=candidate.rows.unit * atoms.heights)
    return Components(replace(atoms, owners=field.order[atoms.owners]), cyclic, periods)


def detail(outcome: Outcome, atoms: Atoms) -> Array | None:
    """In one dimension, points that resolve the function, if an even grid would not."""
    candidate = candidate_of(outcome.estimates[0])
    frame, parts = candidate.rows.data.frame, []
    if frame.d > 1:
        return None
    if candidate.warps:
        y = np.linspace(0, 1, 65)
        for _ in range(4):  # each round makes them more nearly even under the warp
            bent = candidate.warps[0].bend(y)
            y = np.interp(np.linspace(bent[0], bent[-1], len(y)), bent, y)
        parts.append(y)
    if len(shapes := atoms.shapes[atoms.owners == 0]):
        widths = np.where(shapes[:, 0] <= Kind.KINK, 1e-4, shapes[:, 2])
        parts += [np.linspace(0, 1, 17), *(shapes[:, 1] + k * widths for k in range(-3, 4))]
    return frame.restore(np.unique(np.concatenate(parts))[:, None])[:, 0] if parts else None


def noise_model(
    outcome: Outcome, data: SignalData, noise: Noise | None, rng: np.random.Generator
) -> tuple[Array, NoiseModel]:
    """Draws of the typical sd of all the noise, and its form. `data` are the original ones."""
    best, drawn, draws = outcome.estimates[0], outcome.report.hyperparameters, len(outcome.order)
    rows, frame, wander, spread = candidate_of(best).rows, _widened(outcome), None, None
    if outcome.noise is not None:
        others = replace(outcome, coefficients=outcome.noise)
        wander = _without_features(
            outcome, others.field(frame, [0.0] * len(outcome.noise), rows.unit)
        )
    law = noise.law if noise else NoiseLaw()
    if not isinstance(rows, GaussianRows):
        return np.zeros(draws), NoiseModel(law, None, wander, np.zeros(draws))
    typical = math.sqrt(data.mean_precision)
    if rows.known:
        white = np.full(draws, max(rows.known / typical, rows.least * rows.unit))
    elif noise is None or noise.is_plain:
        white = drawn["noise"].copy()
    else:
        size = math.sqrt(np.average(noise.sizes**2, weights=data.sample.counts))
        white = drawn["noise"] / np.median(drawn["noise"]) * (noise.scale * size * law.sd / typical)
        if noise.spread:
            mode, factor = noise.spread.laplace.mode, noise.spread.laplace.factor
            c = evidence.gaussian_draws(mode, factor, rng.standard_normal((draws, len(mode.u))))
            logs = Outcome([noise.spread], [c.T.copy()], np.arange(draws), outcome.report)
            spread = logs.field(frame, [-math.log(size)])
    total = np.hypot(white, fine := drawn.get("noise amplitude", np.zeros(draws)))
    return total, NoiseModel(law, spread, wander, (fine / total) ** 2)


def report(outcome: Outcome, data: SignalData, noise: Noise | None) -> Report:
    """The pipeline's, with the noise's own law in place of the weights that stood for it."""
    if noise is None or noise.is_plain:
        return outcome.report
    best = outcome.estimates[0]
    mode, rows = best.laplace.mode, candidate_of(best).rows
    weighted = mode.log_posterior + mode.u @ mode.u / 2 + rows.constant
    log_evidence = outcome.report.log_evidence - weighted + noise.log_likelihood(data)
    lines = [outcome.report.description, f"noise: {noise.law}, as weights on the rows"]
    log_evidence += noise.law.log_odds
    if noise.spread:
        log_evidence += defaults.SPREAD_LOG_ODDS - noise.spread.laplace.freedom.sum()
        lines.append("  the log of its size is a level, lines and a series, as a signal is")
    return replace(outcome.report, description="\n".join(lines), log_evidence=float(log_evidence))
