"""Saved and pickled fits: exact answers, a fixed schema, and files that cannot be trusted."""

import copy
import dataclasses
import hashlib
import json
import os
import pickle
import runpy
import struct
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hscale as hs
from hscale.geometry.windows import read_window
from hscale.io import container, schema
from hscale.io.saving import VERSION, slots
from hscale.results.loading import FITS
from hscale.terms import base_density

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "make_fixtures.py"))
KINDS, answers = TOOL["KINDS"], TOOL["answers"]
FIXTURES = sorted(TOOL["FOLDER"].glob("v*/*.hscale"))
seeded = settings(max_examples=150, deadline=None, derandomize=True)


@cache
def fitted(kind):
    return KINDS[kind](np.random.default_rng(0))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "fit"


@cache
def content_of(kind):
    with tempfile.TemporaryDirectory() as folder:
        fitted(kind).save(f"{folder}/fit")
        return Path(folder, "fit").read_bytes()


def tree_of(kind):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fit").write_bytes(content_of(kind))
        return container.read(f"{folder}/fit", VERSION)[1]


def places(node):
    """Every (container, key) of a stored tree."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def sealed(text, payload=b"", version=VERSION):
    """A file laid out as the manual says, with a valid checksum."""
    body = struct.pack("<8sIQ", b"\x89hscale\n", version, len(text)) + text + payload
    return body + hashlib.sha256(body).digest()


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_fit_answers_exactly_and_saves_the_same_file(kind, tmp_path):
    fit = fitted(kind)
    fit.save(str(tmp_path / "first.npz"))
    loaded = hs.load(tmp_path / "first.npz")
    assert type(loaded) is type(fit)
    assert answers(loaded) == answers(fit)
    assert loaded.summary() == fit.summary()
    loaded.save(tmp_path / "second")
    assert sorted(os.listdir(tmp_path)) == ["first.npz", "second"]
    assert (tmp_path / "first.npz").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize(
    "make",
    [
        lambda x, **k: hs.fit_density(histogram=np.histogram(x), threads=np.int64(1), **k),
        lambda x, **k: hs.fit_density(x.round(1), (0, 1), basis="wavelet", **k),
        lambda x, **k: hs.fit_density({"@array\0\ud800": x, "@class": x + x[::-1] / 3}, **k),
        lambda x, **k: hs.fit_intensity([], (0, 1), **k),
        lambda x, **k: hs.fit_intensity(x, (0, 1), field=False, covariates={"@class": np.sin}, **k),
        lambda x, **k: hs.fit_intensity(hs.Raster([3, np.nan, 5, 8], [0, 1, 2, 3]), **k),
        lambda x, **k: hs.fit_signal(x, np.cos(99 * x), noise=1, bounds=(0, 1), periodic=True, **k),
    ],
)
def test_unusual_fits_survive(make, path):
    fit = make(np.random.default_rng(1).uniform(size=200), draws=3, rng=0)
    fit.save(path)
    assert answers(hs.load(path)) == answers(fit)


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_files_of_every_version_still_give_their_answers(file):
    found = answers(hs.load(file))
    for name, expected in json.loads(file.with_suffix(".json").read_text()).items():
        # Instruction sets differ in their rounding.
        np.testing.assert_allclose(found[name], expected, rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_files_keep_the_bands_that_they_had(file, path):
    hs.load(file).save(path)
    function = (fit := hs.load(path))._exported().function
    x = {
        c.name: c.natural(v[1:-1]) for c, v in zip(fit.view.columns, fit.view.grid(5), strict=True)
    }
    method = "linear" if file.parent.name == "v1" else "weibull"
    expected = np.quantile(function.draws(x), [0.2, 0.8], axis=0, method=method)
    np.testing.assert_allclose(function.band(x, 0.6), expected, rtol=1e-9)


def test_the_schema_names_every_field():
    records = [*schema.RECORDS.values(), *((FITS[k], text) for k, text in schema.FITS.items())]
    for cls, fields in records:
        stored = {slot.attribute for slot in slots(cls, fields).values()}
        assert stored == {field.name for field in dataclasses.fields(cls)}, cls


def test_a_file_names_no_class():
    kinds = {node[key] for node, key in places(list(map(tree_of, KINDS))) if key == "@kind"}
    assert kinds == {
        *FITS,
        "cosine",
        "fourier",
        "wavelet",
        "raster",
        "curves",
        "bends",
        "spots",
        "part",
        "hazard",
    }


def test_a_file_has_the_constants_that_its_answers_depend_on(path, monkeypatch):
    fit, far = fitted("density_heavy"), [-1e4, 1e3]
    fit.save(path)
    expected = fit.log_density.draws(far)
    monkeypatch.setattr(base_density, "TAIL_SD", 0.1)
    monkeypatch.setattr(base_density, "GENTLE_TAIL", 3)
    assert not np.allclose(fit.log_density.draws(far), expected)
    np.testing.assert_array_equal(hs.load(path).log_density.draws(far), expected)


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_an_old_file_is_a_whole_fit(file, path):
    fit = hs.load(file)
    assert len(fit.hyperparameters["amplitude"]) == 10
    assert fit.model.startswith("θ: ")
    fit.save(path)
    assert answers(hs.load(path)) == answers(fit)


def test_a_loaded_polygon_fit_needs_no_shapely(path, monkeypatch):
    fit = fitted("intensity_polygon")
    fit.save(path)
    expected, pattern = answers(fit), fit.simulate(rng=0)
    monkeypatch.setitem(sys.modules, "shapely", None)
    loaded = hs.load(path)
    assert answers(loaded) == expected
    np.testing.assert_array_equal(loaded.simulate(rng=0), pattern)
    assert loaded.residuals(pattern).observed.sum() == len(pattern)


@settings(seeded, max_examples=25)
@given(st.integers(0, 2**32))
def test_windows_contain_what_shapely_says(seed):
    rng = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(rng.integers(0, 8, (12, 2))), 1.3, quad_segs=2)
    shape = shapely.union_all(discs) - shapely.box(3, 3, 4, 5)
    window = read_window("window", shape, fitted("intensity_polygon").view.columns)
    points = np.vstack([rng.uniform(-2, 9, (9000, 2)), rng.integers(0, 16, (200, 2)) / 2])
    points = np.vstack([points, shapely.get_coordinates(shape)])
    shapely.prepare(shape)
    expected = shapely.dwithin(shape, shapely.points(points), 1e-9)
    np.testing.assert_array_equal(window.contains(points), expected)


def test_a_file_holds_no_rows_of_the_data(path):
    x, y = np.random.default_rng(0).normal(size=(2, 1001))

    def stored_numbers(fit):
        fit.save(path)
        values = [node[key] for node, key in places(container.read(path, VERSION)[1])]
        return np.concatenate([np.ravel(v) for v in values if isinstance(v, float | np.ndarray)])

    assert not np.isin(x, stored_numbers(hs.fit_intensity(x, (-5, 5), draws=8, rng=0))).any()
    # The manual admits to these order statistics.
    ranked = np.sort(x)
    found = x[np.isin(x, stored_numbers(hs.fit_density(x, draws=8, rng=0)))]
    assert set(found) <= {ranked[500]}
    numbers = stored_numbers(hs.fit_signal(x, y, draws=8, rng=0))
    assert set(x[np.isin(x, numbers)]) <= {ranked[0], ranked[-1]}
    assert not np.isin(y, numbers).any()


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    (target := tmp_path / "fit").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        fitted("signal").save(target)
    assert os.listdir(tmp_path) == ["fit"]
    assert target.read_bytes() == b"old"


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder that does not exist"):
        fitted("signal").save(tmp_path / "absent" / "fit")
    with pytest.raises(FileExistsError, match="not a regular file"):
        fitted("signal").save(tmp_path)
    with pytest.raises(FileNotFoundError):
        hs.load(tmp_path / "absent")
    with pytest.raises(TypeError, match="path must be"):
        hs.load(0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a file that hscale saved"),
        (pickle.dumps([1, 2]), "not a file that hscale saved"),
        (sealed(b"{}", version=VERSION + 1), "newer"),
        (sealed(b"{}", version=0), "header is impossible"),
        (sealed(b"[" * 10**6), "damaged"),
        (sealed(b"\xff{"), "damaged"),
        (sealed(b"{}", b"more"), "no array"),
        (sealed(b'{"@array":"<f8","shape":[1000000000000]}'), "larger than the file"),
        (sealed(b'{"@array":"<f8","shape":[0,1000000000000000000000]}'), "damaged"),
        (sealed(b'{"@array":"|O","shape":[1]}', bytes(8)), "impossible type"),
        (sealed(b'{"@kind":"column","name":"x","kind":"date","unit":"day"}'), "none of"),
    ],
    ids=range(11),
)
def test_foreign_newer_and_malformed_files(content, cause, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"cannot be loaded: .*{cause}"):
        hs.load(path)


@seeded
@given(st.data())
def test_any_changed_or_missing_byte_is_noticed(path, data):
    content = bytearray(content_of("density_exponential"))
    position = data.draw(st.integers(0, len(content) - 1))
    if flip := data.draw(st.integers(0, 255)):
        content[position] ^= flip
    else:
        del content[position:]
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"damaged|not a file that hscale saved"):
        hs.load(path)


@pytest.mark.parametrize(
    "kind", ["density_outlier", "density_gamma", "intensity_polygon", "signal"]
)
def test_no_array_can_change_its_shape_alone(kind, path):
    free = {"detail", "value"}  # whose sizes nothing else depends on
    tree = tree_of(kind)
    lists = list(tree.get("panels", []))
    lists += [node[key] for node, key in places(tree) if key == "rings"]
    for node, key in list(places(tree)):
        array = node[key]
        if isinstance(array, np.ndarray) and key not in free and not any(node is x for x in lists):
            for axis in range(array.ndim):
                widths = [(0, int(i == axis)) for i in range(array.ndim)]
                node[key] = np.pad(array, widths, constant_values=1)
                container.write(path, VERSION, tree)
                with pytest.raises(ValueError, match="damaged"):
                    hs.load(path)
            node[key] = array


ODD = [None, True, -1, 0, 3, 2**40, 10**400, 0.0, -1.0, 1e308, np.nan, np.inf, "", "Part", [], {}]
ODD += [np.zeros(0), np.zeros(()), np.ones((2, 2)), np.arange(3), np.zeros((0, 2**40))]


@settings(seeded, max_examples=400)
@given(st.sampled_from([*KINDS, *FIXTURES]), st.data())
def test_a_tampered_file_with_a_good_checksum_is_refused_or_has_whole_shapes(path, kind, data):
    version, tree = (VERSION, tree_of(kind)) if kind in KINDS else container.read(kind, VERSION)
    spots = list(places(tree))
    (node, key), (donor, other) = (spots[data.draw(st.integers(0, len(spots) - 1))] for _ in "ab")
    action = data.draw(st.sampled_from(["delete", "swap", "replace", "replace"]))
    if action == "delete":
        del node[key]
    else:
        node[key] = (
            copy.deepcopy(donor[other]) if action == "swap" else data.draw(st.sampled_from(ODD))
        )
    container.write(path, version, tree)
    try:
        fit = hs.load(path)
    except container.FormatError:
        return
    fit = fit.fits[0] if isinstance(fit, hs.GroupFits) else fit
    x = np.tile(fit.view.window.low / 2 + fit.view.window.high / 2, (2, 1))
    with np.errstate(all="ignore"):  # the numbers may be absurd
        values = fit.field.values(x, (0,) * x.shape[1], exponential=True)
    assert values[:, fit.field.order].shape == (2, 10)


@pytest.mark.parametrize(
    "kind", ["density_heavy", "density_cylinder", "intensity_polygon", "signal"]
)
def test_use_does_not_change_a_pickle(kind):
    fit = pickle.loads(pickle.dumps(fitted(kind)))
    functions = [fit._exported().function]
    if kind.startswith("density"):
        functions += [fit.marginal(0)] if len(fit.names) > 1 else [fit.cdf, fit.quantile]
    size = len(pickle.dumps((fit, functions)))
    expected, means = answers(fit), [f.mean(np.full(f.d, 0.3)) for f in functions]
    fit.summary()
    if kind.startswith("density"):
        fit.sample(rng=0)
    used = pickle.dumps((fit, functions))
    assert len(used) <= size + 64
    fit, functions = pickle.loads(used)
    assert answers(fit) == expected
    np.testing.assert_equal([f.mean(np.full(f.d, 0.3)) for f in functions], means)


@pytest.mark.parametrize("scale", [hs.CosineScale((4, 4)), hs.FourierScale(9), hs.WaveletScale(16)])
@pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel, hs.WhiteNoiseModel])
def test_the_papers_objects_pickle_after_use(scale, kind):
    model, prior, c = kind(scale), hs.GaussianPrior(scale, 1.5), np.zeros(scale.shape)
    statistic = model.simulate_statistic(c, 100, rng=0)
    posterior = hs.sample(model, prior, statistic, draws=40, rng=0)
    laplace = hs.laplace(model, prior, statistic)
    expected = posterior.diagnostics, laplace.log_evidence, laplace.sd, model.log_partition(c + 0.1)
    copies = pickle.loads(pickle.dumps((model, prior, statistic, posterior, laplace)))
    model, _, _, second, laplace = copies
    assert "eigenvalues" not in vars(model.scale)
    found = second.diagnostics, laplace.log_evidence, laplace.sd, model.log_partition(c + 0.1)
    np.testing.assert_equal(found, expected)
    again = hs.sample(*copies[:3], draws=40, rng=0)
    np.testing.assert_array_equal(again.coefficients, posterior.coefficients)


def test_a_number_of_draws_that_the_chains_do_not_divide():
    fit = fitted("density_cylinder")
    assert fit.marginal(0).draws(0.3).shape == (10,)
    assert np.less(*fit.density.band([0, 0], simultaneous=True))
    assert fit.density.mean([0, 0]) == pytest.approx(fit.density.draws([0, 0]).mean(), rel=1e-12)


def test_a_series_posterior_pickles():
    model = hs.WhiteNoiseModel(scale := hs.CosineScale(4))
    prior = hs.SeriesPrior(scale, 1.0, law=stats.laplace())
    posterior = hs.sample(model, prior, model.statistic(np.ones(4), n=10), draws=20, rng=0)
    second = pickle.loads(pickle.dumps(posterior))
    again = hs.sample(second.model, second.prior, second.statistic, draws=20, rng=0)
    np.testing.assert_array_equal(again.coefficients, posterior.coefficients)
