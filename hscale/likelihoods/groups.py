"""Several groups' data. Group g has the coefficients c_0 + c_g: common ones, and its departures."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hscale._core.groups import GroupChains, block_length
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.likelihoods.protocol import Chains, Likelihood, NodalLikelihood


def by_group(c: Array, groups: int) -> Array:
    """Each group's coefficients, as (groups, …, size), from all the blocks along the last axis."""
    blocks = np.moveaxis(c.reshape(*c.shape[:-1], groups + 1, -1), -2, 0)
    return np.add(blocks[1:], blocks[0], order="C")


def _joined(parts: Sequence[Array]) -> Array:
    """The adjoint of `by_group`."""
    return np.concatenate([sum(parts), *parts], axis=-1)


class GroupCurvature:
    """F, from each group's own."""

    def __init__(self, members: Sequence[Any]) -> None:
        self.members, self.shape = members, members[0].shape

    @cached_property
    def value(self) -> float:
        """The log-likelihood."""
        return sum(member.value for member in self.members)

    @cached_property
    def gradient(self) -> Array:
        """Its gradient."""
        return _joined([member.gradient for member in self.members])

    @cached_property
    def diagonal(self) -> Array:
        """The diagonal of F."""
        return _joined([member.diagonal for member in self.members])

    @property
    def typical_rate(self) -> float:
        """That of the common function, about which every group has something to say."""
        return sum(member.typical_rate for member in self.members)

    @property
    def concentration(self) -> float:
        """The greatest of any group."""
        return max(member.concentration for member in self.members)

    @property
    def masses(self) -> Array:
        """The Fisher weights, one group after another."""
        return np.concatenate([member.masses.ravel() for member in self.members])

    def _each(self, rows: Array) -> Any:
        return zip(self.members, by_group(rows, len(self.members)), strict=True)

    def product(self, rows: Array) -> Array:
        """F times each row."""
        return _joined([member.product(own) for member, own in self._each(rows)])

    def skew(self, rows: Array) -> Array:
        """The gradient in c of Σ rowᵀ F row."""
        return _joined([member.skew(own) for member, own in self._each(rows)])

    def at_nodes(self, nodes: Array) -> Array:
        """The functionals of c that give θ at these indices of `masses`."""
        starts = np.cumsum([0, *(member.masses.size for member in self.members)])
        owners = np.searchsorted(starts, nodes, "right") - 1
        parts = np.zeros((len(self.members), len(nodes), len(self.members[0].gradient)))
        for g in np.unique(owners):
            parts[g, owners == g] = self.members[g].at_nodes(nodes[owners == g] - starts[g])
        return _joined(list(parts))


class Grouped(Likelihood):
    """The sum of the `members`' log-likelihoods, which share their hyperparameters."""

    def __init__(self, members: Sequence[Any]) -> None:
        self.members, self.hyperparameters = members, members[0].hyperparameters
        self.name = f"in each of {len(members)} groups, {members[0].name}"

    def given(self, values: Array) -> Self:
        if not len(values):
            return self
        other = copy.copy(self)
        other.members = [self._member_given(g, values) for g in range(len(self.members))]
        return other

    def _member_given(self, group: int, values: Array) -> Any:
        return self.members[group].given(values)

    def expand(self, c: Array) -> GroupCurvature:
        pairs = zip(self.members, by_group(c, len(self.members)), strict=True)
        return GroupCurvature([member.expand(own) for member, own in pairs])


class GaussianGroups(Grouped):
    """As one `GaussianLikelihood`. A noise that is to be learned is `relative` to a common one."""

    gram = None  # no one matrix holds F

    def __init__(self, members: Sequence[Any], relative: Array) -> None:
        super().__init__(members)
        self._relative, self.shape = relative, members[0].shape
        self.n = sum(member.n for member in members)

    def _member_given(self, group: int, values: Array) -> Any:
        return self.members[group].given(values * self._relative[group])

    @property
    def noise(self) -> float:
        """The geometric mean over the rows."""
        return math.exp(sum(m.n * math.log(m.noise) for m in self.members) / self.n)

    @property
    def _factors(self) -> Any:
        noise = self.noise
        return ((member, (noise / member.noise) ** 2) for member in self.members)

    @property
    def sums(self) -> Array:
        """Of y times each function, with each group weighted by its precision."""
        return _joined([member.sums * factor for member, factor in self._factors])

    @property
    def squares(self) -> float:
        """The same of y²."""
        return sum(member.squares * factor for member, factor in self._factors)

    @property
    def curvature(self) -> GroupCurvature:
        """F, which is the same at every c."""
        return GroupCurvature([member.curvature for member in self.members])


class NodalGroups(Grouped, NodalLikelihood):
    """Groups whose posterior takes chains."""

    def __init__(self, members: Sequence[NodalLikelihood]) -> None:
        super().__init__(members)
        first = members[0]
        self.quadrature, self.integrates = first.quadrature, first.integrates
        self.batched = first.batched

    @cached_property
    def flat(self) -> tuple[Array, float]:
        c = np.zeros((len(self.members) + 1) * self.quadrature.size)
        return c, self.expand(c).value

    def values(self, rows: Array) -> Array:
        pairs = zip(self.members, by_group(rows, len(self.members)), strict=True)
        return np.sum([member.values(own) for member, own in pairs], axis=0)

    def chains(self, root: Any, centre: Array, precision: Array, seeds: Array) -> Chains:
        """`root` has a `Root` for each group, as `Arrow.root` makes them."""
        count, size = len(self.members), self.quadrature.size
        plain, zeros = Root(np.ones(size), self.batched), np.zeros(size)
        starts = zip(self.members, by_group(centre, count), strict=True)
        members = [member.chains(plain, own, zeros, seeds) for member, own in starts]
        precisions = paired(precision, count) / np.repeat([1, count], block_length(size))
        whitened = GroupChains(members, root, paired(centre, count), precisions, seeds)
        return _GroupChains(whitened, members, root, centre)


def paired(vector: Array, groups: int) -> Array:
    """For each group, its own block and then the common one, each padded as the chains need."""
    blocks = vector.reshape(groups + 1, -1)
    blocks = np.pad(blocks, [(0, 0), (0, block_length(blocks.shape[1]) - blocks.shape[1])])
    return np.hstack([blocks[1:], np.tile(blocks[0], (groups, 1))])


@dataclass(frozen=True)
class _GroupChains:
    """The compiled chains, with their draws turned into coefficients."""

    whitened: Any
    members: list[Chains]
    roots: list[Root]
    centre: Array

    def run(
        self, steps: Array, angles: Array, reports: Array, draws: Array | None, thin: int, done: int
    ) -> None:
        count, length = len(self.roots), self.roots[0].size // 2
        z = None if draws is None else np.empty((*draws.shape[:2], (count + 1) * length))
        self.whitened.run(steps, angles, reports, z, thin, done)
        for member in self.members:  # no transitions, but any error of a user's function is raised
            member.run(steps[:0], angles[:0], reports[:, :0], None, 1, 0)
        if draws is None or z is None or not z.size:
            return
        z, size = z.reshape(-1, count + 1, length), len(self.centre) // (count + 1)
        c = np.empty((len(z), count + 1, size))
        for g, root in enumerate(self.roots, 1):
            pair = root.apply(np.hstack([z[:, g], z[:, 0]]))
            c[:, g], c[:, 0] = pair[:, :size], pair[:, length : length + size]
        draws[:] = c.reshape(draws.shape) + self.centre
