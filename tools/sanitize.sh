#!/bin/sh
# Run the kernels' tests under AddressSanitizer and UndefinedBehaviorSanitizer, with GCC on Linux.
# Usage: [PYTHON=python] tools/sanitize.sh
set -eu
python=${PYTHON:-python}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cd "$(dirname "$0")/.."
tar -c --exclude='*.so' --exclude=hscale/_core _core hscale tests setup.py pyproject.toml \
    README.md LICENSE | tar -x -C "$copy"
cd "$copy"
flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
CC=gcc HSCALE_EXTRA_FLAGS="$flags -O1 -g1 -fno-wrapv" LDFLAGS=$flags \
    "$python" setup.py -q build_ext --inplace
ln -s ../_core hscale/_core
# Python leaks at exit by design, and its own allocator would hide small overruns.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=$copy \
    "$python" -m pytest -q --capture=sys tests/kernels/test_kernels*.py tests/kernels/test_instruction_sets.py \
    tests/kernels/test_c_interface.py tests/kernels/test_tuned_chain.py tests/scales/test_properties.py
