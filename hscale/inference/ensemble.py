"""Exact chains at each node of the hyperparameters, pooled in proportion to the nodes' weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.inference.diagnostics import Diagnostics, probe_points
from hscale.inference.hyperparameters import Laplace
from hscale.inference.preconditioner import Preconditioner, preconditioner
from hscale.inference.sampler import Sampler
from hscale.inference.search import Estimate
from hscale.runtime import Mapper

CHAINS = 4
GOOD_RHAT = 1.01
_TEMPERATURE = 1.5  # each evidence is approximate, so their differences are not taken at face value
_LEAST_WEIGHT = 0.04
_FIRST_RUN = 450  # transitions in each chain before R-hat is first looked at
_LONGEST_RUN = 12000
_BLOCK = 2**22  # doubles of draws that a sampler writes at a time


@dataclass(frozen=True, eq=False)
class Pool:
    """Draws from several models. `order` lists their columns, side by side, as (chain, draw)."""

    coefficients: list[Array]  # for each model, (coefficients, columns)
    phi: list[Array]  # for each model, (hyperparameters, columns)
    order: Array
    stats: dict[str, Array]  # by column
    diagnostics: Diagnostics


def allocate(total: int, weights: Array) -> Array:
    """Whole numbers in proportion to the weights that add up to `total`."""
    return np.diff(np.round(total * np.cumsum(weights) / weights.sum()), prepend=0).astype(int)


def storage(size: int, columns: int) -> Array:
    """Room for draws. Large ones are kept in single precision, far finer than their spread."""
    return np.empty((size, columns), np.float32 if size * columns > 2**24 else float)


def interleave(blocks: Sequence[Array]) -> Array:
    """Merge (chain, draw) blocks evenly, so that any stretch of draws is representative."""
    when = np.concatenate([(np.arange(b.shape[1]) + 0.5) / b.shape[1] for b in blocks])
    return np.concatenate(blocks, axis=1)[:, np.argsort(when, kind="stable")]


class _Node:
    """The chains at one node, and an evenly spaced selection of their draws so far."""

    def __init__(self, sampler: Sampler, monitors: Array, store: Array, columns: Array) -> None:
        self.sampler, self.monitors, self.store, self.columns = sampler, monitors, store, columns
        self.watched = np.empty((len(monitors) + 1, CHAINS, 0))
        self.reports: list[dict[str, Array]] = []
        self.kept = np.zeros(columns.shape[1], int)

    def extend(self, count: int, each: Mapper, bar: Any) -> None:
        """Run on, and let new draws replace their share of those that are kept."""
        done, total = self.watched.shape[2], len(self.kept)
        fresh = round(total * count / (done + count))
        if fresh < total:
            order = np.argsort(np.isin(np.arange(total), _evenly(fresh, total)), kind="stable")
            self.columns, self.kept = self.columns[:, order], self.kept[order]
        self.kept[total - fresh :] = done + _evenly(fresh, count)

        step = max(1, _BLOCK // (CHAINS * self.sampler.size))
        buffer, watched = np.empty((CHAINS, min(step, count), self.sampler.size)), [self.watched]
        for first in range(done, done + count, step):
            block = buffer[:, : done + count - first]
            report = self.sampler.run(block.shape[1], each, bar.update, block)
            self.reports.append(report)
            watched.append(np.dstack([block @ self.monitors.T, report["lp"]]).transpose(2, 0, 1))
            wanted = (first <= self.kept) & (self.kept < first + block.shape[1])
            self.store.T[self.columns[:, wanted]] = block[:, self.kept[wanted] - first]
        self.watched = np.concatenate(watched, axis=2)

    def report(self, name: str) -> Array:
        """One of the sampler's statistics, for every transition."""
        return np.concatenate([report[name] for report in self.reports], axis=1)

    def standardised(self) -> Array:
        """The watched quantities without what is particular to this node."""
        rows = self.watched.reshape(len(self.watched), -1)
        rows = rows - rows.mean(axis=1, keepdims=True)
        rows /= np.sqrt(np.vecdot(rows, rows) / rows.shape[1])[:, None] + 1e-300
        return rows.reshape(self.watched.shape)


def _evenly(count: int, total: int) -> Array:
    return ((np.arange(count) + 0.5) * total / max(count, 1)).astype(int)


def _monitors(laplace: Laplace) -> Array:
    """Functionals to judge the chains by: θ where the points are and in between, and effects."""
    likelihood, curvature = laplace.mode.likelihood, laplace.mode.hessian.curvature
    quadrature, masses = likelihood.quadrature, curvature.masses
    levels = probe_points(8, 1)[:, 0]
    cumulative = [np.cumsum(masses**power) for power in (1, 0.25)]
    nodes = np.concatenate([np.searchsorted(total, levels * total[-1]) for total in cumulative])
    effects = np.eye(len(quadrature.covariates), quadrature.size, quadrature.modes)
    theta = quadrature.at_nodes(nodes) - likelihood.normalised * curvature.mean
    return np.vstack([theta, effects])


