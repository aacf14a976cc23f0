"""Measured contraction rates beside the theorem's."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Seed
from hscale.theory import rates
from hscale.theory.checkpoints import Place
from hscale.theory.distances import conjugate_log_terms, log_variance, tail_terms
from hscale.theory.losses import Loss, by_name, check_losses, counts_tail
from hscale.theory.models import Model, WhiteNoiseModel
from hscale.theory.models.points import PointModel
from hscale.theory.modes import free_weights
from hscale.theory.rate_study import ContractionStudy, Plan
from hscale.theory.repeats import Case, Priors, list_cases, repeat, warn_of
from hscale.theory.split import POSTERIOR, Estimator, RateExperiment, order_name
from hscale.theory.truths import Truth, smoothness

_HARMLESS = 0.1  # share of a squared distance that may be left out: 5% of the distance


def _check_implied_tail(case: Case, beta: float, s: float) -> None:
    """Refuse plain coefficients if the tail that beta gives them would change a distance."""
    model, laws = case.model, case.prior.laws
    prior = case.prior.given(**{name: law.median for name, law in laws.items()})
    if s >= (prior.regularity or math.inf):
        return
    eigenvalues, implied = (
        model.scale.eigenvalues.ravel(),
        Truth.continuing(model.scale, case.c0, beta),
    )
    log_n = math.log(case.precision) + np.nan_to_num(model.log_gain(eigenvalues), neginf=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = log_variance(prior.density, np.log(free_weights(model, prior)), log_n)
        logs = conjugate_log_terms(variances, np.log(np.abs(case.c0.ravel())), log_n)
    far = tail_terms(model, prior, implied, case.precision, s)
    share = far.bias / (np.nansum(np.exp(logs + 2 * s * np.log(eigenvalues))) + sum(far) or 1)
    if share > _HARMLESS:
        raise ValueError(
            f"truth is plain coefficients, which stop at the scale, but with beta={beta:g} about "
            f"{share:.0%} of the squared distance at n = {case.n:g} would lie beyond it; use "
            "hs.Truth.from_function, a larger scale, or tail=False"
        )


def _theory(case: Case, beta: float, s: float) -> float:
    """The slope of the distance in H_s, under a prior that is the same at every n."""
    alpha, law = case.prior.regularity, case.prior.laws.get(case.prior.ORDER)
    if law is not None and law.low < beta < law.high:  # the prior adapts, up to logarithms
        alpha = beta
    elif case.prior.laws:
        alpha = None
    if alpha is None or s >= min(alpha, beta):
        return math.nan
    return -rates.exponent(alpha, beta, s, case.model.scale.d, case.model.ill_posedness)


def _slopes(
    case: Case,
    fixed: bool,
    beta: float,
    orders: Mapping[str, float],
    losses: Mapping[str, Loss],
    given: Mapping[str, float] | None,
) -> dict[str, float]:
    """The theorems' slopes by loss. A divergence is a power of a Sobolev distance."""
    model = case.model
    powers = {name: (1, s) for name, s in orders.items()}
    if isinstance(model, PointModel | WhiteNoiseModel):
        seen = {
            "hellinger": (1, -model.ill_posedness),
            "kl": (2, -model.ill_posedness),
            "fisher": (2, 1),
        }
        powers |= {name: seen[v] for name, v in losses.items() if isinstance(v, str) and v in seen}
    slopes = {name: power * _theory(case, beta, s) for name, (power, s) in powers.items() if fixed}
    checks.instance("theory", given or {}, Mapping)
    for name, slope in (given or {}).items():
        if name not in orders and name not in losses:
            raise ValueError(f"theory must name losses among {[*orders, *losses]}, not {name!r}")
        slopes[name] = checks.real(f"theory[{name!r}]", slope)
    return slopes


def _notes(case: Case, fixed: bool, beta: float) -> list[str]:
    notes, model, alpha = [], case.model, case.prior.regularity
    if not fixed or math.isnan(_theory(case, beta, -1)):
        return ["no theorem's slopes are known here; theory= takes yours"]
    if alpha is None:
        return [
            "the theorem's slopes are the minimax ones, which adaptation attains up to logarithms"
        ]
    if not (conditions := rates.contraction_conditions(model, alpha, beta)):
        notes.append(f"the rate is not proved here, as {conditions}")
    if isinstance(model, WhiteNoiseModel) and model.multipliers is None:
        notes.append("the theorem is for multipliers, so p is read off the operator's columns")
    if case.prior.density is not None:
        notes.append("the theorem is for Gaussian priors")
    if beta == math.inf:
        notes.append("the theorem's slopes assume a truth at least as smooth as the prior")
    elif alpha != beta:
        kind = "undersmooths" if alpha < beta else "oversmooths"
        notes.append(f"the prior {kind}, so the theorem is only an upper bound, not minimax")
    return notes


def _title(case: Case, fixed: bool, beta: float) -> str:
    model, alpha = case.model, case.prior.regularity if fixed else None
    parts = [model.kind[0].upper() + model.kind[1:], f"d = {model.scale.d}"]
    numbers = {"p": model.ill_posedness, "α": alpha, "β": beta}
    return ", ".join(parts + [f"{k} = {x:g}" for k, x in numbers.items() if x and math.isfinite(x)])


