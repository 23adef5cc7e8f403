"""Starts the benchmarks."""

import os

if __name__ == "__main__":
    # These pin OpenBLAS to slow kernels, and it reads them when NumPy is first imported.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)

    from benchmarks.command import main

    raise SystemExit(main())
