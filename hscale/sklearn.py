"""A density estimator for scikit-learn, which has to be installed."""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from hscale import checks
from hscale.checks import Array
from hscale.fits.density.entry import fit_density

_BLOCK = 2**21  # draws of the log density that are held at a time


class BayesianDensity(DensityMixin, BaseEstimator):
    """`hscale.fit_density` with the methods of `sklearn.neighbors.KernelDensity`.

    It takes one to three features, and has no bandwidth to choose.

    Parameters
    ----------
    bounds, periodic, basis, alpha, draws, threads
        As for `hscale.fit_density`.
    random_state : int, numpy.random.Generator or numpy.random.RandomState, optional

    Attributes
    ----------
    fit_ : DensityFit
        The whole posterior, with its bands and derivatives.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 1))
    >>> estimator = hs.sklearn.BayesianDensity(random_state=0).fit(X)
    >>> print(np.exp(estimator.score_samples([[0.0]])).round(1), estimator.sample(3).shape)
    [0.4] (3, 1)
    """

    def __init__(
        self,
        *,
        bounds: Any = None,
        periodic: bool | ArrayLike = False,
        basis: str = "cosine",
        alpha: float | None = None,
        draws: int | None = None,
        threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.bounds = bounds
        self.periodic = periodic
        self.basis = basis
        self.alpha = alpha
        self.draws = draws
        self.threads = threads
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit X, of shape (n_samples, n_features). Only the ratios of `sample_weight` matter."""
        self.__dict__.pop("fit_", None)  # a failure must not leave the last fit with new features
        points = validate_data(self, X, ensure_min_samples=2)
        if isinstance(sample_weight, numbers.Real):
            sample_weight = np.full(len(points), checks.positive("sample_weight", sample_weight))
        if points.shape[1] > 3:
            raise ValueError(
                f"X must have 1 to 3 features, not {points.shape[1]}; reduce it first, as with PCA"
            )
        if hasattr(self, "feature_names_in_"):
            points = dict(zip(self.feature_names_in_, points.T, strict=True))
        settings = self.get_params()
        rng = _generator(settings.pop("random_state"))
        self.fit_ = fit_density(points, weights=sample_weight, progress=False, rng=rng, **settings)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    @np.errstate(under="ignore")
    def score_samples(self, X: ArrayLike) -> Array:
        """The log of the posterior mean density at each row. It is −∞ only outside the bounds.

        On a point mass it has that mass' probability, times the density of any other coordinates.
        """
        check_is_fitted(self)
        points, draws = validate_data(self, X, reset=False), len(self.fit_.field.order)
        # Averaging in logs keeps a far outlier's score finite where its density underflows.
        blocks = np.array_split(points, 1 + len(points) * draws // _BLOCK)
        totals = [logsumexp(self.fit_.log_density.draws(block), axis=0) for block in blocks]
        scores, masses = np.concatenate(totals) - np.log(draws), self.fit_.atom_draws.mean(axis=1)
        free = np.isnan(self.fit_.atom_values)
        for atom in np.argsort(-free.sum(axis=1)):  # a point overrides the line that it lies on
            axes = np.flatnonzero(free[atom])
            on = ((points == self.fit_.atom_values[atom]) | free[atom]).all(axis=1)
            scores[on] = np.log(masses[atom])
            if axes.size and on.any():
                density = self.fit_.marginal(axes.tolist()).mean(points[np.ix_(on, axes)])
                scores[on] += np.log(density / (1 - masses.sum()) + 1e-300)
        return scores

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The total of `score_samples`."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """New rows from the posterior predictive, of shape (n_samples, n_features)."""
        check_is_fitted(self)
        size = checks.integer("n_samples", n_samples, 0)
        return self.fit_.sample(size, _generator(random_state)).reshape(size, self.n_features_in_)


def _generator(random_state: Any) -> np.random.Generator:
    # None means NumPy's global state. No RandomState can spawn the chains' streams.
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31, size=4)
    return checks.generator(random_state, "random_state")
