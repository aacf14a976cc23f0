"""The plain NumPy and SciPy twin of `hscale.kernels` and `hscale.sample`.

It is the tests' oracle and the benchmarks' baseline. It reads only the description of a scale, a
model or a prior, never calls the compiled core, and does not check its arguments.
"""

from hscale.reference.partition import LogPartition
from hscale.reference.sampler import Draws, sample, trajectory
from hscale.reference.scattered import ScatteredTransform
from hscale.reference.series import Transform, design, evaluate, statistic
from hscale.reference.wavelets import inverse_wavelet_transform, wavelet_transform

__all__ = [
    "Draws",
    "LogPartition",
    "ScatteredTransform",
    "Transform",
    "design",
    "evaluate",
    "inverse_wavelet_transform",
    "sample",
    "statistic",
    "trajectory",
    "wavelet_transform",
]
