"""Has a change cost accuracy, coverage or time? Usage: python benchmarks/gate.py [COMMIT]

It runs `gate_suite.py` on this checkout and on COMMIT, by default HEAD, which it builds once in
build/gate. It exits with 1 if any group of cases has got worse by more than its allowance.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from hashlib import sha1
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
SUITE = [HERE / "gate_suite.py", HERE / "shapes.py", HERE / "signals.py"]
# Reseeding the sampler alone moves a group's error by up to 2%, and its coverage by up to 0.01
# pointwise and 0.04 simultaneously.
MOST_ERROR, MOST_TIME, MOST_LOST = 1.03, 1.10, (0.015, 0.05)
LEVEL = 0.95


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=HERE.parent, check=True, stdout=-1).stdout


def built(commit):
    """The folder in which that commit's package is installed."""
    target = HERE.parent / "build/gate" / git("rev-parse", commit).decode().strip()
    if not target.exists():
        with tempfile.TemporaryDirectory() as source:
            with tarfile.open(fileobj=io.BytesIO(git("archive", commit))) as archive:
                archive.extractall(source, filter="data")
            install = ["install", "--quiet", "--no-deps", "--target", target, source]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return target


def scores(package, timed):
    """The suite's rows, by group, with hscale imported from the folder `package`."""
    environment = os.environ | {"PYTHONPATH": str(package)}
    command = [sys.executable, SUITE[0], *["--timed"] * timed]
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=-1).stdout)


def kept_scores(package):
    """The same without times, which a commit and a suite fix for good."""
    file = package / f"{sha1(b''.join(part.read_bytes() for part in SUITE)).hexdigest()}.json"
    if not file.exists():
        file.write_text(json.dumps(scores(package, False)))
    return json.loads(file.read_text())


def judge(new, old):
    """One group's line of the table, and what it has lost."""
    new, old = (np.array(list(rows.values()), float) for rows in (new, old))
    errors = np.exp(np.log(new[:, :2] / old[:, :2]).mean(axis=0))
    now, before = new[:, 2:4].mean(axis=0), old[:, 2:4].mean(axis=0)
    time = new[:, 4].sum() / old[:, 4].sum()
    # Bands that covered more than they promised may come down to their level.
    lost = np.minimum(before, LEVEL) - now > MOST_LOST
    faults = {
        "accuracy": errors.max() > MOST_ERROR,
        "coverage": lost.any(),
        "time": time > MOST_TIME,
    }
    line = f"{errors[0]:7.3f} {errors[1]:7.3f}  "
    line += "  ".join(f"{a:.3f} → {b:.3f}" for a, b in zip(before, now, strict=True))
    return line + (f" {time:7.2f}" if np.isfinite(time) else ""), [k for k in faults if faults[k]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--untimed", action="store_true", help="skip times, on a busy machine")
    arguments = parser.parse_args()
    other, timed = built(arguments.commit), not arguments.untimed
    old, new = scores(other, True) if timed else kept_scores(other), scores(HERE.parent, timed)
    print(f"Errors and times are this checkout's over those of {arguments.commit}.")
    print(
        f"{'':16}{'f':>7} {'f′':>7}  {'pointwise':>13}  {'simultaneous':>13}" + "    time" * timed
    )
    failed = False
    for group in new:
        line, faults = judge(new[group], old[group])
        print(f"{group:16}{line}", *(f"  LOST {fault}" for fault in faults))
        failed |= bool(faults)
    return failed


if __name__ == "__main__":
    sys.exit(main())
