"""What a contraction study found."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.plotting.studies import plot_rates
from hscale.theory.curves import LossCurve
from hscale.theory.repeats import Runs
from hscale.theory.split import POSTERIOR, error_splits, order_name, value_key
from hscale.theory.tables import data_frame, format_table, latex_table

_FEW = 4  # informed coefficients, below which the sums are nowhere near their power laws


class Plan(NamedTuple):
    """What a study is of. Studies can merge if their plans are the same."""

    title: str
    orders: tuple[float, ...]
    methods: tuple[str, ...]
    losses: tuple[str, ...]  # those of the orders come first
    theory: Mapping[str, float]  # by loss, where there is one
    notes: tuple[str, ...]
    blind: tuple[str, ...]  # the losses that see nothing beyond the scale
    tail: bool


def check_same(
    first: Mapping[float, dict[str, str]], second: Mapping[float, dict[str, str]]
) -> None:
    """Refuse to merge studies whose settings, by size, differ in more than n."""
    for n, setting in second.items():
        free = ["n", *["prior"] * (setting["kind of prior"] != "fixed")]
        own = first.get(n) or next(iter(first.values())) | {name: setting[name] for name in free}
        for name, value in setting.items():
            if own.get(name) != value:
                raise ValueError(
                    f"other is another study: its {name} is {value}, not {own.get(name)}"
                )


def _number(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


class ContractionStudy:
    """The result of `contraction_study`. Print it for a table.

    Attributes
    ----------
    sizes, orders : ndarray
    curves : dict of LossCurve
        By (method, loss). The methods are "posterior" and the estimators, and the losses are "H_0",
        "H_1", … for the orders, and the rest by name.
    slopes, standard_errors, theory : ndarray
        For each order: the least-squares slope of log ε_n against log n, its Monte Carlo standard
        error, and the theorem's slope, which is NaN if none is known.
    local_slopes : ndarray
        Between successive sizes, of shape (sizes − 1, orders).
    distances, distance_errors : ndarray
        ε_n and its standard error, of shape (sizes, orders).
    splits : list of list of ErrorSplit
        The terms of (16), by size and then by order.
    informed : ndarray
        At each size, the effective number of the scale's coefficients that the data determine.
    hyperparameters : dict of ndarray
        The mean over repeats of each one's posterior mean, at each size.
    failures : list
        The `n`, `repeat` and `error` of each repeat that failed.
    notes : list of str
        Reasons why the slopes need not be the theorem's.
    """

    def __init__(self, plan: Plan, runs: Runs, settings: Mapping[float, dict[str, str]]) -> None:
        self._plan, self._runs, self._settings = plan, runs, settings
        self.title, self.sizes, self.orders = plan.title, runs.sizes, np.array(plan.orders)
        self.failures, self.informed = list(runs.failures), runs.mean("informed")
        self.curves = {
            (method, loss): LossCurve(
                self.sizes,
                runs.mean(value_key(method, loss)),
                runs.error(value_key(method, loss)),
                plan.theory.get(loss, np.nan) if method == POSTERIOR else np.nan,
            )
            for method in plan.methods
            for loss in plan.losses
        }
        first = next(iter(next(iter(runs.records.values())).values()))
        self.hyperparameters = {
            k: runs.mean(k) for k in ("alpha", "gamma", "amplitude") if k in first
        }
        self.splits = error_splits(runs, plan.orders)
        self.distances, self.distance_errors = self.terms("distance"), self.terms("standard_error")
        own = [self.curves[POSTERIOR, order_name(s)] for s in plan.orders]
        self.slopes = np.array([curve.slope for curve in own])
        self.standard_errors = np.array([curve.standard_error for curve in own])
        self.theory = np.array([curve.theory for curve in own])
        self.local_slopes = np.reshape(
            [c.local_slopes for c in own], (len(own), len(self.sizes) - 1)
        ).T
        self.faults = self._truncation() + runs.faults()
        self.notes = [*plan.notes, *self._early(), *self.faults]

    def _early(self) -> list[str]:
        notes = []
        if (few := self.informed < _FEW).any():
            notes.append(
                f"up to n = {self.sizes[few].max():g} the data inform fewer than {_FEW} "
                "coefficients, so the slopes are not yet asymptotic"
            )
        for (method, loss), curve in self.curves.items():
            if drift := curve.drift():
                notes.append(
                    f"the slope of {method} in {loss} goes from {drift[0]:.3f} to {drift[1]:.3f} "
                    "across these sizes, so n may not yet be large enough"
                )
        return notes

    def _truncation(self) -> list[str]:
        faults, shares = [], self._runs.mean("share beyond")
        if (reached := self._runs.mean("reached") > 0.5).any():
            effect = (
                "those are counted by the white-noise formulas, not simulated"
                if self._plan.tail
                else "with tail=False the slopes drift to the parametric -1/2"
            )
            faults.append(
                f"the scale is too small from n = {self.sizes[reached].min():g} on, where the data "
                f"inform coefficients beyond it; {effect}"
            )
        if self._plan.blind and shares.max() > 0.2:
            faults.append(
                f"at n = {self.sizes[shares.argmax()]:g}, {shares.max():.0%} of the squared error "
                f"lies beyond the scale, unseen by {', '.join(self._plan.blind)}; take a larger one"
            )
        return faults

    def terms(self, name: str) -> Array:
        """Any attribute of the splits, such as "deterministic", of shape (sizes, orders)."""
        return np.array([[getattr(split, name) for split in row] for row in self.splits])

    def merge(self, other: "ContractionStudy") -> "ContractionStudy":
        """One study with the sizes and repeats of both, which must have had different seeds."""
        checks.instance("other", other, ContractionStudy)
        check_same(self._settings, other._settings)
        return ContractionStudy(
            self._plan, self._runs.merged(other._runs), {**other._settings, **self._settings}
        )

    def to_frame(self) -> Any:
        """A pandas DataFrame with the columns n, repeat, method, loss and value."""
        rows = [
            (n, j, method, loss, record[value_key(method, loss)])
            for n, records in self._runs.records.items()
            for j, record in records.items()
            for method, loss in self.curves
        ]
        return data_frame(["n", "repeat", "method", "loss", "value"], rows)

    def _slopes(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                method,
                loss,
                f"{c.slope:.3f}" + f" ± {c.standard_error:.3f}" * (c.standard_error < np.inf),
                _number(c.theory, ".3f"),
            ]
            for (method, loss), c in self.curves.items()
        ]
        return ["method", "loss", "slope", "theorem"], rows

    def to_latex(self) -> str:
        """The slopes and the losses at the largest n, as a `tabular` for the booktabs package."""
        (header, rows), last = self._slopes(), self.sizes.argmax()
        rows = [
            [*row, f"{c.values[last]:.2e}"]
            for row, c in zip(rows, self.curves.values(), strict=True)
        ]
        return latex_table([*header, "at the largest n"], rows, 2)

    def table(self) -> str:
        """The slopes, overall and local, the terms at the largest n, and the notes."""
        header, rows = self._slopes()
        for row, curve in zip(rows, self.curves.values(), strict=True):
            row.append(" ".join(f"{slope:6.3f}" for slope in curve.local_slopes))
        span = f"slopes over n = {self.sizes.min():g} to {self.sizes.max():g}"
        parts = [f"{self.title}; {span}", format_table([*header, "local slopes"], rows)]
        terms = [
            [
                f"{split.s:g}",
                f"{split.distance:.2e}",
                f"{split.deterministic:.2e}",
                f"{split.stochastic_lower:.2e} to {split.stochastic_upper:.2e}",
                split.dominant,
                f"{split.tail_share:.1%}",
            ]
            for split in self.splits[self.sizes.argmax()]
            if not math.isnan(split.bias)
        ]
        if terms:
            header = ["s", "distance", "deterministic", "stochastic", "largest", "tail"]
            parts += [f"Terms at n = {self.sizes.max():g}", format_table(header, terms)]
        for name, means in self.hyperparameters.items():
            parts.append(
                f"Posterior mean of {name}, by size: {' '.join(f'{x:.3g}' for x in means)}"
            )
        return "\n".join([*parts, *(f"Note: {note}." for note in self.notes)])

    __repr__ = table

    def plot(self, ax: Any = None, losses: list[str] | None = None) -> Any:
        """All `losses`, or some, against n on log-log axes. Returns the axes.

        Each theorem's line passes through the value at the largest n.
        """
        losses = (
            list(self._plan.losses)
            if losses is None
            else [losses]
            if isinstance(losses, str)
            else losses
        )
        if not losses or not set(losses) <= set(self._plan.losses):
            raise ValueError(f"losses must be among {self._plan.losses}, not {losses}")
        names = {order_name(s): f"s = {s:g}".replace("-", "−") for s in self.orders}
        series = {}
        for (method, loss), curve in self.curves.items():
            if loss in losses:
                parts = [method] * (len(self._plan.methods) > 1)
                parts += [names.get(loss, loss)] * (len(losses) > 1 or not parts)
                series[", ".join(parts)] = curve
        only_orders = set(losses) <= names.keys()
        ylabel = (
            "distance to the truth" if only_orders else losses[0] if len(losses) == 1 else "loss"
        )
        return plot_rates(series, ylabel, self.title, ax)
