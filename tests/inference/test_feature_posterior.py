"""Local features' shapes, Bayes factors and chain, against formulas and dense algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from hscale import defaults
from hscale._core.atoms import Kind
from hscale.inference.atoms import Cells, FeaturePosterior
from hscale.terms.atoms import Atoms

SHAPES = {
    Kind.JUMP: lambda u: 1.0 * (u > 0),
    Kind.KINK: lambda u: np.maximum(u, 0),
    Kind.RAMP: stats.norm.cdf,
    Kind.DECAY: lambda u: (u > 0) * np.exp(-u),
    Kind.BUMP: lambda u: np.exp(-(u**2) / 2),
    Kind.CUSP: lambda u: np.exp(-np.abs(u)),
    Kind.BURST: lambda u: np.exp(-(u**2) / 2) * np.cos(3 * u + 1),
}
URN = np.array([defaults.FEATURE_KINDS[kind.name.lower()] for kind in Kind])


@pytest.mark.parametrize("kind", SHAPES)
def test_shapes_and_their_derivatives(kind, rng):
    wave = (3, 1) if kind == Kind.BURST else (0, 0)
    atoms = Atoms(np.array([[kind, 0.4, 0.05, *wave]]), np.array([2.0]), np.array([1]))
    y = rng.permutation(np.linspace(0.003, 1, 97))
    values = atoms.values(y, 0, 2)
    np.testing.assert_allclose(values, [0 * y, 2 * SHAPES[kind]((y - 0.4) / 0.05)], atol=2e-6)
    for k in range(3):
        slope = (atoms.values(y + 1e-7, k, 2) - atoms.values(y - 1e-7, k, 2)) / 2e-7
        np.testing.assert_allclose(atoms.values(y, k + 1, 2), slope, atol=1e-5 * 20 ** (k + 1))


class Problem:
    def __init__(self, rng, n=60, noise=0.3, step=0.0, rescaled=False):
        y, self.weights = np.sort(rng.random(n)), rng.uniform(0.5, 2, n)
        self.design, self.sd = np.cos(np.pi * np.outer(y, range(4))), np.array([1, 0.5, 0.2, 0])
        self.values = step * (y > 0.5) + rng.normal(0, min(noise, 0.3), n)
        self.y, self.noise = y, noise
        cells = Cells(y, self.weights, self.values, 0, n)
        self.posterior = FeaturePosterior(cells, self.design, self.sd, noise, rescaled, rng)

    def covariance(self, codes):
        shapes, sds = self.posterior.set.atoms(codes)
        columns = Atoms(shapes, sds, np.arange(len(sds))).values(self.y, 0, len(sds)).T
        root = np.hstack([self.design * self.sd, columns])
        return root @ root.T + np.diag(self.noise**2 / self.weights)

    def log_evidence(self, codes, rescaled=False):
        covariance = self.covariance(codes)
        misfit = self.values @ np.linalg.solve(covariance, self.values)
        fit = len(self.y) * np.log(misfit) if rescaled else misfit
        return -(fit + np.linalg.slogdet(covariance)[1]) / 2


def from_the_prior(rng, count):
    return np.column_stack([rng.choice(len(URN), count, p=URN / URN.sum()), rng.random((count, 5))])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([0, 500]))
def test_bayes_factors_match_dense_algebra(seed, rescaled, steps):
    rng = np.random.default_rng(seed)
    problem = Problem(rng, step=2, rescaled=rescaled)
    atoms, (new,) = problem.posterior.set, from_the_prior(rng, 1)
    atoms.add(from_the_prior(rng, 4))
    problem.posterior.explore(steps)
    codes = atoms.codes
    present = problem.log_evidence(codes, rescaled)
    added = problem.log_evidence([*codes, new], rescaled)
    assert atoms.gains(new) == pytest.approx(added - present, abs=2e-3)
    for j in range(len(codes)):
        others = np.delete(codes, j, axis=0)
        without = problem.log_evidence(others, rescaled)
        assert atoms.losses[j] == pytest.approx(present - without, abs=2e-3)
        swapped = problem.log_evidence([*others, new], rescaled)
        assert atoms.gains(new, j) == pytest.approx(swapped - without, abs=2e-3)


def test_without_information_the_chain_keeps_to_the_prior(rng):
    posterior = Problem(rng, n=200, noise=1e7).posterior
    _, atoms, _ = posterior.draw(8000, 100)
    counts, odds = np.bincount(atoms.owners, minlength=8000), defaults.FEATURE_ODDS
    geometric = (1 - odds) * odds ** np.arange(4)
    np.testing.assert_allclose(np.bincount(counts)[:4] / 8000, geometric, atol=0.025)
    kinds = np.bincount(atoms.shapes[:, 0].astype(int)) / len(atoms)
    np.testing.assert_allclose(kinds, URN / URN.sum(), atol=0.03)


def test_the_chain_matches_importance_sampling(rng):
    problem = Problem(rng, n=12, step=1.2)  # which leaves room for two atoms
    atoms, odds = problem.posterior.set, defaults.FEATURE_ODDS
    firsts = from_the_prior(rng, 40_000)
    seconds = from_the_prior(rng, 40_000)
    again = rng.random(40_000) < 1 / (URN.sum() + 1)  # the urn then holds the first's kind too
    seconds[again, 0] = firsts[again, 0]
    shapes, sds = atoms.atoms(np.vstack([firsts, seconds]))
    columns = Atoms(shapes, sds, np.arange(len(sds))).values(problem.y, 0, len(sds))
    outer = (columns[:, :, None] * columns[:, None]).reshape(2, -1, 12, 12)
    empty = problem.covariance(np.empty((0, 6)))
    covariances = np.concatenate([[empty], empty + outer[0], empty + outer.sum(axis=0)])
    solved = np.linalg.solve(covariances, problem.values)
    sizes = np.repeat([0, 1, 2], [1, 40_000, 40_000])
    logs = -(solved @ problem.values + np.linalg.slogdet(covariances)[1]) / 2
    logs += sizes * np.log(odds) - np.log(np.bincount(sizes))[sizes]
    weights = np.exp(logs - logsumexp(logs))
    means = problem.values - problem.noise**2 / problem.weights * solved

    c, atoms, _ = problem.posterior.draw(20000, 15)
    found = np.bincount(np.bincount(atoms.owners, minlength=20000)) / 20000
    np.testing.assert_allclose(found, np.bincount(sizes, weights), atol=0.025)
    theta = (problem.design @ c).T + atoms.values(problem.y, 0, 20000)
    np.testing.assert_allclose(theta.mean(axis=0), weights @ means, atol=0.03)


def test_bad_codes_are_refused(rng):
    atoms = Problem(rng).posterior.set
    for code in ([8, 0, 0, 0, 0, 0], [0, 1.5, 0, 0, 0, 0], [0, np.nan, 0, 0, 0, 0]):
        with pytest.raises(ValueError, match="codes must"):
            atoms.gains(np.array(code))
    with pytest.raises(IndexError, match="without"):
        atoms.gains(np.zeros(6), 0)
