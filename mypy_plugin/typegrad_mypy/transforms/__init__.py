"""The types of the transforms: `derive` and its relatives, `vmap`, `plain`, `jit` and the rest."""

from . import blocks, derive, flat, plain, primitive, products, records, vmap

HOOKS = (
    blocks.HOOKS
    | derive.HOOKS
    | flat.HOOKS
    | plain.HOOKS
    | primitive.HOOKS
    | products.HOOKS
    | records.HOOKS
    | vmap.HOOKS
)
