"""The arguments that only signals have."""

from typing import Any

import numpy as np

from hscale import checks
from hscale.data.columns import Column
from hscale.data.containers import read_values
from hscale.likelihoods.responses import Response

FAMILIES = ("gaussian", "binomial", "poisson", "angle")
_MOST_PERIODS = 8


def read_family(family: Any, noise: Any, trials: Any, exposure: Any) -> str | Response | None:
    """The family, or None if y is to decide."""
    if isinstance(family, str) and family not in FAMILIES:
        raise ValueError(f"family must be one of {FAMILIES} or an hs.Response, not {family!r}")
    if not isinstance(family, str | Response | None):
        raise TypeError(f"family must be one of {FAMILIES} or an hs.Response, not {family!r}")
    for name, value, own in (("trials", trials, "binomial"), ("exposure", exposure, "poisson")):
        if value is not None and (family := family or own) != own:
            raise ValueError(f'{name} is for family="{own}", so it cannot go with this family')
    if noise is not None and (family := family or "gaussian") not in ("gaussian", "angle"):
        raise ValueError("noise is for Gaussian samples, so it cannot go with this family")
    return family


def read_periods(period: Any, columns: tuple[Column, ...], periodic: bool) -> list[float] | None:
    """In the units of t's floats. None if they are to be found."""
    if period is None:
        return None
    items = list(period) if isinstance(period, list | tuple) or np.ndim(period) else [period]
    if items and (len(columns) > 1 or periodic):
        raise ValueError(
            "period is for signals of one coordinate, or times of events, that are not periodic"
        )
    if len(items) > _MOST_PERIODS:
        raise ValueError(f"period must list at most {_MOST_PERIODS} periods, not {len(items)}")
    periods = []
    for item in items:
        if not np.ndim(item) and read_values("period", [item]).kind == "duration":
            item = columns[0].differences.numbers("period", [item]).item()
        periods.append(checks.positive("period", item))
    if len(set(periods)) < len(periods):
        raise ValueError(f"period lists one period twice: {period!r}")
    return periods
