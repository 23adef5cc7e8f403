"""`derive` and its relatives: functions from functions to functions."""

from typegrad._transforms.checkpointing import checkpoint
from typegrad._transforms.compiled import jit
from typegrad._transforms.derivatives import derive, grad, hessian, jacobian, value_and_grad
from typegrad._transforms.flat import block_matrix, ravel, tree_map
from typegrad._transforms.primitives import primitive
from typegrad._transforms.products import hvp, jvp, vjp
from typegrad._transforms.untyped import plain
from typegrad._transforms.vectorizing import vmap
from typegrad._trees.blocks import Blocks

__all__ = [
    "Blocks",
    "block_matrix",
    "checkpoint",
    "derive",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "plain",
    "primitive",
    "ravel",
    "tree_map",
    "value_and_grad",
    "vjp",
    "vmap",
]

# Pickles then name the public module.
for _name in __all__:
    globals()[_name].__module__ = "typegrad"
