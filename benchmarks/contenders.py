"""The columns of the table: who runs a workload, and how."""

import importlib
import importlib.util

import typegrad as tg
from benchmarks.peers import Peer
from benchmarks.workload import Call, F, Workload

JIT, UNCOMPILED, FLOOR = "jit", "uncompiled", "floor"
JAX, TORCH_COMPILE, TORCH, AUTOGRAD = "jax", "torch.compile", "torch", "autograd"

# The package that each peer needs, and its class in benchmarks/peers/<package>_peer.py.
PEERS = {
    JAX: ("jax", "Jax"),
    TORCH_COMPILE: ("torch", "CompiledTorch"),
    TORCH: ("torch", "Torch"),
    AUTOGRAD: ("autograd", "Autograd"),
}
CONTENDERS = (JIT, JAX, TORCH_COMPILE, UNCOMPILED, TORCH, AUTOGRAD, FLOOR)


def is_installed(contender: str) -> bool:
    return contender not in PEERS or importlib.util.find_spec(PEERS[contender][0]) is not None


def prepare(contender: str, workload: Workload) -> Call | None:
    """The call to time, not yet run or compiled. None for a floor that is not known."""
    if contender in PEERS:
        return workload.theirs(_peer(contender))
    if contender == FLOOR:
        return workload.floor()
    return workload.ours(_strict_jit if contender == JIT else _identity)


def _peer(contender: str) -> Peer:
    package, name = PEERS[contender]
    peer: Peer = getattr(importlib.import_module(f"benchmarks.peers.{package}_peer"), name)()
    return peer


def _strict_jit(f: F, /) -> F:
    return tg.jit(f, strict=True)


def _identity(f: F, /) -> F:
    return f
