"""The form of a signal's noise, learned from residuals: its tails, and how its size changes.

Both enter the Gaussian likelihood as weights on the rows.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.tables import Chunk, MappedTable, PointTable
from hscale.fits.signal.candidate import signal_candidate
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.residuals import Residuals, Surface, candidate_of, resumed
from hscale.fits.signal.responses import ResponseRows
from hscale.inference.candidates import SeriesOptions
from hscale.inference.search import Estimate, Tick, pursued
from hscale.likelihoods.responses import Response
from hscale.likelihoods.tails import NoiseLaw, fit_law
from hscale.tensors import outer_rows

_WAVES = (24, 5, 3)  # on each axis, along which the noise's size is screened
_QUIETEST = 0.01  # of the typical noise, so that no stretch of exact values gets all the weight


class _Squares(Response):
    name = "squares of normal residuals with sd exp(θ)"

    def statistics(self, y: Array) -> Array:
        return np.array([np.ones(len(y)), y])

    def evaluate(self, theta: Array, sums: Array, values: Array) -> tuple[Array, Array, Array]:
        count, ratio = sums[0], sums[1] * np.exp(-2 * theta)
        return -count * theta - ratio / 2, ratio - count, 2 * count


@dataclass(frozen=True, eq=False)
class Noise:
    """A sample of precision p has the noise scale · exp(spread(t)) / √p times a draw from the law.

    `z` has the sample's residuals in those terms, and `sizes` its exp(spread).
    """

    law: NoiseLaw
    scale: float
    spread: Estimate | None
    z: Array
    sizes: Array
    centre: Surface  # that the residuals are from

    @property
    def is_plain(self) -> bool:
        """Whether it is normal, and of one size."""
        return self.law.is_normal and self.spread is None

    @property
    def factors(self) -> Array:
        """On the sample's precisions."""
        return self.law.weights(self.z) / self.sizes**2

    def distance(self, other: "Noise | None") -> float:
        """The mean change in the rows' weights and in their weighted squares."""
        new = self.factors
        old = np.ones(len(new)) if other is None else other.factors
        change = np.abs(old * (new.mean() / old.mean()) - new) * self.sizes**2
        outliers = abs(self.law.outliers - (other.law.outliers if other else 0))
        # Outliers that are too rare for the sample still swell the rest's sum of squares.
        unseen = bool(outliers) and (other is None or not other.law.outliers)
        return float(np.mean(np.minimum(change * (1 + self.z**2), 1e6))) + unseen

    def weighted(self, data: SignalData) -> SignalData:
        """The original data, under these weights."""
        if self.is_plain:
            return data
        spread = Surface.of(self.spread) if self.spread else None
        table = MappedTable(
            data.table, partial(_weighted, self.law, self.scale, spread, self.centre)
        )
        return data.reweighted(self.factors, self.law.worth(self.z, _masses(data)), table)

    def log_likelihood(self, data: SignalData) -> float:
        """Of the original data, if the signal is the `centre`."""
        sample = data.sample
        sds = self.scale * self.sizes / np.sqrt(sample.precision)
        logs = self.law.parts((sample.values - self.centre(sample.points)) / sds)[0] - np.log(sds)
        return data.n * float(np.average(logs, weights=sample.counts))


def _weighted(
    law: NoiseLaw, scale: float, spread: Surface | None, centre: Surface, chunk: Chunk
) -> Chunk:
    extras, y = dict(chunk.extras), chunk.extras["y"]
    given = extras.pop("noise") ** -2.0 if "noise" in extras else extras.get("weights", 1.0)
    sizes = np.exp(spread(chunk.points)) if spread else np.ones(len(y))
    z = 0 * y if law.is_normal else (y - centre(chunk.points)) * np.sqrt(given) / (scale * sizes)
    weights = given * law.weights(np.nan_to_num(z)) / sizes**2
    return Chunk(chunk.points, extras | {"weights": weights})


def _masses(data: SignalData) -> Array:
    """How many independent rows each of the sample's is."""
    return data.sample.counts * (data.n / data.count)


def standardised(residuals: Residuals, data: SignalData, last: Noise | None) -> Array:
    """Each row's residual if it is left out, scaled to have the noise's law at precision 1."""
    rows, precision = candidate_of(residuals.estimate).rows, data.sample.precision
    values, variances = residuals.left_out
    if last is None or last.is_plain:
        sd = residuals.estimate.laplace.mode.likelihood.noise
        own = sd**2 * data.mean_precision / precision
    else:
        own = (last.scale * last.law.sd * last.sizes / rows.unit) ** 2 / precision
    return rows.unit * values * np.sqrt(precision / (1 + variances / own))


def rare(residuals: Residuals, data: SignalData) -> Array:
    """The same at the extremes, which show outliers that are too rare for the sample."""
    rows = data.sample.extremes
    errors = rows[:, -1] - residuals.surface(rows[:, :-1]) if len(rows) else np.empty(0)
    return errors * math.sqrt(data.mean_precision)


