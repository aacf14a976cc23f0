"""The pooled draws of a fit, as functions and as a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hscale.checks import Array
from hscale.fits.options import Options
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.geometry.frames import Frame
from hscale.inference.nodes import Pool
from hscale.inference.report import Report
from hscale.inference.search import Estimate


@dataclass(frozen=True, eq=False)
class Outcome:
    """The estimates that got draws, best first, with each one's coefficients as columns.

    Terms that belong to the noise have been taken out of them, and are in `noise` if any model has
    such terms. `order` is how users see the draws.
    """

    estimates: list[Estimate]
    coefficients: list[Array]
    order: Array
    report: Report
    noise: list[Array] | None = None

    @classmethod
    def of(cls, estimates: list[Estimate], pool: Pool, options: Options, unit: float) -> "Outcome":
        """Keep as many of the pool's draws as were asked for."""
        stores, total = pool.coefficients, len(pool.stretches)
        noisy = any(term.noise for e in estimates for term in e.laplace.model.predictor.terms)
        noise = [np.zeros_like(store) for store in stores] if noisy else []
        for node in pool.nodes:
            model, columns = node.laplace.model, node.columns.ravel()
            if any(term.noise for term in model.predictor.terms):
                values, c = model.values(node.laplace.phi), stores[node.index][:, columns]
                stretches = pool.stretches[pool.columns(node).ravel()]
                answer = model.predictor.without_noise(c / stretches, values, options.rng)
                stores[node.index][:, columns] = answer * stretches
                noise[node.index][:, columns] = c - answer * stretches
        order = pool.order.T.ravel()[: options.draws]
        report = _report(estimates, pool, order, unit)
        if len(order) < total:  # chains are of equal length, so a few draws are left over
            kept = np.isin(np.arange(total), order)
            masks = np.split(kept, np.cumsum([store.shape[1] for store in stores[:-1]], dtype=int))
            stores = [store.compress(mask, 1) for store, mask in zip(stores, masks, strict=True)]
            noise = [store.compress(mask, 1) for store, mask in zip(noise, masks, strict=False)]
            order = np.cumsum(kept)[order] - 1
        used = [i for i, store in enumerate(stores) if store.size]
        rest = [noise[i] for i in used] if noisy else None
        return cls([estimates[i] for i in used], [stores[i] for i in used], order, report, rest)

    def field(self, frame: Frame, shifts: Sequence[Array | float], unit: float = 1.0) -> Field:
        """unit · θ + each model's shift, as a function of users' coordinates."""
        predictors = [estimate.laplace.model.predictor for estimate in self.estimates]
        layers = list(dict.fromkeys(own for p in predictors for own in p.extras.slots))
        starts = dict(zip(layers, np.cumsum([0, *(own.count for own in layers)]), strict=False))
        effects, parts = np.zeros((sum(own.count for own in layers), len(self.order))), list[Part]()
        for predictor, c, shift in zip(predictors, self.coefficients, shifts, strict=True):
            extras, first = predictor.extras, sum(len(part.shift) for part in parts)
            rows = unit * c[predictor.modes :].astype(float) / extras.scales[:, None]
            for own, slots in extras.slots.items():
                effects[starts[own] + np.arange(own.count), first : first + c.shape[1]] = rows[
                    slots
                ]
            series = c[: predictor.modes]
            if unit != 1:  # single precision has less range than users' units may need
                series = series.astype(series.dtype if 1e-20 < unit < 1e20 else float, copy=False)
                series *= unit
            shifted = shift - extras.centres @ rows
            parts.append(Part(predictor.axes, series.reshape(*predictor.shape, -1), shifted))
        return Field(frame, tuple(parts), self.order, tuple(layers), effects)


def _hyperparameters(pool: Pool, d: int, unit: float) -> dict[str, Array]:
    """Draws by column. A hyperparameter is 0 in draws that lack its term."""
    total = len(pool.stretches)
    draws = {name: np.zeros((total, d)[: 1 + (name == "length")]) for name in _ALWAYS}
    for node in pool.nodes:
        model, columns = node.laplace.model, pool.columns(node).ravel()
        for h, value in zip(model.hyperparameters, model.values(node.laplace.phi), strict=True):
            own = draws.setdefault(h.name, np.zeros(total if h.axis is None else (total, d)))
            factor = unit * pool.stretches[columns] if h.is_sd else 1
            (own if h.axis is None else own[:, h.axis])[columns] = value * factor
        if (series := model.predictor.series) and series.matern.fixed_alpha:
            draws["alpha"][columns] = series.matern.fixed_alpha
    return {name: v[:, 0] if v.shape[1:] == (1,) else v for name, v in draws.items()}


_ALWAYS = ("amplitude", "length", "alpha")


def _description(estimates: list[Estimate], pool: Pool, unit: float) -> str:
    """Each model that got draws, with its likelihood, terms and priors."""
    lines, total = [], len(pool.stretches)
    for index, estimate in enumerate(estimates):
        nodes = [node for node in pool.nodes if node.index == index]
        if count := sum(node.columns.size for node in nodes):
            model = estimate.candidate.model
            rows = model.describe(unit)
            if absent := sum(probability for probability, _ in model.without_series):
                bare = sum(n.columns.size for n in nodes if not n.laplace.model.predictor.series)
                rows.append(("no series", f"probability {absent:.2g}; {bare / count:.0%} of draws"))
            width = max(len(label) for label, _ in rows)
            lines.append(
                f"θ: {estimate.candidate.name}" + f" ({count / total:.0%})" * (count < total)
            )
            lines += [f"  {label:{width}}  {text}" for label, text in rows]
    return "\n".join(lines)


def _report(estimates: list[Estimate], pool: Pool, order: Array, unit: float) -> Report:
    best, series = estimates[0].laplace, estimates[0].laplace.model.predictor.series
    bases = [axis.basis for axis in best.model.predictor.axes]
    stats = {name: values[order] for name, values in pool.stats.items()}
    hyperparameters = _hyperparameters(pool, len(bases), unit)
    shares = [c.shape[1] / len(pool.stretches) for c in pool.coefficients]
    return Report(
        description=_description(estimates, pool, unit),
        models={e.candidate.name: s for e, s in zip(estimates, shares, strict=True) if s},
        prior=series.matern.settings(best.series_values, bases) if series else None,
        log_evidence=float(np.logaddexp.reduce([e.log_evidence for e in estimates])),
        hyperparameters={name: values[order] for name, values in hyperparameters.items()},
        diagnostics=replace(pool.diagnostics, divergences=int(np.sum(stats.get("diverging", 0)))),
        stats=stats,
    )
