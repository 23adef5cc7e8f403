"""What generated code stands on: the compiler engine, the call from Python, threads and kernels."""

from .algebra.cholesky import cholesky
from .algebra.elimination import det, slogdet, solve
from .algebra.pairwise import convolve, squared_distances
from .algebra.plans import Batch, Product
from .algebra.products import matmul
from .algebra.triangular import solve_triangular
from .emit import Function, Variable
from .entry import Entry, link_entry
from .maths import elementwise, is_vectorised
from .module import Array, Kernel, Module, piece
from .services import RAISED, callback, poll, reserve
from .target import Host, host
from .threads import parallel_for
from .values import Value, llvm_type

__all__ = [
    "RAISED",
    "Array",
    "Batch",
    "Entry",
    "Function",
    "Host",
    "Kernel",
    "Module",
    "Product",
    "Value",
    "Variable",
    "callback",
    "cholesky",
    "convolve",
    "det",
    "elementwise",
    "host",
    "is_vectorised",
    "link_entry",
    "llvm_type",
    "matmul",
    "parallel_for",
    "piece",
    "poll",
    "reserve",
    "slogdet",
    "solve",
    "solve_triangular",
    "squared_distances",
]