def learn_noise(
    residuals: Residuals, data: SignalData, last: Noise | None, known: float | None, tick: Tick
) -> Noise:
    """The noise about a fit of the original `data`. One of `known` size can only have outliers."""
    sample, masses, errors = data.sample, _masses(data), standardised(residuals, data, last)
    least = max(data.step / math.sqrt(12), 1e-7 * residuals.surface.unit)
    least *= math.sqrt(data.mean_precision)
    # A narrow law would settle on a value that many rows share, and call all the others outliers.
    lumpy = data.lumpy
    usual = np.sort(np.abs(errors))[: math.ceil((1 - defaults.LUMP_OUTLIERS) * len(errors))]
    floor = max(least, lumpy * float(np.hypot.reduce(usual)) / math.sqrt(len(usual)))
    limits = (known, known) if known else (floor, math.inf)
    extremes = rare(residuals, data)
    all_masses = np.r_[masses, np.full(len(extremes), masses.sum() / data.count)]

    def given(spread: Estimate | None) -> Noise:
        points = np.vstack([sample.points, sample.extremes[:, :-1]])
        sizes = np.exp(Surface.of(spread)(points)) if spread else np.ones(len(points))
        law, scale = fit_law(
            np.r_[errors, extremes] / sizes, all_masses, limits, heavy=not (known or lumpy)
        )
        sizes = sizes[: len(errors)]
        if lumpy and law.outliers > defaults.LUMP_OUTLIERS:
            law, scale = NoiseLaw(), math.sqrt(np.average((errors / sizes) ** 2, weights=masses))
        return Noise(law, scale, spread, errors / sizes / scale, sizes, residuals.surface)

    noise = given(last.spread if last and not known else None)
    masses = masses * _independence(residuals.estimate, noise.z)
    if known or not (noise.spread or _changes_size(data, noise.z, masses)):
        return noise
    for _ in range(3):
        previous = noise
        noise = given(_spread(residuals.estimate, data, noise, masses, floor, tick))
        if noise.distance(previous) < 5 * defaults.SETTLED:
            break
    return noise


def _independence(signal: Estimate, z: Array) -> float:
    """What a squared residual is worth, since a flexible fit ties it to its neighbours."""
    n, freedom = candidate_of(signal).rows.data.n, signal.laplace.freedom
    spare = max(n - freedom.sum(), 1)
    by_traces = spare**2 / n / max(spare - freedom @ (1 - freedom), 1)
    z, d = np.clip(z, -3, 3), len(signal.candidate.sizes)
    correlation = z[1:] @ z[:-1] / (z @ z + 1e-300)
    return float(min(by_traces, 1 / (1 + 3 * d * correlation**2)))


def _changes_size(data: SignalData, z: Array, masses: Array) -> bool:
    """Whether the residuals' sizes project on slow waves by more than chance would have them."""
    sizes, d = np.minimum(np.abs(z), 3), data.frame.d
    sizes -= np.average(sizes, weights=masses)
    ranks = [np.searchsorted(np.sort(x), x) / len(x) for x in data.sample.points.T]
    waves = outer_rows([np.cos(np.pi * np.outer(u, np.arange(_WAVES[d - 1]))) for u in ranks])
    squares = (masses * sizes @ waves) ** 2 / (masses * sizes**2 @ waves**2 + 1e-300)
    slowest = np.argsort(np.indices([_WAVES[d - 1]] * d).sum(axis=0).ravel(), kind="stable")[1:]
    return bool(np.cumsum(squares[slowest] - 2).max() > defaults.SUSPICIOUS_Z**2 - 2)


def _spread(
    signal: Estimate, data: SignalData, noise: Noise, masses: Array, least: float, tick: Tick
) -> Estimate | None:
    """A series for the log of the noise's size, if the evidence prefers one to a constant.

    Under heavy tails this is one step of EM, which understates the evidence.
    """
    wild = noise.law.parts(noise.z)[1]
    squares = replace(noise.law, outliers=0.0).weights(noise.z) * np.minimum(noise.z**2, 1e6)
    squares *= noise.sizes**2
    squares += max(_QUIETEST**2 * np.median(noise.sizes**2), (least / noise.scale) ** 2 / 4)
    masses = masses * (1 - wild)
    if noise.law.is_bent or data.lumpy:  # the squares then vary more than a normal's do
        masses *= min(2 / np.var(noise.z**2), 1)
    squares /= np.average(squares, weights=masses)
    table = PointTable("t", data.frame.columns, data.sample.points, y=squares, weights=masses)
    rows = ResponseRows(replace(data, table=table), _Squares())
    if noise.spread:
        start = resumed(noise.spread, rows=rows)
    else:
        most, warps = defaults.SPREAD_FUNCTIONS[data.frame.d - 1], candidate_of(signal).warps
        start = signal_candidate(rows, (), SeriesOptions()).afresh(most=most, warps=warps)
    total = masses.sum()
    constant = -total / 2 - math.log1p(2 * total * rows.level_sd**2) / 2 - defaults.SPREAD_LOG_ODDS
    estimate = pursued(start, float(constant) - 1, tick)
    return estimate if estimate and estimate.log_evidence > constant else None
