"""Variation on a fine scale, which widens the bands and is no part of the answer."""

from collections.abc import Sequence
from dataclasses import replace

from hscale import defaults
from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.priors.matern import MaternPrior
from hscale.terms.axes import Axis
from hscale.terms.series import Series

PREFIX = "noise "


def fine_noise(
    axes: Sequence[Axis], frequencies: Sequence[Array], spacing: Array, rough: bool = True
) -> Series:
    """A rough series on the same functions as the answer's, with a short correlation length.

    Only its roughness and its length tell it from the answer, so both are held within limits.
    `frequencies` are as for `MaternPrior`. `spacing` is the distance between neighbouring data on
    each axis, as a share of their range. It need not be `rough` if other terms hold the answer's
    fine detail: a stationary remainder on that scale is then likelier noise.
    """
    law = defaults.FINE_NOISE
    law = law if rough else law._replace(excess=defaults.SMOOTH_NOISE_EXCESS)
    matern = MaternPrior(law, frequencies, prefix=PREFIX)
    (median, spread), (usual, longest) = defaults.FINE_NOISE.length, defaults.FINE_NOISE_LONGEST
    for axis, (step, top) in enumerate(zip(spacing.tolist(), matern.tops.tolist(), strict=True)):
        most = min(max(usual, defaults.FINE_NOISE_STEPS * step), longest)
        matern.lengths[axis] = Hyperparameter(
            PREFIX + "length",
            min(max(median, 2 * step), most / 2),
            spread,
            least=min(0.5 / top, most / 4),  # below which its spectrum is flat across the basis
            most=most,
            axis=axis,
        )
    alpha = replace(
        matern.hyperparameters[-1], most=defaults.FINE_NOISE_SMOOTHEST if rough else None
    )
    matern.hyperparameters = (matern.amplitude, *matern.lengths, alpha)
    return Series(axes, matern, noise=True)
