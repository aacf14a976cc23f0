"""The log odds of one group against the rest, from the logs of their densities or intensities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array, Order
from hscale.functions.arithmetic import Formula
from hscale.functions.derivatives import Derivatives, composed, orders_below
from hscale.functions.sources import View


@dataclass(frozen=True, eq=False)
class LogOdds(Formula):
    """θ_0 + a_0 − log Σ_{g > 0} exp(θ_g + a_g), where the `log_weights` a are (groups, draws)."""

    logs: tuple[Formula, ...]
    log_weights: Array
    view: View

    @property
    def order(self) -> Array:
        return self.logs[0].order

    def derivatives(self, points: Array, orders: Sequence[Order]) -> Derivatives:
        below = orders_below(tuple(np.max(orders, axis=0).tolist()))
        zero, depth = below[0], sum(below[-1])
        own, *others = (log.derivatives(points, below) for log in self.logs)
        levels = [theta[zero] + a for theta, a in zip(others, self.log_weights[1:], strict=True)]
        top = np.max(levels, axis=0)  # far in their tails all the densities underflow
        terms = [
            composed([np.exp(level - top)] * (depth + 1), theta)
            for level, theta in zip(levels, others, strict=True)
        ]
        total = {order: np.sum([term[order] for term in terms], axis=0) for order in below}
        slopes = [-math.factorial(k) / (-total[zero]) ** (k + 1) for k in range(depth)]
        rest = composed([np.log(total[zero]) + top - self.log_weights[0], *slopes], total)
        return {order: own[order] - rest[order] for order in below}

    def beyond(self, points: Array, order: Order) -> tuple[Array, float]:
        return np.any([log.beyond(points, order)[0] for log in self.logs], axis=0), math.nan

    def check(self, order: Order) -> None:
        self.logs[0].check(order)

    @property
    def batch(self) -> int:
        return max(1, 4 * super().batch // len(self.logs))
