"""What the scripts share: the option --quick, and leaving out what is not installed."""

import importlib.util
import sys
from functools import cache

import hscale as hs
from hscale import benchmark

# Every script takes it, and then runs briefly, only to show that it works.
QUICK = "--quick" in sys.argv
ARGUMENTS = [word for word in sys.argv[1:] if word != "--quick"]
_PACKAGES = {"pywt": "PyWavelets", "arviz_stats": "arviz-stats"}


@cache
def installed(*modules):
    """Whether all of them are. If not, it says once how to get them."""
    missing = [_PACKAGES.get(m, m) for m in modules if importlib.util.find_spec(m) is None]
    if missing:
        print(f"Skipping what needs {', '.join(missing)}: pip install {' '.join(missing)}")
    return not missing


def seconds(function, repeat=7):
    """The least time for one call."""
    return benchmark.seconds(function, *((1, 0) if QUICK else (repeat,)))


def problem(work, scale=None, prior=None):
    """A workload's model, prior and statistic."""
    oversampling = 2 if scale is None else None
    scale = scale or hs.CosineScale(work.shape)
    if work.exposure is None:
        model = hs.DensityModel(scale, oversampling)
        statistic = model.statistic(work.points)
    else:
        model = hs.PoissonModel(scale, oversampling)
        statistic = model.statistic(work.points, work.exposure)
    return model, hs.GaussianPrior(scale, **(prior or work.prior)), statistic
