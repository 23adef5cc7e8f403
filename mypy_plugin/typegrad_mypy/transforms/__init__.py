"""The types of the transforms: `derive` and its relatives, `vmap`, `plain`, `jit` and the rest."""

from . import blocks, derive, flat, plain, products, records, vmap

HOOKS = (
    blocks.HOOKS
    | derive.HOOKS
    | flat.HOOKS
    | plain.HOOKS
    | products.HOOKS
    | records.HOOKS
    | vmap.HOOKS
)
