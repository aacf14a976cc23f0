"""Every speed benchmark, in ten to twenty minutes.

Usage: python benchmarks/speed.py [--quick]
A bare figure after a peer's name is its time over hscale's.
"""

import subprocess
import sys
from pathlib import Path

# Each has a process of its own, so that none is slowed by the threads or memory of another.
for script in ("transforms.py", "kernels.py", "wavelets.py", "fits.py", "sampling.py"):
    subprocess.run([sys.executable, Path(__file__).with_name(script), *sys.argv[1:]], check=True)
