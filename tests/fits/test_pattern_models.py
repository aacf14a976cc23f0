"""Directions, hot spots, clusters, cycles, smooth effects and districts in `fit_intensity`."""

import numpy as np
import pandas as pd
import pytest
import shapely

import hscale as hs

UNIT, SQUARE = [(0, 1), (0, 1)], shapely.box(0, 0, 1, 1)


def fit(*args, **options):
    return hs.fit_intensity(*args, rng=0, progress=False, draws=300, **options)


def thinned(x, chance, rng):
    return x[rng.random(len(x)) < chance(x)]


def covered(function, x, truth):
    lower, upper = function.band(x)
    return np.mean((lower < truth) & (truth < upper))


def turned(x, angle):
    return x @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@pytest.mark.parametrize("grain", [False, True])
def test_a_rotated_pattern_gives_the_same_map(grain, rng):
    def chance(x):
        hills = np.sin(5 * x[:, 0]) * np.sin(5 * x[:, 1])
        return np.exp((np.sin(12 * x[:, 0]) if grain else hills) - 1)

    window, at = shapely.box(-1, -0.6, 1, 0.6), rng.uniform(-1, 1, (200, 2)) * [0.95, 0.55]
    x = thinned(rng.uniform(-1, 1, (3000, 2)) * [1, 0.6], chance, rng)
    first, second = (
        fit(x, window),
        fit(turned(x, 0.7), shapely.transform(window, lambda x: turned(x, 0.7))),
    )
    gap = first.log_intensity.mean(at) - second.log_intensity.mean(turned(at, 0.7))
    assert np.std(gap / first.log_intensity.sd(at)) < 0.4
    assert covered(second.intensity, turned(at, 0.7), 1250 * chance(at)) > 0.85
    assert ("direction" in second.hyperparameters) == grain
    if grain:
        assert second.hyperparameters["direction"].mean() == pytest.approx(
            90 + np.degrees(0.7), abs=3
        )


@pytest.mark.parametrize("d", [1, 2])
def test_a_hot_spot_on_a_smooth_background(d, rng):
    def background(x):
        return np.exp(np.sin(3 * x[:, 0]) - 1)

    x = np.r_[thinned(rng.random((1500, d)), background, rng), rng.normal(0.4, 0.004, (150, d))]
    result, at = fit(x, UNIT[:d]), 0.45 + 0.55 * rng.random((100, d))
    peak = 150 / (2 * np.pi * 0.004**2) ** (d / 2) + 1400
    assert result.intensity.mean(np.full((1, d), 0.4)) == pytest.approx(peak, rel=0.25)
    assert np.std(result.intensity.mean(at) / (1500 * background(at))) < 0.1
    assert result.expected_count(UNIT[:d]).mean() == pytest.approx(len(x), rel=0.01)
    assert not result.cluster_size


def test_close_pairs_on_a_smooth_map_get_a_fine_series(rng):
    parents = rng.normal(0.5, 0.13, (170, 2))
    x = (np.repeat(parents, 2, axis=0) + rng.normal(0, 0.008, (340, 2))).clip(0, 1)
    drawn = fit(x, UNIT).hyperparameters
    assert np.median(drawn["fine length"]) < 0.04 < 0.15 < np.median(drawn["length"])


def test_wavelets_do_not_flare_at_an_edge(rng):
    x = thinned(rng.random(6000), lambda x: np.exp(np.sin(8 * np.pi * x) - 1), rng)
    sd = fit(x, (0, 1), basis="wavelet", alpha=0.7).log_intensity.sd([0, 0.25, 0.5, 0.75, 1])
    assert sd[[0, -1]].max() < 1.7 * sd[1:-1].mean()  # half the data on one side would give √2


def daily(t):
    return np.exp(np.cos(2 * np.pi * t / 1.37) + 0.4 * np.sin(4 * np.pi * t / 1.37) - t / 400 - 1.4)


def test_a_cycle_is_found_with_its_period(rng):
    t, at = thinned(rng.uniform(0, 400, 20000), daily, rng), rng.uniform(0, 400, 300)
    result = fit(t, (0, 400))
    (periods,) = result.periods
    assert abs(periods.mean() - 1.37) < 3 * periods.std() < 1e-3
    assert covered(result.intensity, at, 50 * daily(at)) > 0.85
    np.testing.assert_allclose((result.trend + result.cycle).draws(at), result.intensity.draws(at))
    grid = np.linspace(100, 103.3, 3301)
    exact = np.trapezoid(result.intensity.draws(grid), grid)
    np.testing.assert_allclose(result.expected_count((100, 103.3)), exact, rtol=1e-3)
    assert result.trend.mean(200) == pytest.approx(
        50 * daily(np.linspace(200, 201.37)).mean(), rel=0.1
    )
    phases = [np.cos(2 * np.pi * some / 1.37).mean() for some in (t, result.simulate(rng=0))]
    assert phases[1] == pytest.approx(phases[0], abs=0.05)
    assert result.log_evidence > fit(t, (0, 400), period=[], field=False).log_evidence + 500


@pytest.mark.parametrize("seed", range(6))
def test_trends_and_bursts_are_no_cycles(seed):
    rng = np.random.default_rng(seed)
    days = np.r_[
        1400 * rng.beta(2, 1.5, 600), rng.normal(rng.uniform(100, 1300, 4), 12, (40, 4)).ravel()
    ]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    assert not len(fit(dates, ("2020-01-01", "2023-11-02")).periods)


