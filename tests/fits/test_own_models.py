"""A term and a likelihood that hscale has never seen, against brute force."""

import inspect
from dataclasses import dataclass

import numpy as np
import own_likelihood
import own_term
import pytest
from own_likelihood import Gamma
from own_term import Bumps
from scipy import stats
from scipy.special import logsumexp

import hscale as hs
from hscale.data.observations import open_table
from hscale.fits import pipeline
from hscale.fits.options import Options
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.responses import ResponseRows
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate
from hscale.inference.model import Model
from hscale.scales.cosine import CosineBasis
from hscale.terms.axes import Axis
from hscale.terms.predictor import Predictor


@dataclass(frozen=True, eq=False, kw_only=True)
class Given(Candidate):
    """A model with no series, and so with nothing to resize."""

    given: Model
    most_functions = 1

    def build(self):
        return self.given

    def limits(self, margins):
        return np.ones(1)


def test_each_is_short():
    assert all(len(inspect.getsource(m).splitlines()) < 80 for m in (own_term, own_likelihood))


def test_a_new_term_under_a_new_likelihood_matches_brute_force(rng):
    bumps, t = Bumps([0.3, 0.7], 0.2), rng.random(40)
    y = rng.gamma(4, np.exp(bumps.shapes(t[:, None]) @ [1.0, -0.6]) / 4)

    ends = np.full(1, -np.inf), np.full(1, np.inf)
    data = SignalData.read(open_table("t", t, "day", "t", y=y), *ends, np.zeros(1, bool))
    predictor = Predictor([Axis(CosineBasis(1), Warp())], [bumps])
    likelihood = ResponseRows(data, Gamma()).likelihood(predictor.axes, predictor.extras, None)
    options = Options.read(1, "cosine", None, 4000, 1, False, 0)
    given = Model(likelihood, predictor)
    candidate = Given(name="bumps", options=options.series, sizes=(1,), margins=(0,), given=given)
    outcome = pipeline.run([candidate], options)
    drawn = outcome.coefficients[0][1:]

    # The joint posterior of both coefficients and both hyperparameters, on a grid.
    a, b, log_height, log_shape = np.ix_(
        np.linspace(-0.5, 2.5, 61), np.linspace(-2, 1, 61), *np.linspace([-4, 0], [3, 3], 41).T
    )
    mean = np.exp(np.stack(np.broadcast_arrays(a, b), -1) @ bumps.shapes(t[:, None]).T)
    shape = np.exp(log_shape)[..., None]
    log_joint = stats.gamma.logpdf(y, shape, scale=mean / shape).sum(axis=-1)
    log_joint = log_joint + sum(stats.norm.logpdf(c, 0, np.exp(log_height)) for c in (a, b))
    log_joint += stats.norm.logpdf(log_height, np.log(0.5), 0.7)
    log_joint += stats.norm.logpdf(log_shape, np.log(3), 1)
    weights = np.exp(log_joint - logsumexp(log_joint))
    hyperparameters = [np.log(outcome.report.hyperparameters[k]) for k in ("height", "shape")]
    # Coefficients are exact given φ, whose own skewed posterior is approximated by four nodes.
    for grid, draws, slack in zip(
        (a, b, log_height, log_shape),
        [*drawn, *hyperparameters],
        (0.06, 0.06, 0.25, 0.25),
        strict=True,
    ):
        centre = np.sum(weights * grid)
        sd = np.sqrt(np.sum(weights * (grid - centre) ** 2))
        assert abs(draws.mean() - centre) < slack * sd
        assert draws.std() == pytest.approx(sd, rel=slack)
    cell = np.prod([np.ptp(grid) / (grid.size - 1) for grid in (a, b, log_height, log_shape)])
    assert outcome.report.log_evidence == pytest.approx(
        logsumexp(log_joint) + np.log(cell), abs=0.2
    )


def test_both_join_a_signal_and_are_saved_with_it(rng, tmp_path):
    bumps, t = Bumps([3, 7], 0.15), rng.uniform(0, 10, 3000)

    def truth(t):
        return np.sin(t) + bumps.shapes(t[:, None]) @ [1.5, -1]

    y = rng.gamma(5, np.exp(truth(t)) / 5)
    fit = hs.fit_signal(t, y, family=Gamma(), terms=[bumps], draws=400, rng=0)
    assert fit.hyperparameters["shape"].mean() == pytest.approx(5, rel=0.1)
    assert "gamma responses" in fit.model
    assert "height ~ log-normal" in fit.model
    at = np.linspace(0.2, 9.8, 200)
    slope = (truth(at + 1e-6) - truth(at - 1e-6)) / 2e-6
    for f, expected in ((fit.signal, truth(at)), (fit.signal.derivative(1), slope)):
        lower, upper = f.band(at, 0.99, simultaneous=True)
        assert np.all((lower < expected) & (expected < upper))
    assert np.abs(fit.signal.mean(at) - truth(at)).max() < 0.2
    fit.save(tmp_path / "fit")
    loaded = hs.load(tmp_path / "fit").signal.derivative(2)
    np.testing.assert_array_equal(loaded.draws(at), fit.signal.derivative(2).draws(at))


def test_a_term_of_the_noise_is_no_part_of_the_answer(rng):
    bumps, t = Bumps([3, 7], 0.15), np.linspace(0, 10, 1000)
    y = np.sin(t) + bumps.shapes(t[:, None]) @ [1.5, -1] + rng.normal(0, 0.1, 1000)
    bumps.noise = True
    fit = hs.fit_signal(t, y, terms=[bumps], rng=0)
    np.testing.assert_allclose(fit.signal.mean([3, 7]), np.sin([3, 7]), atol=0.04)


def test_an_error_in_a_likelihood_ends_the_fit(rng):
    class Tiring(Gamma):
        calls = 0

        def evaluate(self, *arguments):
            self.calls += 1
            if self.calls > 1000:
                raise KeyError("tired")
            return super().evaluate(*arguments)

    with pytest.raises(KeyError, match="tired"):
        hs.fit_signal(rng.random(50), rng.gamma(3, size=50), family=Tiring(), rng=0)
