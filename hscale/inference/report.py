"""What a fit keeps of how it was made."""

from dataclasses import dataclass

from hscale.checks import Array
from hscale.inference.diagnostics import Diagnostics
from hscale.priors.matern import PriorSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """`hyperparameters` and the sampler's `stats` have one row for each draw."""

    description: str
    models: dict[str, float]  # each one's share of the draws
    prior: PriorSettings | None
    log_evidence: float
    hyperparameters: dict[str, Array]
    diagnostics: Diagnostics
    stats: dict[str, Array]
