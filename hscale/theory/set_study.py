"""What a coverage study found."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hscale import checks
from hscale.plotting.studies import plot_coverage
from hscale.theory.rate_study import check_same
from hscale.theory.repeats import Runs
from hscale.theory.tables import data_frame, format_table, latex_table


class CoverageStudy:
    """The result of `coverage_study`. Print it for a table.

    Attributes
    ----------
    sizes : ndarray
    level : float
    repeats : int
        The fewest that succeeded at any size.
    coverage : dict of ndarray
        For each set, the share of data sets in which it held the truth, at each size.
    widths : dict of ndarray
        Mean diameters: each ball's in its own norm, the intersections' bounds in L², and the full
        width of each band and interval.
    distances : ndarray
        In white noise, the mean of `white_noise_distance` at each size, with what lies beyond the
        scale. Otherwise NaN.
    failures : list
        The `n`, `repeat` and `error` of each repeat that failed.
    notes : list of str
        Assumptions of the theorems that do not hold.
    """

    def __init__(
        self,
        title: str,
        level: float,
        names: Sequence[str],
        notes: list[str],
        runs: Runs,
        settings: Mapping[float, dict[str, str]],
    ) -> None:
        self.title, self.level, self.sizes = title, level, runs.sizes
        self._notes, self._runs, self._settings = notes, runs, settings
        self.repeats, self.failures = min(map(len, runs.records.values())), list(runs.failures)
        self.coverage = {name: runs.mean(f"covered {name}") for name in names}
        self.widths = {name: runs.mean(f"width {name}") for name in names}
        self.distances, self.notes = runs.mean("distance"), notes + runs.faults()

    @property
    def standard_error(self) -> float:
        """The Monte Carlo error of a coverage that is really `level`."""
        return math.sqrt(self.level * (1 - self.level) / self.repeats)

    def merge(self, other: "CoverageStudy") -> "CoverageStudy":
        """One study with the sizes and repeats of both, which must have had different seeds."""
        checks.instance("other", other, CoverageStudy)
        check_same(self._settings, other._settings)
        notes, runs = (
            list(dict.fromkeys(self._notes + other._notes)),
            self._runs.merged(other._runs),
        )
        settings = {**other._settings, **self._settings}
        return CoverageStudy(self.title, self.level, list(self.coverage), notes, runs, settings)

    def to_frame(self) -> Any:
        """A pandas DataFrame with the columns n, repeat, set, covered and width."""
        rows = [
            (n, j, name, bool(record[f"covered {name}"]), record[f"width {name}"])
            for n, records in self._runs.records.items()
            for j, record in records.items()
            for name in self.coverage
        ]
        return data_frame(["n", "repeat", "set", "covered", "width"], rows)

    def _rows(self) -> tuple[list[str], list[list[str]]]:
        """Each set's coverage, with its mean diameter in brackets."""
        sizes = [f"{n:g}" for n in self.sizes]
        cells = [
            [
                f"{share:.1%}" + f" ({width:.3g})" * (not np.isnan(width))
                for share, width in zip(shares, self.widths[name], strict=True)
            ]
            for name, shares in self.coverage.items()
        ]
        return ["n", *self.coverage], [list(row) for row in zip(sizes, *cells, strict=True)]

    def to_latex(self) -> str:
        """Coverages and diameters, as a `tabular` for the booktabs package."""
        return latex_table(*self._rows(), 1)

    def table(self) -> str:
        """Each set's coverage and mean diameter at each size, and the notes."""
        header, rows = self._rows()
        if not np.isnan(self.distances).any():
            header.append("W₂ to noise")
            rows = [[*row, f"{gap:.3f}"] for row, gap in zip(rows, self.distances, strict=True)]
        heading = (
            f"{self.title}; coverage (and diameter) of {100 * self.level:g}% sets in "
            f"{self.repeats} repeats, standard error {self.standard_error:.1%}"
        )
        return "\n".join(
            [heading, format_table(header, rows), *(f"Note: {x}." for x in self.notes)]
        )

    __repr__ = table

    def plot(self, ax: Any = None) -> Any:
        """Coverage against n, over a strip of two standard errors. Returns the axes."""
        # The one set that depends on the prior goes last, so the others keep their colours.
        coverage = dict(sorted(self.coverage.items(), key=lambda item: item[0] == "Hölder"))
        return plot_coverage(self.sizes, coverage, self.level, self.standard_error, self.title, ax)
