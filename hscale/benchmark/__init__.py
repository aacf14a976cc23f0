"""Each kernel checked against plain NumPy, and timed beside it: `python -m hscale.benchmark`."""

from hscale.benchmark.cases import Row, measure
from hscale.benchmark.timing import describe_machine, one_core, seconds

__all__ = ["Row", "describe_machine", "measure", "one_core", "seconds"]
