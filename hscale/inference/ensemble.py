"""Exact chains at each node of the hyperparameters, pooled in proportion to the nodes' weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.defaults import CHAINS
from hscale.inference.diagnostics import Diagnostics, probe_points
from hscale.inference.laplace import Laplace
from hscale.inference.nodes import Pool, choose_nodes, storage
from hscale.inference.preconditioner import Preconditioner, preconditioner
from hscale.inference.sampler import Sampler
from hscale.inference.search import Estimate
from hscale.runtime import Mapper

_BLOCK = 2**22  # doubles of draws that a sampler writes at a time


class _Run:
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

    def settle(self, count: int, each: Mapper, bar: Any) -> None:
        """The first draws, made again with shorter steps while the chains run into walls."""
        for _ in range(defaults.MOST_HALVINGS):
            self.extend(count, each, bar)
            if self.report("diverging").mean() <= defaults.RARE_DIVERGENCES / 2:
                return
            self.sampler.tuning.step_size /= 2
            self.watched, self.reports = self.watched[..., :0], []
        self.extend(count, each, bar)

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
    effects = np.eye(len(quadrature.covariates), len(laplace.mode.u), quadrature.modes)
    return np.vstack([curvature.at_nodes(nodes), effects])


def _diagnose(runs: list[_Run]) -> Diagnostics:
    """R-hat within nodes: each half of each chain visits every node for equally long."""
    values = [run.standardised() for run in runs]
    halves = [v.reshape(len(v), CHAINS, 2, -1) for v in values]
    pooled = np.concatenate(halves, axis=3).reshape(len(values[0]), CHAINS, -1)
    names = ("acceptance_rate", "diverging", "n_steps")
    stats = {name: np.concatenate([run.report(name) for run in runs], axis=1) for name in names}
    return Diagnostics.of_chains(pooled, stats)


def chain_pool(
    estimates: Sequence[Estimate], draws: int, rng: np.random.Generator, each: Mapper, bar: Any
) -> Pool:
    """At least `draws` draws, from chains that run until R-hat is good."""
    nodes = choose_nodes(estimates, draws, bar)
    stores = storage(estimates, nodes)
    runs: list[_Run] = []
    root: Preconditioner | None = None
    for i, node in enumerate(nodes):
        mode, similar = node.laplace.mode, bool(i and nodes[i - 1].index == node.index)
        root = root.like(mode) if root and similar else preconditioner(mode)
        sampler = Sampler(mode, root.root(), CHAINS, rng)
        if similar:
            sampler.warm_up_like(runs[-1].sampler, each, bar.update)
        else:
            sampler.warm_up(None, each, bar.update)
        monitors = runs[-1].monitors if similar else _monitors(node.laplace)
        runs.append(_Run(sampler, monitors, stores[node.index], node.columns))

    weights = np.array([node.weight for node in nodes])
    lengths = np.maximum([node.columns.shape[1] for node in nodes], defaults.FIRST_RUN * weights)
    while True:
        lengths = 2 * np.ceil(lengths / 2).astype(int)
        bar.total = bar.n + CHAINS * int(lengths.sum())
        for run, length in zip(runs, lengths, strict=True):
            (run.extend if run.reports else run.settle)(int(length), each, bar)
        diagnostics = _diagnose(runs)
        done = sum(run.watched.shape[2] for run in runs)
        mixed = diagnostics.rhat < defaults.GOOD_RHAT - 0.001
        if (mixed and diagnostics.ess > 0.6 * min(draws, 1000)) or done > defaults.LONGEST_RUN:
            break
        lengths = done * np.clip((diagnostics.rhat - 1) / 0.007 - 1, 0.4, 2) * weights

    nodes = [replace(node, columns=run.columns) for node, run in zip(nodes, runs, strict=True)]
    total = sum(node.columns.size for node in nodes)
    stats = {name: np.empty(total, values.dtype) for name, values in runs[0].reports[0].items()}
    diagnostics = diagnostics.thinned(draws, CHAINS * done)
    pool = Pool(nodes, stores, np.ones(total), stats, diagnostics, CHAINS * done)
    for node, run in zip(nodes, runs, strict=True):
        for name, values in stats.items():
            values[pool.columns(node)] = run.report(name)[:, run.kept]
    return pool
