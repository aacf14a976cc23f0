"""Choose, at import, the widest compiled variant of the loops that this processor can run."""

import importlib
import os

from cpython.pycapsule cimport PyCapsule_GetPointer

cdef extern from *:
    """
    #if defined(__x86_64__) && VARIANTS > 1
    #define has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define has_avx512() (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
    #else
    #define has_avx2() 0
    #define has_avx512() 0
    #endif
    """
    bint has_avx2()
    bint has_avx512()

available = ("baseline",)
if has_avx2():
    available += ("avx2", "avx512") if has_avx512() else ("avx2",)

instruction_set = os.environ.get("HSCALE_INSTRUCTION_SET") or available[len(available) - 1]
if instruction_set not in available:
    raise ImportError(
        f"HSCALE_INSTRUCTION_SET is {instruction_set!r}, but this processor runs only "
        + ", ".join(available)
    )

# Merely importing a variant that the processor lacks would kill the process.
loops = <const Loops*>PyCapsule_GetPointer(
    importlib.import_module(f"hscale._core.{instruction_set}").capsule, "hscale.loops"
)
