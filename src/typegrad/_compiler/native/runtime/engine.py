"""From LLVM text to machine code in this process."""

import itertools
import os
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

import llvmlite.binding as llvm

from .module import Module
from .target import Host, host

_T = TypeVar("_T")

# LLVM's newer linker keeps code and constants together, so that one instruction reaches any
# constant. On Windows, only the older one serves.
_LINKS_COMPACTLY = sys.platform != "win32"
_serial_numbers = itertools.count()

# LLVM's target machines serve one thread at a time, and a forked child must not inherit one
# that is halfway through its work.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Library:
    """A module's machine code, which is unmapped when this object dies."""

    def __init__(self, module: Module, *exports: str, quickly: bool = False) -> None:
        """Compile and link. `quickly` gives slower code sooner, for code that does little."""
        self._kept = module.kept
        with _lock:
            code = _compile(str(module), _machine(host(), 0 if quickly else 2))
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for name in exports:
                builder.export_symbol(name.removeprefix("@"))
            self._linker = _linker()
            self._code = builder.link(self._linker, f"typegrad.{next(_serial_numbers)}")

    def address(self, name: str) -> int:
        """Where an exported function or global is."""
        return int(self._code[name.removeprefix("@")])


def once_per_process(build: Callable[[], _T]) -> Callable[[], _T]:
    """Cache shared machine code, so that threads that race to it all get the same copy."""
    cached = cache(build)

    @wraps(build)
    def get() -> _T:
        with _lock:
            return cached()

    return get


@cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(_machine(host(), 0), use_jit_link=_LINKS_COMPACTLY)


@cache
def _machine(target: Host, level: int) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu,
        features=target.features,
        opt=level,
        reloc="pic" if _LINKS_COMPACTLY else "default",
        codemodel="small" if _LINKS_COMPACTLY else "jitdefault",
        jit=True,
    )


def _compile(text: str, machine: Any) -> bytes:
    # A context keeps every constant that it has seen, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as parsed:
        parsed.triple = machine.triple
        parsed.data_layout = str(machine.target_data)
        parsed.verify()
        _optimise(parsed, machine)
        return bytes(machine.emit_object(parsed))


def _optimise(parsed: Any, machine: Any) -> None:
    """The emitters vectorise and unroll for themselves, so a few cheap passes are enough."""
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    with (
        llvm.create_pass_builder(machine, options) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(parsed, builder)
