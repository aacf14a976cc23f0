from enum import IntEnum

from hscale.checks import Array

class Kind(IntEnum):
    JUMP = 0
    KINK = 1
    RAMP = 2
    DECAY = 3
    BUMP = 4
    CUSP = 5
    BURST = 6
    SPIKE = 7

def add_atoms(
    x: Array, atoms: Array, heights: Array, owners: Array, order: int, out: Array
) -> None: ...
