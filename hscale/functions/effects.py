"""A covariate's smooth effect, as a random function of its value."""

import numpy as np

from hscale.checks import Array
from hscale.data.columns import Column
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.functions.sources import FieldSource, View
from hscale.geometry.frames import Frame
from hscale.geometry.warps import Warp
from hscale.geometry.windows import Window
from hscale.scales.cosine import CosineBasis
from hscale.terms.axes import Axis
from hscale.terms.bends import Bends
from hscale.terms.protocol import Curves


def effect_source(bends: Bends, draws: Array) -> FieldSource:
    """From draws of the slope and the cosines' coefficients. It answers a little further out."""
    columns, count = (Column(bends.layer.name),), draws.shape[1]
    low, high = np.array([[bends.low], [bends.high]])
    frame = Frame.of_box(
        columns, low - (high - low) / 10, high + (high - low) / 10, np.zeros(1, bool)
    )
    level = Part((Axis(CosineBasis(1), Warp()),), np.zeros((1, count)), -bends.means @ draws)
    field = Field(frame, (level,), np.arange(count), (Curves(bends.with_line),), draws)
    return FieldSource(field, View(columns, Window(low, high)))