def contraction_study(
    model: Model,
    prior: Priors,
    truth: Truth | ArrayLike,
    sizes: ArrayLike,
    orders: Sequence[float] | float | None = None,
    repeats: int = 20,
    rng: Seed = None,
    *,
    losses: Mapping[str, Loss] | Sequence[str] | None = None,
    estimators: Mapping[str, Estimator] | None = None,
    theory: Mapping[str, float] | None = None,
    beta: float | None = None,
    draws: int = 200,
    tail: bool = True,
    executor: Executor | None = None,
    checkpoint: Place = None,
    progress: bool | None = None,
) -> ContractionStudy:
    """Simulate ε_n = E W₂(posterior, truth) in H_s, and fit its slope against n on log-log axes.

    The statistic is simulated directly, so n = 10¹² costs no more than n = 10³. The study warns if
    the scale is too small for the largest n, and if a repeat fails, which loses no other.

    Parameters
    ----------
    model, prior
        On the same scale. The prior may be a function of n that returns one. A `SeriesPrior` is
        compared with the rate for alpha = gamma.
    truth : Truth or array_like
        Plain coefficients are taken to be zero beyond the scale. A density's constant is ignored.
    sizes : array_like
        At least two sample sizes. A density's are rounded to whole numbers.
    orders : sequence of float, optional
        Sobolev orders s < min(alpha, beta), which may be negative. By default 0, and 1 if it fits.
    repeats : int
        Data sets at each size.
    rng : int or numpy.random.Generator, optional
    losses : list or dict, optional
        Further losses: "sup", "hellinger", "kl", "fisher", or by name any `loss(c, c0)`. As with
        W₂, the posterior's is the root mean square over its draws.
    estimators : dict, optional
        Rivals for the same data sets, by name: `estimator(statistic)` returns coefficients. The
        word "mean" in place of a function gives the posterior mean.
    theory : dict, optional
        The slopes of your own theorem, by loss, such as {"H_0": -1 / 3}.
    beta : float, optional
        The smoothness that plain coefficients stand for. By default, at least the prior's. They are
        refused if the tail that it implies would matter.
    draws : int
        Posterior draws for each data set, where there is no closed form.
    tail : bool
        Count the prior and the truth beyond the scale, as `wasserstein` does.
    executor : concurrent.futures.Executor, optional
        Threads, processes or a Dask client's executor. The results do not depend on it.
    checkpoint : path, optional
        Each repeat is saved there as it ends, and the same call resumes, with the same results. It
        may ask for more repeats, or append sizes. Changes inside your functions go unnoticed.
    progress : bool, optional
        By default a bar appears after two seconds.

    Examples
    --------
    >>> scale = hs.WaveletScale(256)
    >>> model, prior = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, alpha=2)
    >>> study = hs.contraction_study(model, prior, hs.Truth(scale, 2), [1e6, 1e9, 1e12], rng=0)
    >>> study.slopes.round(2), study.theory
    (array([-0.4, -0.2]), array([-0.4, -0.2]))
    """
    cases, draws = list_cases(model, prior, truth, sizes), checks.integer("draws", draws, 8)
    if len({case.n for case in cases}) < 2:
        raise ValueError(f"sizes must hold two different sizes or more for a slope, not {sizes!s}")
    plain, function = not isinstance(truth, Truth), getattr(truth, "function", None)
    if beta is not None and not plain and function is None:
        raise ValueError(
            "beta is only for plain coefficients and functions: this Truth has its own"
        )
    beta = smoothness(truth) if beta is None else rates.check_smoothness(beta)
    alpha = min(case.prior.regularity or math.inf for case in cases)
    if orders is None:  # a function's beta is an estimate, and may be just above the true one
        least = min(cases[0].prior.regularity or 0, alpha, beta - 0.1 * (function is not None))
        orders = [0, 1] if least > 1 else [0]
    listed = [rates.check_order("orders", s, alpha, beta, -math.inf) for s in np.ravel(orders)]
    by_order, own = {order_name(s): s for s in listed}, check_losses(model, losses)
    rivals, names = by_name("estimators", estimators, ["mean"]), (*by_order, *own)
    if not names:
        raise ValueError("orders is empty, and there are no losses")
    if taken := (own.keys() & by_order.keys()) | (rivals.keys() & {POSTERIOR}):
        raise ValueError(f"losses and estimators must not take the name {taken.pop()!r}")
    if plain and tail and beta < math.inf:
        _check_implied_tail(max(cases, key=lambda case: case.n), beta, max(listed, default=0))

    fixed = not callable(prior)
    slopes = _slopes(cases[0], fixed, beta, by_order, own, theory)
    blind = [k for k, loss in own.items() if not counts_tail(model, cases[0].truth, loss)]
    notes = [] if theory else _notes(cases[0], fixed, beta)
    kept, title = tuple(by_order.values()), _title(cases[0], fixed, beta)
    plan = Plan(title, kept, (POSTERIOR, *rivals), names, slopes, tuple(notes), tuple(blind), tail)
    experiments = [RateExperiment(case, kept, draws, tail, own, rivals) for case in cases]
    runs = repeat(experiments, repeats, rng, executor, checkpoint, progress)
    study = ContractionStudy(
        plan, runs, {e.case.n: e.case.describe() | e.describe() for e in experiments}
    )
    warn_of(study.faults)
    return study
