"""The models and values of φ at which draws are made, and the draws pooled by their weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.defaults import CHAINS
from hscale.inference.conjugate import Conjugate
from hscale.inference.diagnostics import Diagnostics
from hscale.inference.laplace import Laplace
from hscale.inference.search import Estimate
from hscale.runtime import Mapper


@dataclass(frozen=True, eq=False)
class Node:
    """One φ of the estimate with this `index`, and the `columns` of its draws as (chain, draw)."""

    index: int
    laplace: Laplace
    weight: float
    columns: Array


@dataclass(frozen=True, eq=False)
class Pool:
    """Draws from several models, whose columns are counted on from one model to the next."""

    nodes: list[Node]
    coefficients: list[Array]  # for each model, (coefficients, columns)
    stretches: Array  # by column, the factor on the standard deviations of its node
    stats: dict[str, Array]  # by column
    diagnostics: Diagnostics
    transitions: int = 0  # of all the chains, whether kept or not

    def columns(self, node: Node) -> Array:
        """A node's, among all the models'."""
        return node.columns + sum(store.shape[1] for store in self.coefficients[: node.index])

    @property
    def order(self) -> Array:
        """All columns as (chain, draw), merged so that any stretch of draws is representative."""
        blocks = [self.columns(node) for node in self.nodes if node.columns.size]
        when = np.concatenate([(np.arange(b.shape[1]) + 0.5) / b.shape[1] for b in blocks])
        return np.concatenate(blocks, axis=1)[:, np.argsort(when, kind="stable")]


def choose_nodes(estimates: Sequence[Estimate], draws: int, bar: Any) -> list[Node]:
    """Each node worth running, with draws in proportion to its weight."""
    evidence = np.array([estimate.log_evidence for estimate in estimates]) / defaults.TEMPERATURE
    shares = np.exp(evidence - np.logaddexp.reduce(evidence))
    # Independent draws need no warm-up, so they are worth making at any node.
    least = 0 if isinstance(estimates[0].laplace, Conjugate) else defaults.LEAST_WEIGHT
    chosen, weights = [], []
    for index, (estimate, share) in enumerate(zip(estimates, shares, strict=True)):
        if share < 2 * defaults.LEAST_WEIGHT:
            continue
        points, within = [estimate.laplace], np.ones(1)
        if share > 0.25:
            points, within = estimate.nodes(lambda: bar.update(0))
        # The mode stands for those of its nodes that are too light, lest the series be lost.
        light = (share * within < least / 2) & [p.model is points[0].model for p in points]
        within = np.r_[within[0] + within[1:] @ light[1:], within[1:] * ~light[1:]]
        kept = share * within >= min(least / 2, share * within.max())
        chosen += [(index, point) for point, keep in zip(points, kept, strict=True) if keep]
        weights += list(share * within[kept] / within[kept].sum())
    shares = np.array(weights) / sum(weights)
    counts = np.diff(np.round(math.ceil(draws / CHAINS) * np.cumsum(shares)), prepend=0)
    nodes, used = [], [0] * len(estimates)
    for (index, point), share, count in zip(chosen, shares, CHAINS * counts, strict=True):
        columns = used[index] + np.arange(int(count)).reshape(CHAINS, -1)
        used[index] += columns.size
        nodes.append(Node(index, point, share, columns))
    return nodes


def storage(estimates: Sequence[Estimate], nodes: list[Node]) -> list[Array]:
    """Room for draws. Large ones are kept in single precision, far finer than their spread."""
    shapes = [
        (len(estimate.laplace.mode.u), sum(n.columns.size for n in nodes if n.index == index))
        for index, estimate in enumerate(estimates)
    ]
    return [np.empty(shape, np.float32 if math.prod(shape) > 2**24 else float) for shape in shapes]


def independent_pool(
    estimates: Sequence[Estimate], draws: int, rng: np.random.Generator, each: Mapper, bar: Any
) -> Pool:
    """At least `draws` exact draws, for models whose likelihood is Gaussian."""
    nodes = choose_nodes(estimates, draws, bar)
    stores, total = storage(estimates, nodes), sum(node.columns.size for node in nodes)
    pool = Pool(nodes, stores, np.empty(total), {}, Diagnostics.of_independent(draws))
    bar.total = bar.n + total
    for node in (node for node in nodes if node.columns.size):
        point = node.laplace
        assert isinstance(point, Conjugate)
        out = stores[node.index][:, node.columns.min() : node.columns.max() + 1]
        point.fill(out, rng, each, bar)
        stretches = point.stretches(estimates[node.index].laplace, node.columns.size, rng)
        pool.stretches[pool.columns(node).ravel()] = stretches
        out *= stretches
        out += np.outer(point.mode.c, 1 - stretches)
    return pool
