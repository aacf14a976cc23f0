"""`load`."""

from typing import Any

from hscale.io import saving
from hscale.io.container import PathLike
from hscale.results.conditional import ConditionalFit
from hscale.results.density import DensityFit
from hscale.results.groups import GroupFits
from hscale.results.intensity import IntensityFit
from hscale.results.signal import SignalFit
from hscale.results.survival import SurvivalFit

FITS = {
    cls.kind: cls
    for cls in (DensityFit, IntensityFit, SignalFit, SurvivalFit, ConditionalFit, GroupFits)
}


def load(path: PathLike) -> Any:
    """Open a fit that `save` wrote, in this release or an earlier one.

    No code in the file is run, and everything in it is checked, so it need not be trusted.

    Parameters
    ----------
    path : str or os.PathLike

    Returns
    -------
    Fit
        Of the class that was saved. It gives the same answers.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or is from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> fit = hs.fit_density(np.random.default_rng(0).normal(size=200), rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/normal.hscale")
    ...     loaded = hs.load(f"{folder}/normal.hscale")
    >>> print(loaded.density.mean(0) == fit.density.mean(0))
    True
    """
    return saving.load(path, FITS)