def _nodes(candidates: Sequence[Estimate], bar: Any) -> tuple[list[tuple[int, Laplace]], Array]:
    """Each node worth running, with its model's index, and their weights."""
    evidence = np.array([candidate.log_evidence for candidate in candidates]) / _TEMPERATURE
    shares = np.exp(evidence - np.logaddexp.reduce(evidence))
    nodes, weights = [], []
    for model, (candidate, share) in enumerate(zip(candidates, shares, strict=True)):
        if share < 2 * _LEAST_WEIGHT:
            continue
        points, within = [candidate.laplace], np.ones(1)
        if share > 0.25:
            points, within = candidate.nodes(lambda: bar.update(0))
        kept = share * within >= min(_LEAST_WEIGHT / 2, share * within.max())
        nodes += [(model, point) for point, keep in zip(points, kept, strict=True) if keep]
        weights += list(share * within[kept] / within[kept].sum())
    return nodes, np.array(weights) / sum(weights)


def _diagnose(nodes: list[_Node]) -> Diagnostics:
    """R-hat within nodes: each half of each chain visits every node for equally long."""
    values = [node.standardised() for node in nodes]
    halves = [v.reshape(len(v), CHAINS, 2, -1) for v in values]
    pooled = np.concatenate(halves, axis=3).reshape(len(values[0]), CHAINS, -1)
    names = ("acceptance_rate", "diverging", "n_steps")
    stats = {name: np.concatenate([node.report(name) for node in nodes], axis=1) for name in names}
    return Diagnostics.of_chains(pooled, stats)


def sample_pool(
    candidates: Sequence[Estimate], draws: int, rng: np.random.Generator, each: Mapper, bar: Any
) -> Pool:
    """At least `draws` draws, from chains that run until R-hat is good."""
    points, weights = _nodes(candidates, bar)
    counts = allocate(math.ceil(draws / CHAINS), weights)
    models = np.array([model for model, _ in points])
    stores = [
        storage(len(candidate.laplace.mode.u), CHAINS * counts[models == model].sum())
        for model, candidate in enumerate(candidates)
    ]
    phi = [
        np.empty((len(c.laplace.phi), s.shape[1])) for c, s in zip(candidates, stores, strict=True)
    ]
    nodes: list[_Node] = []
    roots: list[Preconditioner] = []
    for i, (model, laplace) in enumerate(points):
        first = CHAINS * counts[:i][models[:i] == model].sum()
        columns = first + np.arange(CHAINS * counts[i]).reshape(CHAINS, -1)
        phi[model][:, columns.ravel()] = laplace.phi[:, None]
        similar = bool(i and models[i - 1] == model)
        roots.append(roots[-1].like(laplace.mode) if similar else preconditioner(laplace.mode))
        sampler = Sampler(laplace.mode, roots[-1].root(), CHAINS, rng)
        del roots[:-1]
        if similar:
            sampler.warm_up_like(nodes[-1].sampler, each, bar.update)
            monitors = nodes[-1].monitors
        else:
            sampler.warm_up(None, each, bar.update)
            monitors = _monitors(laplace)
        nodes.append(_Node(sampler, monitors, stores[model], columns))

    lengths = np.maximum(counts, _FIRST_RUN * weights)
    while True:
        lengths = 2 * np.ceil(lengths / 2).astype(int)
        bar.total = bar.n + CHAINS * int(lengths.sum())
        for node, length in zip(nodes, lengths, strict=True):
            node.extend(int(length), each, bar)
        diagnostics = _diagnose(nodes)
        done = sum(node.watched.shape[2] for node in nodes)
        good = diagnostics.rhat < GOOD_RHAT - 0.001 and diagnostics.ess > 0.6 * min(draws, 1000)
        if good or done > _LONGEST_RUN:
            break
        lengths = done * np.clip((diagnostics.rhat - 1) / 0.007 - 1, 0.4, 2) * weights
    return _pool(nodes, models, stores, phi, diagnostics.thinned(draws, CHAINS * done))


def _pool(
    nodes: list[_Node],
    models: Array,
    stores: list[Array],
    phi: list[Array],
    diagnostics: Diagnostics,
) -> Pool:
    starts = np.cumsum([0] + [store.shape[1] for store in stores])
    blocks = [starts[model] + node.columns for model, node in zip(models, nodes, strict=True)]
    stats = {name: np.empty(starts[-1], v.dtype) for name, v in nodes[0].reports[0].items()}
    for node, columns in zip(nodes, blocks, strict=True):
        for name, values in stats.items():
            values[columns] = node.report(name)[:, node.kept]
    return Pool(stores, phi, interleave([b for b in blocks if b.size]), stats, diagnostics)
