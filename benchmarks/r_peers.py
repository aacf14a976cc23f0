"""Running the R peers. Their answers are kept in build/peers, since they take minutes."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def ask(job, inputs, peers, folder=HERE.parent / "build/peers"):
    """For each peer, its answer to each array of inputs. Empty if there is no Rscript."""
    if shutil.which("Rscript") is None:
        print("Rscript was not found, so the R peers are left out.")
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
