"""Check each of hscale's kernels against plain NumPy, and time both on one core."""

import argparse
import json
import statistics
import sys
from collections.abc import Sequence

from hscale.benchmark import describe_machine, measure, one_core


def _duration(seconds: float) -> str:
    unit, factor = ("s ", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * factor:7.1f} {unit}"


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status, which is 1 if a kernel disagrees with NumPy."""
    parser = argparse.ArgumentParser("python -m hscale.benchmark", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print a list of rows, and no more")
    parser.add_argument("--quick", action="store_true", help="small cases, timed only roughly")
    options, rows, machine = parser.parse_args(arguments), [], describe_machine()
    if not options.json:
        print(f"{machine}\n\n{'':56}{'hscale':>10}{'NumPy':>11}{'ratio':>7}{'error':>8}")
    with one_core():
        for row in measure(options.quick):
            rows.append(row)
            if not options.json:
                times = f"{_duration(row.seconds)} {_duration(row.numpy_seconds)}"
                ratio = row.numpy_seconds / row.seconds
                print(f"{row.name:56}{times}{ratio:7.1f}{row.error:8.0e}", flush=True)
    if options.json:
        print(json.dumps([row._asdict() for row in rows], indent=1))
    else:
        mean = statistics.geometric_mean(row.numpy_seconds / row.seconds for row in rows)
        print(f"\nNumPy takes {mean:.1f} times as long, as a geometric mean.")
    wrong = [row for row in rows if not row.error <= row.tolerance]
    for row in wrong:
        print(f"{row.name} differs from NumPy by {row.error:.1e}", file=sys.stderr)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
