"""Checkpoints, failures, merging and exports."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import hscale as hs

SCALE = hs.CosineScale(16)
MODEL, TRUTH = hs.PoissonModel(SCALE), hs.Truth(SCALE, 2)
PRIOR = hs.SeriesPrior(SCALE, 2, stats.laplace())


def first(statistic):
    return statistic.mean


def contraction(rival=first, sizes=(1e2, 1e4), repeats=4, rng=0, prior=PRIOR, **options):
    options |= {"estimators": {"rival": rival}, "losses": {"mine": lambda c, c0: c[1] - c0[1]}}
    return hs.contraction_study(MODEL, prior, TRUTH, sizes, 0, repeats, rng, draws=16, **options)


def coverage(rival=first, **options):
    sets = {"mine": lambda p: (rival(p.statistic), hs.l2_ball(p, s=1))[1]}
    return hs.coverage_study(MODEL, PRIOR, TRUTH, [1e2, 1e4], 4, 0, sets=sets, draws=40, **options)


def raising(error, at):
    """A rival that raises at these calls, and the count of its calls."""
    calls = itertools.count()

    def rival(statistic):
        if next(calls) in at:
            raise error
        return statistic.mean

    return rival, calls


@pytest.mark.parametrize("study", [contraction, coverage])
def test_a_stopped_study_resumes_with_the_same_numbers(study, tmp_path):
    path, (rival, calls) = tmp_path / "study", raising(KeyboardInterrupt, [4])
    with pytest.raises(KeyboardInterrupt):
        study(rival, checkpoint=path)
    path.write_bytes(path.read_bytes()[:-9])  # as if it had been killed while writing
    resumed, whole = study(rival, checkpoint=str(path)), study()
    assert next(calls) == 5 + 5
    assert resumed.to_frame().equals(whole.to_frame())
    assert study(raising(OSError, range(9))[0], checkpoint=path).table() == whole.table()


def test_a_study_stopped_on_dask_resumes_there(tmp_path):
    distributed = pytest.importorskip("distributed")
    path, whole = tmp_path / "study", contraction()
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(processes=False, **options) as client:
        contraction(executor=client, checkpoint=path)
        path.write_text("".join(path.read_text().splitlines(True)[:7]))
        resumed = contraction(executor=client, checkpoint=path)
    assert resumed.to_frame().equals(whole.to_frame())
    assert resumed.splits == whole.splits


def test_a_checkpoint_extends_and_remembers_its_seed(tmp_path):
    path = tmp_path / "study"
    small = contraction(repeats=2, rng=None, checkpoint=path).to_frame()
    large = contraction(sizes=(1e2, 1e4, 1e5), repeats=3, rng=None, checkpoint=path).to_frame()
    assert len(large) == 3 * 3 * 2 * 2
    assert small.equals(large.query("n < 1e5 and repeat < 2").reset_index(drop=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rng": 1}, "another rng"),
        ({"sizes": [1e2, 1e5]}, "its n is 10000.0"),
        ({"prior": hs.SeriesPrior(SCALE, 2, stats.laplace(), 2)}, "its prior is"),
        ({"tail": False}, "its tail is True"),
    ],
)
def test_another_study_leaves_a_checkpoint_alone(change, message, tmp_path):
    contraction(repeats=1, checkpoint=(path := tmp_path / "study"))
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        contraction(checkpoint=path, **change)
    assert path.read_bytes() == before


def test_another_file_is_not_overwritten(tmp_path):
    (path := tmp_path / "notes").write_text("my thesis")
    with pytest.raises(ValueError, match="not a study's file"):
        contraction(checkpoint=path)
    assert path.read_text() == "my thesis"


@pytest.mark.parametrize("threads", [0, 1])
def test_a_failure_loses_no_other_repeat_and_is_tried_again(threads, tmp_path):
    path, whole = tmp_path / "study", contraction().to_frame()
    with ThreadPoolExecutor(1) as pool, pytest.warns(UserWarning, match="1 repeat.*OSError: no"):
        study = contraction(
            raising(OSError("no"), [3])[0], checkpoint=path, executor=pool if threads else None
        )
    assert study.failures == [(1e4, 1, "OSError: no")]
    assert study.to_frame().equals(whole.query("n < 1e4 or repeat != 1").reset_index(drop=True))
    assert contraction(checkpoint=path).to_frame().equals(whole)


def test_a_fault_in_every_repeat_is_raised_early():
    rival, calls = raising(OSError("no"), range(10**6))
    with pytest.raises(OSError, match="no"):
        contraction(rival, repeats=1000)
    assert next(calls) < 30


def test_studies_merge():
    one, other = contraction(repeats=2), contraction(sizes=(1e4, 1e5), repeats=3, rng=1)
    merged = one.merge(other)
    frame = merged.to_frame().query("method == 'posterior' and loss == 'H_0'")
    assert frame.groupby("n").repeat.nunique().to_dict() == {1e2: 2, 1e4: 5, 1e5: 3}
    means = [
        one.distances[0],
        0.4 * one.distances[1] + 0.6 * other.distances[0],
        other.distances[1],
    ]
    np.testing.assert_allclose(merged.distances, means)
    with pytest.raises(ValueError, match="same data sets"):
        merged.merge(one)
    with pytest.raises(ValueError, match="its prior is"):
        one.merge(contraction(sizes=(1e5, 1e6), repeats=1, rng=1, prior=hs.GaussianPrior(SCALE, 2)))


def test_tables_and_figures_keep_names_as_text():
    plt = pytest.importorskip("matplotlib.pyplot")
    name, prior = r"$50% a_b \x$", hs.GaussianPrior(SCALE, 2)
    problem = hs.WhiteNoiseModel(SCALE), prior, TRUTH, [1e6, 1e4]
    study = hs.contraction_study(*problem, 0, 3, 0, estimators={name: first})
    latex = study.to_latex()
    assert r"\$50\% a\_b \textbackslash{}x\$ & $H_{0}$" in latex
    assert rf"${study.slopes[0]:.3f} \pm {study.standard_errors[0]:.3f}$ & $-0.400$" in latex
    assert hs.coverage_study(*problem, 2, 0, draws=40).to_latex().isascii()
    ax = study.plot()
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    assert ax.figure.get_figwidth() < 3.5
    assert ax.lines[1].get_ydata()[-1] == study.distances[0, 0]  # anchored at the largest n
