"""The processor that machine code is made for."""

import os
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from typegrad._core.threads import thread_count


class Host(NamedTuple):
    """What the emitters need to know of a processor."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int
    has_fma: bool
    threads: int

    @property
    def is_x86(self) -> bool:
        """Whether this is an x86-64 processor."""
        return self.triple.startswith("x86_64")

    @property
    def has_avx512(self) -> bool:
        """Whether AVX-512's own instructions may be used."""
        return self.is_x86 and self.vector_bytes == 64

    @property
    def has_masked_loads(self) -> bool:
        """Whether one instruction reads some lanes. Writing some is slow without AVX-512."""
        return self.is_x86 and self.vector_bytes >= 32

    def lanes(self, dtype: np.dtype[Any] | type[np.generic]) -> int:
        """How many elements of `dtype` fill a vector register."""
        return self.vector_bytes // np.dtype(dtype).itemsize


@cache
def host() -> Host:
    """This machine. `TYPEGRAD_CPU` limits its instructions: `generic`, or `avx2` on x86."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    cpu, features, limit = (
        llvm.get_host_cpu_name(),
        _host_features(),
        os.environ.get("TYPEGRAD_CPU"),
    )
    if limit == "generic":
        cpu, features = "generic", ""
    elif limit == "avx2" and "+avx2" in features:
        cpu, features = "x86-64-v3", "+avx2,+fma"
    enabled = set(features.split(","))
    is_arm = triple.startswith(("aarch64", "arm64"))
    if {"+avx512f", "+avx512dq", "+avx512vl", "+avx512bw"} <= enabled:
        vector_bytes, registers = 64, 32
    elif "+avx2" in enabled:
        vector_bytes, registers = 32, 16
    else:
        vector_bytes, registers = 16, 32 if is_arm else 16
    has_fma = is_arm or "+fma" in enabled
    return Host(triple, cpu, features, vector_bytes, registers, has_fma, thread_count())


def _host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot ask every operating system.
        return ""
