"""Values that were measured with Gaussian errors of known sizes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.containers import read_values, split
from hscale.data.groups import gathered, in_memory, like
from hscale.data.overview import Strays, marginal, quantiles
from hscale.data.tables import Chunk, Table
from hscale.fits.density.data import DensityData, checked_overview, outline_of
from hscale.fits.recordings import read_recordings
from hscale.geometry.frames import Frame
from hscale.quadrature.blur import REACH, Blur


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredData(DensityData):
    """The `measured` rows have the column "errors". `table` has stand-ins, within the bounds.

    Rounding adds the variance of a uniform error of this `step`.
    """

    measured: Chunk
    step: float

    @classmethod
    def measured_in(cls, table: Table, box: Frame) -> Self:
        """Look over the table."""
        rows = gathered(table)
        errors, columns = rows.extras["errors"], table.columns
        bad = ~((errors >= 0) & np.isfinite(errors))
        Strays.among(rows.points, bad).refuse(
            "x", "whose errors are negative or not finite", columns
        )
        beyond = np.abs(rows.points - rows.points.clip(box.low, box.high))[:, 0]
        rule = f"outside the bounds by more than {REACH - 1} times their errors"
        Strays.among(rows.points, beyond > (REACH - 1) * errors).refuse("x", rule, columns)
        anywhere = replace(box, low=box.low - np.inf, high=box.high + np.inf)
        overview = checked_overview(like(table, rows), anywhere)
        _refuse_excess(rows.points[:, 0], errors)
        (recording,) = read_recordings(overview, anywhere, None, one_grid=True)
        unread = cls.exact(table, overview, box, measured=rows, step=recording.grid.spacing)
        return unread._of(rows).on_its_own()

    def _of(self, rows: Chunk) -> Self:
        low, high = self.frame.low, self.frame.high
        x = _drawn_in(rows.points, rows.extras["errors"][:, None])
        inside = (2 * x.clip(low, high) - x).clip(low, high)
        overview = outline_of(table := like(self.table, Chunk(inside, rows.extras)))
        n, tempering = overview.effective_count, overview.effective_count / overview.mass
        return replace(
            self,
            table=table,
            overview=overview,
            smooth=overview,
            rows=n,
            tempering=tempering,
            measured=rows,
        )

    def part(self, table: Table) -> Self:
        return replace(self._of(gathered(table))._blurred(self), borrows=True)

    def on_its_own(self) -> Self:
        plain = DensityData.on_its_own(self)
        # Errors hide any edge or step that is not declared.
        supports = tuple(replace(support, walls=(), steps=()) for support in plain.supports)
        return replace(plain, supports=supports)._blurred(plain)

    def _blurred(self, whole: DensityData) -> Self:
        """With its rows divided into exact ones and cells, by the spread of the `whole` data."""
        rows, frame, (support,) = self.measured, self.frame, whole.supports
        y, inside = (
            frame.standardise(chunk.points)[:, 0] for chunk in (rows, gathered(self.table))
        )
        masses = np.ones(len(y)) if rows.masses is None else rows.masses
        sds = np.hypot(rows.extras["errors"], self.step / 12**0.5) * frame.matrix[0, 0]
        kind, sds, chance = _classes(np.clip(sds, 1e-12, 1e12), masses)
        bins = np.floor(2 * y / sds[kind]) + 1j * kind

        # An error counts unless it is slight beside the distance that holds a quarter of the data.
        levels = np.interp(y, support.values, support.masses.cumsum() / support.masses.sum())
        shifted = levels + np.array([[-0.25], [0.25]])
        reach = np.abs(quantiles(support.values, support.masses, shifted) - y)
        reach = np.where((shifted < 0) | (shifted > 1), np.inf, reach).min(axis=0)
        wide = (sds[kind] > defaults.SLIGHT_ERROR * reach) | (y < support.low) | (y > support.high)
        # Empty bins nearby are listed too, since they count in the Fisher information.
        listed = np.unique(np.unique(bins[wide]) + np.arange(-3, 4)[:, None])
        wide = np.isin(bins, listed)
        points = like(self.table, Chunk(rows.points[~wide], {"weights": masses[~wide]}))
        if not wide.any():
            return replace(self, points=points, cells=None)
        own = listed.imag.astype(int)
        totals = np.bincount(np.searchsorted(listed, bins[wide]), masses[wide], len(listed))
        outline = marginal(inside[wide], masses[wide])
        blur = Blur(totals, (listed.real + 0.5) * sds[own] / 2, sds[own], chance[own], outline)
        return replace(self, points=points, cells=blur)

    @property
    def roundings(self) -> tuple[str, ...]:
        low, high = (f"{end(self.measured.extras['errors']):.3g}" for end in (np.min, np.max))
        return (f"with Gaussian errors of sd {low}" + f" to {high}" * (low != high),)

    @property
    def describes_rows(self) -> bool:
        return False


def with_errors(columns: dict[str, Any], errors: Any, time_unit: str) -> dict[str, Any]:
    """A fit's columns, in memory, with one of errors. Those that are durations become numbers."""
    columns = in_memory("x", **columns, errors=errors)
    held = read_values("errors", columns["errors"])
    sds = Column("errors", "duration" if held.kind == "duration" else "number", time_unit).numbers(
        "errors", held
    )
    if not sds.ndim and columns["rows"] is not None:
        if not 0 <= sds < np.inf:
            raise ValueError(f"errors must be a standard deviation of 0 or more, not {errors}")
        sds = np.broadcast_to(sds, len(next(iter(split("x", columns["rows"], "x").values())).array))
    return columns | {"errors": sds}


def _drawn_in(x: Array, errors: Array) -> Array:
    """Values with unusually large errors, moved to look as if they had the usual one.

    Otherwise the worst measurements would set the range, the tails and the base density.
    """
    usual = np.median(errors)
    low, centre, high = np.quantile(x[errors <= usual], [0.16, 0.5, 0.84])
    spread = max((high - low) / 2, usual)
    excess = np.sqrt(np.maximum(errors - usual, 0) * (errors + usual))
    pull = 1 - spread / np.hypot(spread, excess) if spread else 0
    return x - np.clip(pull * (x - centre), -4 * errors, 4 * errors)


def _refuse_excess(x: Array, errors: Array) -> None:
    """Raise if the values plainly vary less than their errors alone would make them."""
    if len(x) > 1 and errors.min() > 0:
        weights = (errors.min() / errors) ** 2
        ratio = np.sum(((x - np.average(x, weights=weights)) / errors) ** 2) / (len(x) - 1)
        if (len(x) - 1) * (ratio - 1 - np.log(ratio + 1e-300)) / 2 > 12 and ratio < 1:
            raise ValueError(
                f"errors are too large: x varies only {ratio**0.5:.2g} times as much as they alone "
                "would make it; they are standard deviations, in the units of x"
            )


def _classes(sds: Array, masses: Array) -> tuple[Array, Array, Array]:
    """Each row's class of nearly equal errors, and each class' sd and share of the rows."""
    kind = np.unique(np.floor(np.log(sds) / np.log(defaults.ERROR_RATIO)), return_inverse=True)[1]
    totals = np.bincount(kind, masses)
    return kind, np.sqrt(np.bincount(kind, masses * sds**2) / totals), totals / totals.sum()
