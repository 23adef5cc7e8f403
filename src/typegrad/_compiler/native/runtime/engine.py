"""From LLVM text to machine code in this process."""

import itertools
import os
import sys
import threading
from collections.abc import Callable, Hashable
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeAlias

import llvmlite.binding as llvm

from .cpython import immortal
from .emit import Function
from .module import Module, pointer
from .target import Host, host
from .values import Operand

_P = ParamSpec("_P")
_Build: TypeAlias = Callable[Concatenate[Module, _P], str]

_QUICK, _THOROUGH = 0, 2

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
    """The machine code of an exported definition, which is unmapped when this object dies."""

    def __init__(self, module: Module, name: str, *, quickly: bool = False) -> None:
        """Compile and link. `quickly` gives slower code sooner, for code that does little."""
        self._kept, symbol = module.kept, name.removeprefix("@")
        with _lock:
            code = _compile(str(module), _machine(host(), _QUICK if quickly else _THOROUGH))
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            builder.export_symbol(symbol)
            self._code = builder.link(_linker(), f"typegrad.{next(_serial_numbers)}")
        self.address = int(self._code[symbol])


def shared(build: _Build[_P], *, quickly: bool = False) -> _Build[_P]:
    """Compile what `build` exports once in this process, and let every module use that copy."""

    @wraps(build)
    def refer(_: Module, /, *args: _P.args, **kwargs: _P.kwargs) -> str:
        key = (args, tuple(kwargs.items()), host())
        with _lock:
            if key not in libraries:
                module = Module()
                name = build(module, *args, **kwargs)
                libraries[key] = immortal(Library(module, name, quickly=quickly))
        return pointer(libraries[key].address)

    libraries: dict[Hashable, Library] = {}
    return refer


def shared_glue(build: _Build[_P]) -> _Build[_P]:
    """As `shared`, for code that spends its time in calls and so needs no optimising."""
    return shared(build, quickly=True)


def finish_as_glue(f: Function, user: Module, result: Operand | None = None) -> str:
    """Compile an exported function and its module now, unoptimised, for `user` to call.

    This takes a fifth of the time, and suits a function that only hands work to others.
    """
    library = Library(f.module, f.finish(result), quickly=True)
    user.kept.append(library)
    return pointer(library.address)


@cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(_machine(host(), _QUICK), use_jit_link=_LINKS_COMPACTLY)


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
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    with llvm.create_pass_builder(machine, options) as builder:
        _passes().run(parsed, builder)


@cache  # llvmlite never frees a pass manager.
def _passes() -> Any:
    """The emitters vectorise and unroll for themselves, so a few cheap passes are enough."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    return passes
