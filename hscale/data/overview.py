"""The first pass over the data: totals, extremes, and a sample of the distinct rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.data.columns import Column, point_text
from hscale.data.tables import Chunk

SAMPLE = 16384
EXTREMES = 32
_RECURRING = np.uint64(2**32)  # a hash is below this only if its row is kept for recurring often
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Strays:
    """Points that break some rule: how many, and the first few."""

    count: int
    examples: Array

    @classmethod
    def among(cls, points: Array, broken: Array) -> "Strays":
        """Those of the points where `broken` is true."""
        return cls(int(np.count_nonzero(broken)), points[np.flatnonzero(broken)[:3]])

    def __add__(self, other: "Strays") -> "Strays":
        return Strays(self.count + other.count, np.vstack([self.examples, other.examples])[:3])

    def refuse(self, argument: str, rule: str, columns: Sequence[Column]) -> None:
        """Raise, if there are any."""
        if self.count:
            where = ", ".join(point_text(point, columns) for point in self.examples)
            more = " and others" if self.count > len(self.examples) else ""
            raise ValueError(f"{argument} has {self.count} point(s) {rule}: at {where}{more}")


@dataclass(frozen=True)
class Sample:
    """The distinct rows with the SAMPLE least hashes, each with its repeats and total mass.

    Which rows those are does not depend on their order or on the chunks, except that a few rows
    that make up a good part of a large chunk are always kept.
    """

    hashes: Array
    points: Array
    ties: Array
    masses: Array
    complete: bool

    @classmethod
    def of(cls, chunk: Chunk) -> "Sample":
        """The sample of one chunk."""
        points, counts, masses = chunk.points, chunk.extras.get("counts"), chunk.masses
        hashes = np.zeros(len(points), np.uint64)
        for column in points.T:
            hashes ^= (column + 0.0).view(np.uint64)  # adding 0 makes one number of 0 and -0
            for _ in range(2):
                hashes ^= hashes >> np.uint64(32)
                hashes *= _MIXER
        hashes |= _RECURRING
        if len(hashes) > SAMPLE:
            seen, repeats = np.unique(hashes[:: len(hashes) // 2048], return_counts=True)
            if 0 < len(recurring := seen[repeats >= 8]) <= 8 < len(seen) / 8:
                hashes[np.isin(hashes, recurring)] >>= np.uint64(32)
        # Nearly always the least hashes are below this threshold, which saves sorting them all.
        for share in (min(1.1 * SAMPLE / max(len(points), 1), 1), 1):
            rows = np.flatnonzero(hashes <= np.uint64(share * (2**64 - 2**12) + 2**11))
            columns = [np.ones(len(rows)) if v is None else v[rows] for v in (counts, masses)]
            sample = cls._least(hashes[rows], points[rows], columns[0], columns[1], True)
            if share == 1 or not sample.complete:
                break
        return sample

    @classmethod
    def _least(
        cls, hashes: Array, points: Array, ties: Array, masses: Array, complete: bool
    ) -> "Sample":
        if len(recurring := hashes[hashes < _RECURRING]):  # in other chunks they may be rare
            short = hashes >> np.uint64(32)
            hashes = np.where(np.isin(short, np.unique(recurring)), short, hashes)
        order = np.argsort(hashes)
        ordered = hashes[order]
        starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]][: len(order)])
        kept = order[starts[:SAMPLE]]
        ties, masses = (np.add.reduceat(v[order], starts)[:SAMPLE] for v in (ties, masses))
        return cls(hashes[kept], points[kept], ties, masses, complete and len(starts) <= SAMPLE)

    def __add__(self, other: "Sample") -> "Sample":
        hashes, points, ties, masses = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("hashes", "points", "ties", "masses")
        )
        return self._least(hashes, points, ties, masses, self.complete and other.complete)


@dataclass(frozen=True)
class Overview:
    """What is needed to set a fit up."""

    count: float
    mass: float
    weight_norm: float  # √Σ weight², for the effective sample size
    extremes: Array  # the rows with the least and greatest values on each axis
    sample: Sample
    outside: Strays

    @classmethod
    def of(cls, chunk: Chunk, low: Array, high: Array) -> "Overview":
        """The overview of one chunk, whose points should lie between `low` and `high`."""
        points, counts = chunk.points, chunk.extras.get("counts")
        count = float(len(points) if counts is None else counts.sum())
        mass, norm = count, math.sqrt(count)
        if (masses := chunk.masses) is not None and "weights" in chunk.extras and len(points):
            top = chunk.extras["weights"].max()
            mass = float(masses.sum())
            norm = top * math.sqrt((masses / top) @ (chunk.extras["weights"] / top))
        extremes = _extremes(points)
        suspects = points if ((extremes < low) | (extremes > high)).any() else points[:0]
        outside = Strays.among(suspects, np.any((suspects < low) | (suspects > high), axis=1))
        return cls(count, mass, norm, extremes, Sample.of(chunk), outside)

    def __add__(self, other: "Overview") -> "Overview":
        return Overview(
            self.count + other.count,
            self.mass + other.mass,
            math.hypot(self.weight_norm, other.weight_norm),
            _extremes(np.vstack([self.extremes, other.extremes])),
            self.sample + other.sample,
            self.outside + other.outside,
        )

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size, which is the count if there are no weights."""
        return (self.mass / self.weight_norm) ** 2

    def outline(self) -> tuple[Array, Array]:
        """Points, and masses that sum to 1, that stand for the data and include its extremes."""
        points, masses = self.sample.points, self.sample.masses / self.mass
        if not self.sample.complete:
            sampled = self.sample.hashes >= _RECURRING
            masses[sampled] *= (1 - masses[~sampled].sum()) / masses[sampled].sum()
            low, high = _inner_limits(self.extremes)
            inner = ((low <= points) & (points <= high)).all(axis=1) | ~sampled
            points = np.vstack([points[inner], self.extremes])
            masses = np.r_[masses[inner], np.full(len(self.extremes), 1 / self.count)]
        return points, masses / masses.sum()


def _inner_limits(points: Array) -> Array:
    """The EXTREMES-th least and greatest value on each axis."""
    ranks = (EXTREMES - 1, -EXTREMES)
    return np.array([[np.partition(column, k)[k] for column in points.T] for k in ranks])


def _extremes(points: Array) -> Array:
    if len(points) <= 2 * EXTREMES:
        return points
    rows = []
    for column, low, high in zip(points.T, *_inner_limits(points), strict=True):
        for beyond, limit in ((column < low, low), (column > high, high)):
            strictly = np.flatnonzero(beyond)
            rows += [strictly, np.flatnonzero(column == limit)[: EXTREMES - len(strictly)]]
    return points[np.unique(np.concatenate(rows))]


def quantiles(values: Array, masses: Array, levels: Array | Sequence[float]) -> Array:
    """Interpolated quantiles of sorted values with these masses."""
    cumulative = np.cumsum(masses)
    return np.interp(levels, (cumulative - masses / 2) / cumulative[-1], values)


def marginal(values: Array, masses: Array) -> tuple[Array, Array]:
    """The distinct values, sorted, with their total masses."""
    distinct, index = np.unique(values, return_inverse=True)
    return distinct, np.bincount(index, masses)
