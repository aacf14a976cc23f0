"""The result of a fit with `by`."""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.groups import plain_label
from hscale.functions.arithmetic import Operand
from hscale.functions.random_function import RandomFunction
from hscale.functions.shares import LogOdds
from hscale.functions.signals import Logistic
from hscale.functions.sources import View
from hscale.geometry.windows import Window
from hscale.io.saving import Saved
from hscale.plotting.groups import plot_groups
from hscale.results.fit import Fit, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each kind of label, with how it is read back from its text. Any other kind stays text.
LABEL_KINDS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": "True".__eq__,
    "datetime": datetime.datetime.fromisoformat,
}
_LISTED = 20  # groups in a summary


@dataclass(eq=False, repr=False, kw_only=True)
class GroupFits(Saved, Mapping[Any, Any]):
    """A mapping from each label to its group's fit.

    All are drawn together, so arithmetic on two groups' functions has honest bands.

    Attributes
    ----------
    log_bayes_factor : float
        For the groups' differing at all. Intensities that are in a constant ratio do not differ.
    missing : int
        How many rows were left out, because they lack a label or a value.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=600) + np.repeat([0, 1], 300)
    >>> fits = hs.fit_density(x, by=np.repeat(["a", "b"], 300), rng=0)
    >>> lower, upper = (fits["b"].density / fits["a"].density).band(2)
    >>> print(lower > 1, fits.log_bayes_factor > 10, fits.probability("a").mean(0.5).round(1))
    True True 0.5
    """

    kind = "groups"
    fits: tuple[Fit, ...]
    texts: tuple[str, ...]
    label_kind: str
    log_shares: Array  # (groups, draws): what a density is weighted by, when groups are compared
    log_bayes_factor: float
    missing: int
    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def of(
        cls,
        labels: Sequence[Any],
        fits: Sequence[Fit],
        log_bayes_factor: float,
        missing: int,
        log_shares: Array | None = None,
    ) -> Self:
        """From plain labels."""
        kinds = {type(label).__name__ for label in labels}
        kind = kinds.pop() if len(kinds) == 1 and kinds < set(LABEL_KINDS) else "str"
        if log_shares is None:
            log_shares = np.zeros((len(fits), len(fits[0].field.order)))
        return cls(
            fits=tuple(fits),
            texts=tuple(map(str, labels)),
            label_kind=kind,
            log_shares=log_shares,
            log_bayes_factor=log_bayes_factor,
            missing=missing,
        )

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {LABEL_KINDS[self.label_kind](text): i for i, text in enumerate(self.texts)}

    def _position(self, label: Any) -> int:
        label = plain_label(label)
        position = self._positions.get(str(label) if self.label_kind == "str" else label)
        if position is None:
            raise KeyError(f"there is no group {label!r}; the labels are {list(self)[:_LISTED]}")
        return position

    def __getitem__(self, label: Any) -> Any:
        return self.fits[self._position(label)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self.fits)

    @cached_property
    def _view(self) -> View:
        """One that holds every group's."""
        views = [fit.view for fit in self.fits]
        low = np.min([view.window.low for view in views], axis=0)
        high = np.max([view.window.high for view in views], axis=0)
        details = [view.detail for view in views if view.detail is not None]
        detail = np.unique(np.concatenate(details)) if details else None
        return replace(views[0], window=Window(low, high, views[0].window.rings), detail=detail)

    def probability(self, label: Any) -> RandomFunction:
        """The chance that an observation at each point belongs to this group.

        For densities it allows for the groups' sizes, and is of the smooth laws.
        """
        first, view = self._position(label), self._view
        order = [first, *(i for i in range(len(self)) if i != first)]
        functions = [getattr(fit, "density", None) or fit._exported().function for fit in self.fits]
        logs: list[Any] = [functions[i].source.logarithm for i in order]
        if self.fits[0].kind == "signal" or logs[0] is None:
            raise TypeError("probability is for densities and intensities; subtract two signals")
        zero, axes = (0,) * len(view.columns), tuple(range(len(view.columns)))
        if view.window.rings:  # a map is drawn a little way past the outline
            logs = [replace(log, vanishes=False) for log in logs]
        operands = tuple(Operand(log, zero, view, axes, log.output) for log in logs)
        source = Logistic(LogOdds(operands, self.log_shares[order], view), view)
        return self.fits[0]._function(source, f"probability of {self.texts[first]}")

    def plot(self, level: float = 0.95) -> "Figure":
        """Every group's function and, below or beside them, how they differ."""
        return plot_groups(self, checks.probability("level", level))

    def summary(self) -> Summary:
        """Each group's size, and the evidence that they differ."""
        first = self.fits[0]
        rows = [
            (text, f"{fit.count:,.0f} observations")
            for text, fit in zip(self.texts[:_LISTED], self.fits, strict=False)
        ]
        rows += [("…", f"{len(self) - _LISTED} more")] * (len(self) > _LISTED)
        rows += [("left out", f"{self.missing:,} row(s) with missing values")] * bool(self.missing)
        rows.append(("log Bayes factor", f"{self.log_bayes_factor:.1f} that they differ"))
        name = first._exported().name
        return Summary.of(f"The {name} over {', '.join(first.names)}, in {len(self)} groups", rows)

    def __repr__(self) -> str:
        return str(self.summary())