def test_a_named_cycle_in_space_and_time(rng):
    def chance(x):
        return np.exp(x[:, 0] + np.cos(2 * np.pi * x[:, 2]) - 2)

    x, at = (
        thinned(rng.random((6000, 3)) * [1, 1, 365], chance, rng),
        rng.random((200, 3)) * [1, 1, 365],
    )
    result = fit(x, (SQUARE, (0, 365)), period=1)
    assert (result.periods == 1).all()
    assert covered(result.intensity, at, 6000 / 365 * chance(at)) > 0.85
    assert result.expected_count(shapely.box(0, 0, 0.5, 1)).mean() == pytest.approx(
        (x[:, 0] < 0.5).sum(), rel=0.06
    )


def test_days_of_the_week_from_dates_alone(rng):
    days = pd.date_range("2021-01-01", "2022-12-31")
    rates = np.where(days.day_of_week > 4, 3.0, 9.0)
    result = fit(days.repeat(rng.poisson(rates)), ("2021-01-01", "2023-01-01"))
    assert (result.periods == 7).all()
    np.testing.assert_allclose(result.intensity.mean(days[300:307]), rates[300:307], rtol=0.15)


@pytest.mark.parametrize(
    ("period", "message"), [(80, "must lie from"), (-1, "period"), ([2, 2], "twice")]
)
def test_impossible_periods(period, message, rng):
    with pytest.raises(ValueError, match=message):
        fit(rng.uniform(0, 100, 50), (0, 100), period=period)


def test_a_smooth_effect(rng):
    axis = np.linspace(0, 1, 50)
    height = 500 + 100 * np.add.outer(np.sin(7 * axis), np.cos(9 * axis))

    def effect(v):
        return -(((v - 550) / 100) ** 2) / 2

    x = thinned(
        rng.random((4000, 2)), lambda x: np.exp(effect(height[*np.rint(49 * x.T).astype(int)])), rng
    )
    result = fit(x, UNIT, covariates={"height": hs.smooth(hs.Raster(height, (axis, axis)))})
    curve, at = result.effects["height"], np.linspace(330, 680, 30)
    assert covered(curve, at, effect(at) - effect(height).mean()) > 0.85
    assert curve.argmax().mean() == pytest.approx(550, abs=15)
    assert result.effects["intercept"].mean() == pytest.approx(
        np.log(4000) + effect(height).mean(), abs=0.08
    )
    assert "height has a smooth effect" in result.summary()
    with pytest.raises(ValueError, match="categories"):
        fit(x, UNIT, covariates={"side": hs.smooth(lambda x, y: np.where(x < 0.5, "west", "east"))})


@pytest.fixture
def districts(rng):
    cells = shapely.voronoi_polygons(shapely.multipoints(rng.random((100, 2))), extend_to=SQUARE)
    return shapely.intersection(shapely.get_parts(cells), SQUARE)


def rate(x):
    return 0.01 * np.exp(0.6 * np.sin(6 * x[:, 0]) * np.cos(5 * x[:, 1]))


def test_counts_in_districts(districts, rng):
    x, people = rng.random((20000, 2)), rng.lognormal(10, 0.7, 100)
    owner = shapely.STRtree(districts).nearest(shapely.points(x))
    counts = rng.poisson(people * np.bincount(owner, rate(x)) / np.bincount(owner)) * 1.0
    hidden, counts[0] = counts[0], np.nan
    result, at = fit(areas=(districts, counts), exposure=people), x[:500]
    error = np.mean((result.intensity.mean(at) - rate(at)) ** 2)
    assert error < np.nanmean(((counts / people)[owner] - rate(x)) ** 2) / 4
    assert covered(result.intensity, at, rate(at)) > 0.85
    for polygon, count in zip(districts[:4], [hidden, *counts[1:4]], strict=True):
        assert abs(result.expected_count(polygon).mean() - count) < 3 * count**0.5
    assert result.expected_count().mean() == pytest.approx(np.nansum(counts) + hidden, rel=0.005)
    assert result.missing == 1


def test_districts_with_a_population_raster_and_a_covariate(districts, rng):
    axis = (np.arange(40) + 0.5) / 40
    density = rng.lognormal(0, 1, (40, 40))
    x = thinned(
        rng.random((400_000, 2)),
        lambda x: density[*(40 * x.T).astype(int)] * np.exp(x[:, 1]) / 200,
        rng,
    )
    counts = np.bincount(shapely.STRtree(districts).nearest(shapely.points(x)), minlength=100)
    options = {"exposure": hs.Raster(density, (axis, axis)), "covariates": {"y": lambda x, y: y}}
    effects = fit(areas=(list(districts), counts), field=False, **options).effects
    assert abs(effects["y"].mean() - 1) < 3 * effects["y"].std() < 0.2
    assert effects["intercept"].mean() == pytest.approx(np.log(2000), abs=0.1)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([1, 2, 3], {}, "one number for each of 2"),
        ([1, 2.5], {}, "whole"),
        ([1, -2], {}, "never negative"),
        ([1, 2], {"exposure": [5, 0]}, "polygon 1, where the exposure is zero"),
        ([1, 2], {"exposure": [5, np.nan]}, "exposure"),
        ([1, 2], {"window": UNIT}, "takes the place"),
    ],
)
def test_faulty_areas(counts, options, message):
    with pytest.raises(ValueError, match=message):
        fit(areas=([SQUARE, shapely.box(1, 0, 2, 1)], counts), **options)


def test_overlapping_areas():
    with pytest.raises(ValueError, match="overlap"):
        fit(areas=([SQUARE, SQUARE], [1, 2]))


def test_types_with_cycles_of_their_own(rng):
    t = rng.integers(0, 60, 1600) + rng.normal(np.repeat([0.3, 0.7], 800), 0.15) % 1
    fits = fit(t, (0, 60), by=np.repeat(["early", "late"], 800), period=1)
    early, late = fits.probability("early").mean([20.3, 20.7])
    assert late < 0.15 < 0.85 < early
    assert fits.log_bayes_factor > 100
