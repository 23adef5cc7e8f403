"""What generated code stands on: the compiler engine, the call from Python, threads, routines."""

from .algebra.cholesky import cholesky
from .algebra.elimination import det, lu, slogdet, solve
from .algebra.lapack import eigh, qr, svd
from .algebra.pairwise import convolve, squared_distances
from .algebra.plans import Batch, Product
from .algebra.products import matmul
from .algebra.triangular import solve_triangular
from .emit import Function, Variable
from .engine import shared
from .entry import Entry, link_entry
from .maths import elementwise, is_vectorised
from .module import Array, Module, Routine, piece, round_up
from .services import RAISED, buffer_field, callback, poll, reserve
from .target import host
from .threads import in_parallel
from .values import Operand, Value, element_of, llvm_type, mangled, vector

__all__ = [
    "RAISED",
    "Array",
    "Batch",
    "Entry",
    "Function",
    "Module",
    "Operand",
    "Product",
    "Routine",
    "Value",
    "Variable",
    "buffer_field",
    "callback",
    "cholesky",
    "convolve",
    "det",
    "eigh",
    "element_of",
    "elementwise",
    "host",
    "in_parallel",
    "is_vectorised",
    "link_entry",
    "llvm_type",
    "lu",
    "mangled",
    "matmul",
    "piece",
    "poll",
    "qr",
    "reserve",
    "round_up",
    "shared",
    "slogdet",
    "solve",
    "solve_triangular",
    "squared_distances",
    "svd",
    "vector",
]
