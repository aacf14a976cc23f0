"""Running the R peers. Their answers are kept in build/peers, since they take minutes."""

import hashlib
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
_PACKAGES = {"gam": ["mgcv"], "gaulss": ["mgcv"], "adaptive": ["spatstat"]}
FOLDER = HERE.parent / "build/peers"
_PACKAGES |= dict.fromkeys(("haar", "symlet"), ("wavethresh", "ashr"))


@cache
def r_has(package):
    """Whether R and this package of it are installed. If not, it says once how to get them."""
    if shutil.which("Rscript") is None:
        print(f"Skipping {package}, which needs Rscript on the PATH: install R")
        return False
    if subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode:
        print(f"Skipping {package}: in R, install.packages('{package}')")
        return False
    return True


def kept(job, compute, *arrays):
    """The same for a slow peer in Python: compute(*arrays), which gives one array."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    key = hashlib.sha1(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
    if not (file := FOLDER / f"{job}-{key}.npy").exists():
        np.save(file, compute(*arrays))
    return np.load(file)


def ask(job, inputs, peers, folder=FOLDER):
    """For each peer that is installed, its answer to each array of inputs."""
    peers = [p for p in peers if all(map(r_has, _PACKAGES.get(p, [p.rstrip("0123456789")])))]
    if not peers:
        return {}
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{job}-{hashlib.sha1(v.tobytes()).hexdigest()[:16]}" for v in inputs]
    new = [
        i for i, file in enumerate(files) if not all(Path(f"{file}.{p}").exists() for p in peers)
    ]
    for i in new:
        np.savetxt(files[i], inputs[i])
    for first in range(0, len(new), 100):
        some = [files[i] for i in new[first : first + 100]]
        subprocess.run(["Rscript", HERE / "peers.R", job, *some], check=True)
    return {peer: [np.loadtxt(f"{file}.{peer}") for file in files] for peer in peers}
