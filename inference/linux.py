"""Shortcuts that make MLX usable on a Linux CPU. On a Mac, nothing here has any effect."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

ACTIVE = sys.platform == "linux"

_SHIM = """
#define PARAMETERS int order, int ta, int tb, int m, int n, int k, float alpha, \\
    const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc
void scipy_cblas_sgemm(PARAMETERS);
void scipy_cblas_sgemv(int, int, int, int, float, const float *, int, const float *, int, float, float *, int);
enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };
void cblas_sgemm(PARAMETERS) {
    /* Decoding multiplies one row at a time, and sgemm would repack the whole matrix for it. */
    if (m == 1 && order == ROW_MAJOR && ta == PLAIN && tb == TRANSPOSED)
        scipy_cblas_sgemv(order, PLAIN, n, k, alpha, b, ldb, a, 1, beta, c, 1);
    else
        scipy_cblas_sgemm(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
"""


def _load_openblas() -> None:
    """Put OpenBLAS ahead of the reference BLAS in MLX's wheel, which is about 50 times slower."""
    import scipy_openblas32

    openblas = Path(scipy_openblas32.get_lib_dir()) / "libscipy_openblas.so"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "pagefault"
    shim = cache / f"blas-{hashlib.sha256(_SHIM.encode()).hexdigest()[:12]}.so"
    if not shim.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            built = Path(scratch) / shim.name
            command = [shutil.which("cc") or "gcc", "-shared", "-fPIC", "-O2", "-xc", "-", "-o", str(built)]
            subprocess.run(command, input=_SHIM.encode(), check=True, capture_output=True)
            built.replace(shim)
    for library in (openblas, shim):
        ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)


if ACTIVE:
    try:
        _load_openblas()
    except (OSError, subprocess.CalledProcessError) as error:
        warnings.warn(f"MLX will be slow: its BLAS shim needs a C compiler ({error}).", stacklevel=1)
