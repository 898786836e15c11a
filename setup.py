"""Builds the kernels. MRFAST_SANITIZE=1 adds bounds checks, ASan and UBSan."""

import os
from pathlib import Path

import pyarrow
from Cython.Build import cythonize
from setuptools import Extension, setup

SANITIZE = os.environ.get("MRFAST_SANITIZE") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CORES = os.cpu_count() or 1

kernels = Extension(
    "*",
    ["mrfast/**/*.pyx"],
    include_dirs=["csrc", str(Path(pyarrow.get_include(), "arrow", "vendored", "xxhash"))],
    depends=sorted(map(str, Path("csrc").glob("*.h"))),
    define_macros=[("MRFAST_SANITIZE", "1")] if SANITIZE else [],
    extra_compile_args=["-O0", "-g1", *SANITIZERS]
    if SANITIZE
    else ["-O3", "-g0", "-ffp-contract=off"],
    extra_link_args=SANITIZERS if SANITIZE else [],
)

if __name__ == "__main__":  # Cython's worker processes may import this file.
    setup(
        ext_modules=cythonize(
            [kernels],
            build_dir="build/sanitized-c" if SANITIZE else "build/c",
            nthreads=CORES,
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
            },
        ),
        options={"build_ext": {"parallel": CORES}},
    )
