import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the project."""
    if "HSCALE_DATA" not in os.environ:
        pytest.skip("HSCALE_DATA is not set")
    return Path(os.environ["HSCALE_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(2027)
