"""JAX under `jax.jit`, with `scan` for loops and 64-bit numbers on."""

from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg

from benchmarks.peers import Array, Function, Peer

# mypy: allow-untyped-calls


class Jax(Peer):
    xp = jnp
    compiles_loops = True

    def __init__(self) -> None:
        jax.config.update("jax_enable_x64", True)
        self.array = lambda x: jax.device_put(x).block_until_ready()
        self.relu, self.sigmoid, self.softplus = jax.nn.relu, jax.nn.sigmoid, jax.nn.softplus
        self.logsumexp = jax.nn.logsumexp
        self.cholesky = jnp.linalg.cholesky
        self.solve_lower = lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True)
        self.cross, self.pad = jnp.cross, lambda x: jnp.pad(x, 1)
        self.grad, self.value_and_grad = jax.grad, jax.value_and_grad
        self.hessian, self.jacobian = jax.hessian, jax.jacfwd

    def hvp(self, f: Function) -> Function:
        return lambda x, direction: jax.jvp(jax.grad(f), (x,), (direction,))[1]

    def slope(self, f: Function) -> Function:
        # Forward mode, because JAX cannot reverse a while loop.
        return lambda x: jax.jvp(f, (x,), (jnp.ones_like(x),))[1]

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()

    def compile(self, f: Function) -> Function:
        return jax.jit(f)

    def wait(self, result: Any) -> Any:
        for array in result if isinstance(result, tuple) else (result,):
            array.block_until_ready()
        return result

    def repeat(self, step: Function, state: Any, count: int) -> Any:
        return jax.lax.scan(lambda carry, _: (step(carry), None), state, length=count)[0]

    def fold(self, step: Function, state: Any, items: Any) -> Any:
        return jax.lax.scan(lambda carry, item: (step(carry, item), None), state, items)[0]

    def until(self, is_done: Function, step: Function, state: Any) -> Any:
        return jax.lax.while_loop(lambda carry: ~is_done(carry), step, state)
