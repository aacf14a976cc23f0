"""The compiled core on NumPy arrays.

Plans are built once and never change, so threads may share them. Inputs of any real dtype and
layout are accepted, and are copied unless they are C-contiguous float64. `out` is never copied: it
has to be a writable C-contiguous float64 array of the result's shape. The linear transforms pass
NaN and infinity on, as an FFT does, and every other kernel refuses them.
"""

from hscale._core.dispatch import available, instruction_set
from hscale.kernels.chain import Chain, Step
from hscale.kernels.partition import LogPartition
from hscale.kernels.series import Transform, evaluate, statistic
from hscale.kernels.wavelets import inverse_wavelet_transform, wavelet_transform

__all__ = [
    "Chain",
    "LogPartition",
    "Step",
    "Transform",
    "available",
    "evaluate",
    "instruction_set",
    "inverse_wavelet_transform",
    "statistic",
    "wavelet_transform",
]
