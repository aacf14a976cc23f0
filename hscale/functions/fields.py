"""Draws of θ as a function, with the derivatives of θ and of exp(θ)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from hscale._core.draws import add_margins
from hscale.checks import Array, Order
from hscale.functions.derivatives import chain_rule, combine, exp_in_place, leibniz, orders_below
from hscale.functions.parts import Part, Terms
from hscale.geometry.frames import Frame
from hscale.terms.protocol import Columns


@dataclass(frozen=True, eq=False)
class Field:
    """Draws of θ in users' units.

    Internally the draws are columns, part after part. `order` is how users see them.
    """

    frame: Frame
    parts: tuple[Part, ...]
    order: Array
    layers: tuple[Columns, ...]  # functions beside the parts' own, such as covariates
    effects: Array  # (the layers' columns, draws)

    def select(self, columns: Array) -> "Field":
        """The field of some columns, given in increasing order."""
        parts, start = [], 0
        for part in self.parts:
            own = columns[(start <= columns) & (columns < start + len(part.shift))] - start
            start += len(part.shift)
            if len(own):
                parts.append(part.select(own))
        effects = self.effects[:, columns]
        return replace(self, parts=tuple(parts), order=np.arange(len(columns)), effects=effects)

    def shifted(self, by: Array) -> "Field":
        """θ plus a number for each draw, given in the user's order."""
        ends = np.cumsum([len(part.shift) for part in self.parts])
        pairs = zip(self.parts, np.split(by[np.argsort(self.order)], ends[:-1]), strict=True)
        return replace(self, parts=tuple(replace(p, shift=p.shift + own) for p, own in pairs))

    def averaged(self) -> "Field":
        """One draw for each part, which is the mean of its own."""
        parts = tuple(
            Part(p.axes, p.coefficients.mean(-1, float, keepdims=True), p.shift.mean(keepdims=True))
            for p in self.parts
        )
        ends = np.cumsum([len(part.shift) for part in self.parts])
        effects = np.column_stack([some.mean(1) for some in np.split(self.effects, ends[:-1], 1)])
        return replace(self, parts=parts, order=np.arange(len(parts)), effects=effects)

    def thinned(self, count: int) -> "Field":
        """At most `count` representative draws, for pictures and searches."""
        total = len(self.order)
        return self if count >= total else self.select(np.arange(count) * total // count)

    def on_grid(self, nodes: Sequence[Array]) -> Iterator[Array]:
        """θ without any covariates, as for a part."""
        for part in self.parts:
            yield from part.on_grid(nodes)

    def mean_on_grid(self, nodes: Sequence[Array]) -> Array:
        """The posterior mean of exp(θ), without any covariates, of shape (*nodes)."""
        total = sum(exp_in_place(theta).sum(axis=0) for theta in self.on_grid(nodes))
        return np.reshape(total, [len(y) for y in nodes]) / len(self.order)

    def values(self, x: Array, order: Order, exponential: bool) -> Array:
        """A derivative of θ or of exp(θ) at users' points, of shape (points, draws)."""
        return next(self.blocks(x, order, exponential, max(len(x), 1)))

    def blocks(self, x: Array, order: Order, exponential: bool, step: int) -> Iterator[Array]:
        """The same, `step` points at a time. Each block may overwrite the one before."""
        series = self._series(
            self.frame.standardise(x), self.frame.matrix, order, exponential, step
        )
        for i, theta in enumerate(series):
            for key in theta if self.layers else ():
                some = x[i * step : (i + 1) * step]
                design = np.hstack([layer.design(some, key) for layer in self.layers])
                theta[key] = _plus_product(theta[key], design, self.effects)
            yield _finished(theta, exponential)

    def along(self, y: Array, directions: Array, order: Order, exponential: bool) -> Array:
        """Without covariates, at standardised points, and along the columns of `directions`."""
        (theta,) = self._series(y, directions, order, exponential, max(len(y), 1))
        return _finished(theta, exponential)

    def _series(
        self, y: Array, directions: Array, order: Order, exponential: bool, step: int
    ) -> Iterator[dict[Order, Array]]:
        """The derivatives of θ that this one of θ or exp(θ) needs."""
        needed = orders_below(order) if exponential else [order]
        rules = {key: chain_rule(directions, key) for key in needed}
        in_y = sorted({term for rule in rules.values() for term in rule})
        # Fresh memory for each block would cost more than filling it does.
        shape = (min(step, len(y)), len(self.order))
        rooms = {term: np.empty(shape) if len(self.parts) > 1 else None for term in in_y}
        for blocks in zip(*[part.terms(y, in_y, step) for part in self.parts], strict=True):
            terms = {
                term: self._assembled([block[term] for block in blocks], not any(term), room)
                for term, room in rooms.items()
            }
            yield {k: combine((w, terms[t]) for t, w in rule.items()) for k, rule in rules.items()}

    def _assembled(self, by_part: list[Terms], shifted: bool, room: Array | None) -> Array:
        """The parts' draws side by side in `room`, or a lone part's in its own place."""
        blocks = [np.ascontiguousarray(series) for series, _ in by_part]
        out, first = blocks[0] if room is None else room[: len(blocks[0])], 0
        for part, block, (_, offset) in zip(self.parts, blocks, by_part, strict=True):
            add_margins(block, np.ascontiguousarray(offset), part.shift * shifted, out, first)
            first += len(part.shift)
        return out


def _plus_product(values: Array, design: Array, effects: Array) -> Array:
    """values + design @ effects, in place if the values are contiguous."""
    if not len(values):
        return values
    return blas.dgemm(1.0, effects.T, design.T, 1.0, values.T, overwrite_c=True).T


def _finished(theta: dict[Order, Array], exponential: bool) -> Array:
    first = next(iter(theta.values()))
    return leibniz(exp_in_place(first), theta) if exponential else first
