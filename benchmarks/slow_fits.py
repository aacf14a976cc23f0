"""The slowest kinds of fit, beside a commit. Usage: python benchmarks/slow_fits.py COMMIT [CASE...]

The cases are those of slow_suite.py, and the commit is built once, as for gate.py.
"""

import json
import os
import subprocess
import sys

from common import ARGUMENTS, QUICK
from gate import HERE, built
from slow_suite import CASES, REAL


def measured(package, name):
    environment = os.environ | {"PYTHONPATH": str(package)}
    command = [sys.executable, HERE / "slow_suite.py", name]
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=-1).stdout)


def main(commit, *names):
    print(f"{'':16} seconds  the commit's over that   loss: now, the commit's   R-hat")
    for case in CASES:
        if names and case.__name__ not in names:
            continue
        if case in REAL and "HSCALE_DATA" not in os.environ:
            print(f"Skipping {case.__name__}: set HSCALE_DATA to the folder that data.R writes")
            continue
        new = measured(HERE.parent, case.__name__)
        old = new if QUICK else measured(built(commit), case.__name__)
        line = f"{new[0]:7.2f} {old[0] / new[0]:23.1f} {new[1]:11.4g} {old[1]:13.4g} {new[2]:7.3f}"
        print(f"{case.__name__:16}", line, flush=True)


if __name__ == "__main__":
    main("HEAD", "narrow_peak") if QUICK else main(*ARGUMENTS or ["HEAD"])
