"""ArviZ, scikit-learn, threads, and what the import loads."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import hscale as hs
from hscale.runtime import serial_blas

X = np.random.default_rng(0).normal(size=(400, 2))
U = stats.norm.cdf(X)
TRIANGLE = shapely.Polygon([(0, 0), (1, 0), (0, 1)])
FITS = {
    "density": lambda **k: hs.fit_density(np.exp(X[:, 0]), (0, None), rng=0, **k),
    "density in 2-D": lambda **k: hs.fit_density(X, rng=0, **k),
    "intensity": lambda **k: hs.fit_intensity(
        U[U.sum(axis=1) < 1], TRIANGLE, covariates={"east": lambda x, y: x}, rng=0, **k
    ),
    "signal": lambda **k: hs.fit_signal(U[:, 0], np.sin(6 * U[:, 0]) + X[:, 1] / 5, rng=0, **k),
}


@pytest.mark.parametrize("kind", FITS)
def test_arviz_finds_that_the_chains_have_mixed(kind):
    fit = FITS[kind](draws=2002)
    tree, name = fit.to_arviz(), kind.split()[0]
    summary = arviz_stats.summary(tree, round_to="none")
    assert len(summary) == 8 + {"density": 0, "intensity": 3, "signal": 1}[name]
    assert (summary["r_hat"] < 1.01).all()
    assert (summary["ess_bulk"] > 400).all()
    points = tree.constant_data["points"].values
    draws = getattr(fit, name).draws(points)
    np.testing.assert_array_equal(tree.posterior[name].sel(chain=1), draws[1:2000:4])
    assert tree.sample_stats["length"].dims == ("chain", "draw", "column")
    if name != "signal":
        assert {"lp", "energy", "diverging", "n_steps"} <= set(tree.sample_stats)
    if name == "intensity":
        assert shapely.contains_xy(TRIANGLE, points).all()


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from(["chain", "draw", "a/b", "point", "7", "x\0"]) | st.text(min_size=1))
def test_users_names_reach_arviz_as_text(name):
    fit = hs.fit_intensity(
        {name: U[:, 0]}, (0, 1), covariates={name: np.sin}, field=False, draws=40, rng=0
    )
    tree = fit.to_arviz([0.5])
    assert list(tree.constant_data["column"].values) == [name]
    assert list(tree.posterior["effect"].values) == ["intercept", name]
    np.testing.assert_array_equal(tree.posterior["effects"][0, :, 1], fit.effects[name][::4])
    assert len(arviz_stats.summary(tree)) == 4


def test_a_named_signal_over_dates_reaches_arviz():
    days = pd.Series(pd.date_range("2020-01-01", periods=400), name="draw")
    fit = hs.fit_signal(days, pd.Series(X[:, 0], name="m/s"), noise=1, draws=40, rng=0)
    tree = fit.to_arviz(["2020-03-01"])
    assert list(tree.posterior) == ["signal"]
    assert tree.constant_data["point_labels"].item() == "2020-03-01"


def test_a_posterior_reaches_arviz():
    scale = hs.CosineScale((3, 2))
    model, prior = hs.PoissonModel(scale), hs.GaussianPrior(scale, 1.5)
    posterior = hs.sample(model, prior, model.statistic(U, exposure=400), rng=0)
    tree = posterior.to_arviz()
    assert tree.posterior["coefficients"].dims == ("chain", "draw", "k1", "k2")
    np.testing.assert_array_equal(tree.sample_stats["lp"], posterior.sample_stats["lp"])
    summary = arviz_stats.summary(tree, round_to="none")
    np.testing.assert_allclose(summary["mean"], posterior.mean.ravel())
    assert (summary["r_hat"] < 1.01).all()


def estimator(**settings):
    return hs.sklearn.BayesianDensity(**{"draws": 100, "random_state": 0} | settings)


def test_the_estimator_scores_better_than_a_kernel_on_skewed_data():
    x = np.exp(X[:, :1])
    ours = cross_val_score(estimator(bounds=(0, None)), x, cv=3, error_score="raise")
    assert ours.sum() > cross_val_score(KernelDensity(bandwidth="scott"), x, cv=3).sum()
    assert ours.sum() / len(x) == pytest.approx(stats.lognorm(1).logpdf(x).mean(), abs=0.05)


def test_the_estimator_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), estimator())
    grid = {"bayesiandensity__alpha": [2, 4]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(5 * X[:, :1])
    best = search.best_estimator_
    assert best[-1].fit_.prior.alpha == search.best_params_["bayesiandensity__alpha"]
    assert best.score_samples([[0]]) == pytest.approx(stats.norm.logpdf(0), abs=0.1)
    assert pickle.loads(pickle.dumps(best)).score(X[:, :1]) == best.score(X[:, :1])
    with pytest.raises(NotFittedError):
        clone(best[-1]).sample()


def test_the_estimators_scores_and_samples():
    frame = pd.DataFrame(X, columns=["a", "b"])
    fitted = estimator(random_state=np.random.RandomState(0)).fit(frame)
    assert fitted.fit_.names == ["a", "b"]
    np.testing.assert_allclose(fitted.score_samples(frame), np.log(fitted.fit_.density.mean(X)))
    assert np.isfinite(fitted.score_samples(frame * 1e6)).all()
    assert fitted.sample().shape == (1, 2)
    np.testing.assert_array_equal(fitted.sample(5, 1), fitted.sample(5, random_state=1))
    bounded = estimator(bounds=(0, 1)).fit(U[:, :1])
    assert bounded.score_samples([[2.0]]) == -np.inf


def test_the_estimator_follows_its_weights():
    x, weights = X[:, :1], np.exp(X[:, 0] / 2)
    sample = estimator().fit(x, sample_weight=weights).sample(20_000, random_state=0)
    assert sample.mean() == pytest.approx(np.average(x[:, 0], weights=weights), abs=0.05)


def test_the_estimator_refuses_too_many_features():
    with pytest.raises(ValueError, match="X must have 1 to 3 features, not 4"):
        estimator().fit(np.hstack([X, U]))


def test_fits_in_threads_equal_the_same_fits_alone():
    def run(kind):
        fit = FITS[kind](draws=40, progress=False)
        return fit.log_evidence, fit._exported().function.draws(fit._landmarks())

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(run, [*FITS] * 2))
    np.testing.assert_equal(together, list(map(run, FITS)) * 2)


def test_any_thread_can_limit_blas_and_give_it_back():
    def limits():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = limits()
    with ThreadPoolExecutor(1) as other:
        assert set(serial_blas(limits)()) == {1}
        assert set(other.submit(serial_blas(limits)).result()) == {1}
        with serial_blas:  # the last to leave is not the thread that came first
            other.submit(serial_blas.__enter__).result()
        other.submit(serial_blas.__exit__).result()
    assert limits() == before


def test_the_import_loads_no_extra():
    code = "import sys, hscale; print(*sys.modules); print(hscale.sklearn.BayesianDensity.__name__)"
    modules, name = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    extras = {"sklearn", "dask", "distributed", "shapely", "matplotlib", "pandas", "polars", "tqdm"}
    extras |= {"arviz_base", "arviz_stats", "xarray", "scipy.stats", "scipy.optimize"}
    assert not extras & set(modules.split())
    assert name == "BayesianDensity"
    assert not hasattr(hs, "absent")
