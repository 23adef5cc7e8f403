"""The types of the transforms: `derive` and its relatives, `vmap`, `plain`, `jit` and the rest."""

from . import blocks, derive, flat, passed, plain, primitive, products, records, vmap

HOOKS = (
    blocks.HOOKS
    | derive.HOOKS
    | flat.HOOKS
    | passed.HOOKS
    | plain.HOOKS
    | primitive.HOOKS
    | products.HOOKS
    | records.HOOKS
    | vmap.HOOKS
)
