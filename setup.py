"""Build `_core/` as `hscale._core`. Everything else is in pyproject.toml."""

import os
import platform
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

VARIANTS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    VARIANTS["avx2"] = ["-mavx2", "-mfma"]
    VARIANTS["avx512"] = ["-mavx512f", "-mavx512dq", "-mfma"]
# The loops pass literal radices and widths to inline functions, and rely on their being folded.
INLINE = ("CYTHON_INLINE", "inline __attribute__((always_inline))")
FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-wrapv"]
# These undo CFLAGS. The kernels rely on NaN, infinity and the order of sums, and linking with
# fast math would flush subnormals to zero in the whole of the host's process.
STRICT = ["-O2", "-fno-fast-math", "-fno-unsafe-math-optimizations"]
EXTRA = os.environ.get("HSCALE_EXTRA_FLAGS", "").split()  # unlike CFLAGS, these come last

# Cython finds a module's .pxd file by its folder, so the folder has to match the package name.
stage = Path("build/stage")
core = stage / "hscale/_core"
shutil.rmtree(core, ignore_errors=True)
shutil.copytree("_core", core, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
(stage / "hscale/__init__.py").touch()
# The C interface is public, so it is built one level up, beside its declarations.
api = (core / "cython_api.pyx").replace(stage / "hscale/cython_api.pyx")
shutil.copy2("hscale/cython_api.pxd", stage / "hscale")


def extension(source):
    variant = source.stem in VARIANTS
    hot = variant or source.stem in ("cells", "draws")
    flags = FLAGS + VARIANTS.get(source.stem, []) if hot else ["-g0"]
    return Extension(
        ".".join(source.relative_to(stage).with_suffix("").parts),
        [str(source)],
        include_dirs=[str(core)],
        define_macros=[INLINE] if variant else [("VARIANTS", len(VARIANTS))],
        extra_compile_args=STRICT + flags + EXTRA,
        extra_link_args=STRICT,
    )


skipped = {"avx2", "avx512"} - VARIANTS.keys()
sources = [source for source in sorted(core.glob("*.pyx")) if source.stem not in skipped]
setup(
    ext_modules=cythonize(
        [extension(source) for source in [*sources, api]],
        build_dir="build/c",
        include_path=[str(stage)],
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "freethreading_compatible": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
