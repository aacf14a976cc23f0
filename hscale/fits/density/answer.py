"""From a density's draws to what users see."""

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.fits.density.candidate import DensityCandidate
from hscale.fits.density.circle import rolled
from hscale.fits.density.data import DensityData
from hscale.fits.density.polygon import polygon_distribution
from hscale.fits.density.recorded import no_recording, record
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.functions.distribution import Distribution
from hscale.functions.sources import View
from hscale.geometry.windows import Window
from hscale.results.density import DensityFit


def density_fit(
    data: DensityData,
    outcome: Outcome,
    polygon: Window | None,
    options: Options,
    shown: DensityData,
) -> DensityFit:
    """The fit of these data, whose plots span those that are `shown`."""
    columns, d = data.table.columns, data.frame.d
    if polygon is None:
        smooth = _normalised(data, outcome)
        view = _view(shown, smooth.panels[0])
    else:
        smooth, view = polygon_distribution(outcome, polygon), View(columns, polygon, True)
    if data.describes_rows:
        recorded = record(data, smooth, view, options.rng)
    else:
        recorded = no_recording(d, options.draws)
    if recorded.faults:
        checks.warn("the fit disagrees with its data: " + "; ".join(recorded.faults))
    atoms = recorded.probabilities.sum(axis=0).clip(0, 1 - 1e-15)
    return DensityFit(
        field=smooth.field.shifted(np.log1p(-atoms)),
        view=view,
        report=outcome.report,
        count=data.overview.count,
        missing=data.missing,
        threads=options.threads,
        progress=options.progress,
        panels=smooth.panels,
        effective_count=data.tempering * data.overview.mass,
        histogram=_histogram(data, view) if d == 1 and data.smooth.mass else None,
        law=recorded.law,
        atom_values=recorded.atoms,
        atom_draws=recorded.probabilities,
        roundings=data.roundings,
    )


def _normalised(data: DensityData, outcome: Outcome) -> Distribution:
    shifts, panels = [], []
    for estimate, coefficients in zip(outcome.estimates, outcome.coefficients, strict=True):
        assert isinstance(estimate.candidate, DensityCandidate)
        frame = estimate.candidate.data.frame
        shift, edges = estimate.candidate.normalised(coefficients)
        shifts.append(shift)
        panels.append(edges)
    found = Distribution(outcome.field(frame, shifts), tuple(panels))
    return found if frame.periodic[0] == data.frame.periodic[0] else rolled(found, data.frame)


def _view(data: DensityData, panels: tuple[Array, ...]) -> View:
    """The middle 99.8% of the data and a margin, which is less if the tails are heavy."""
    frame, (points, masses) = data.frame, data.smooth.outline()
    ends = np.quantile(points, [0.001, 0.25, 0.75, 0.999], 0, weights=masses, method="inverted_cdf")
    reach = 12 * np.where(ends[2] > ends[1], ends[2] - ends[1], np.inf)
    first, last = np.maximum(ends[0], ends[1] - reach), np.minimum(ends[3], ends[2] + reach)
    margin = np.maximum(0.12 * (last - first), 0.3 / frame.matrix.diagonal() * (last == first))
    margin = np.maximum(margin, [recording.grid.resolution for recording in data.recordings])
    low = np.where(frame.periodic, frame.low, np.maximum(first - margin, frame.low))
    high = np.where(frame.periodic, frame.high, np.minimum(last + margin, frame.high))
    detail = frame.restore(panels[0][:, None])[:, 0] if frame.d == 1 else None
    if detail is not None:
        detail = np.r_[low, detail[(low < detail) & (detail < high)], high]
    return View(frame.columns, Window(low, high), detail=detail)


def _histogram(data: DensityData, view: View) -> tuple[Array, Array]:
    """The heights and edges of a histogram of the rows that are no point mass."""
    frame, grid = data.frame, data.recordings[0].grid
    (low,), (high,) = view.window.low, view.window.high
    x, masses = data.smooth.outline()
    width = (high - low) / np.clip(3 * min(data.n, len(x) * 50) ** 0.4, 12, 80)
    if grid.spacing:  # whole cells, or the bars would form a comb
        width = grid.spacing * np.ceil(width / grid.spacing)
        low -= (low - grid.origin - grid.spacing / 2) % grid.spacing
    edges = np.arange(low, high + width, width) if grid.edges is None else grid.edges
    edges = np.clip(edges, frame.low[0], frame.high[0])
    edges = edges[np.append(np.diff(edges) > 1e-6 * width, True)]
    masses = np.histogram(frame.wrap(x)[:, 0], edges, weights=masses)[0]
    return masses * data.smooth.mass / data.overview.mass / np.diff(edges), edges
