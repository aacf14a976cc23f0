"""Every kind of plot draws, with users' names as plain text."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.text import Text

import hscale as hs

FEW = {"draws": 60, "threads": 1, "rng": 0}
NAMES = ["a $x^ <b>", "$b^$", "$c_$"]


def figures(kind, d, rng):
    """All the figures of one fit."""
    x = pd.DataFrame(rng.beta(3, 4, (300, d)), columns=NAMES[:d])
    if kind == "density":
        fit = hs.fit_density(x, **FEW)
        f, others = fit.density, [fit.cdf, fit.quantile] if d == 1 else [fit.marginal(0)] * (d == 2)
        yield fit.plot()
    elif kind == "signal":
        y = (np.sin(6 * x).sum(axis=1) + rng.normal(0, 0.2, 300)).rename("$y^$")
        fit = hs.fit_signal(x, y, **FEW)
        f, others = fit.signal, []
        yield fit.plot(data=(x, y))
    else:
        disc = shapely.Point(0.5, 0.5).buffer(0.65)
        fit = hs.fit_intensity(x, [(0, 1), disc, (disc, (0, 1))][d - 1], **FEW)
        f, others = fit.intensity, [fit.residuals(x)]
        yield fit.plot(points=x)
    for other in [f.gradient, *others]:
        yield np.ravel(other.plot())[0].figure


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("kind", ["density", "intensity", "signal"])
def test_names_stay_text(kind, d, rng):
    plt.switch_backend("agg")
    for figure in figures(kind, d, rng):
        figure.draw_without_rendering()  # none of the names is valid as mathematics
        assert any(NAMES[0] in text.get_text() for text in figure.findobj(Text))
        plt.close(figure)


def test_samples_of_the_wrong_shape_are_named_before_a_figure_opens(rng):
    t, y = np.arange(30.0), rng.normal(size=30)
    fit, before = hs.fit_signal(t, y, **FEW), plt.get_fignums()
    for data, message in [
        (y, r"data must be a pair \(t, y\).*\(30,\)"),
        (np.c_[t, y], r"data must be a pair.*\(30, 2\)"),
        (pd.DataFrame({"t": t, "y": y}), "data must be a pair.*DataFrame"),
        ((t, y, y), "data must be a pair"),
        ((t, y[1:]), r"data .* 30 values of t.*\(29,\)"),
        ((t, np.c_[y, y]), r"data .* 30 values of t.*\(30, 2\)"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            fit.plot(data=data)
    assert plt.get_fignums() == before
