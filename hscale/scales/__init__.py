"""Hilbert scales on the unit cube: bases, eigenvalues, synthesis, derivatives and quadrature."""

from hscale.scales.cosine import CosineScale
from hscale.scales.fourier import FourierScale
from hscale.scales.scale import Scale
from hscale.scales.wavelet import WaveletScale

__all__ = ["CosineScale", "FourierScale", "Scale", "WaveletScale"]
