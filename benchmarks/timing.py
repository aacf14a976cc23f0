"""What the speed benchmarks share."""

import importlib
import os
import sys
import timeit
from contextlib import contextmanager
from pathlib import Path

import hscale as hs


def beside_the_data(name):
    """`workloads` or `fastest_peer`, which lie in the parent of the folder HSCALE_DATA."""
    folder = str(Path(os.environ["HSCALE_DATA"]).parent)
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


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


def seconds(function, repeat=7):
    """The least time for one call."""
    timer = timeit.Timer(function)
    number = max(1, int(0.03 / timer.timeit(1)))
    return min(timer.repeat(repeat, number)) / number


@contextmanager
def one_core():
    """Pin this thread, and those that it starts, to a single core."""
    from threadpoolctl import threadpool_limits

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)
