"""Picks the variant of a `jit` function that fits a call, compiles one, or runs uncompiled."""

import functools
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from typegrad._compiler.frontend import Generality, Refused, Traced, UnderTransform, trace
from typegrad._compiler.frontend.tracing import location_of
from typegrad._compiler.launcher import Launcher, Otherwise
from typegrad._compiler.native import compile_block
from typegrad._compiler.passes import optimize
from typegrad._compiler.status import FAILED, MISMATCH, UNSAFE
from typegrad._core.staging import current_stage
from typegrad._core.tracebacks import shorten
from typegrad._core.tracing import Tracer
from typegrad._transforms.compiled import Compiled
from typegrad._values.base import Value
from typegrad._values.standins import Number
from typegrad.errors import CompileError, CompileWarning

MOST_VARIANTS: Final = 64
_SHORT_LOOP, _LONGER_LOOP = 8, 200

Args = Sequence[Any]
Keywords = Mapping[str, Any]


class _Declined(NamedTuple):
    status: int


class _Variant:
    """Code for the calls that pass one set of guards."""

    def __init__(
        self,
        bind: Callable[[Otherwise], Callable[..., Any]],
        resume: Callable[..., Any],
        *,
        is_careful: bool,
        surprises: Sequence[str] = (),
    ) -> None:
        self.is_careful = is_careful
        self.surprises = surprises
        self.attempt = bind(lambda status, args, keywords: _Declined(status))
        # The variant that served last is called directly, and asks the others if it has to.
        self.in_front = bind(functools.partial(resume, self))


class Dispatcher:
    def __init__(self, owner: Compiled) -> None:
        self._owner = owner
        self._variants: tuple[_Variant, ...] = ()
        self._generality = Generality()
        self._lock = threading.RLock()
        self._has_warned = False
        self._unrolled = _SHORT_LOOP
        self.repeated_calls = 0  # Those that machine code gave up on, though they do not raise.

    @property
    def variant_count(self) -> int:
        return len(self._variants)

    def trace(self, args: Args, keywords: Keywords) -> Traced | Refused:
        """What a new variant for this call would be made from."""
        with self._lock:
            return trace(
                self._owner.function,
                args,
                keywords,
                self._generality.copy(),
                unrolled=self._unrolled,
            )

    def serve(self, args: Args, keywords: Keywords) -> Any:
        return self.resume(None, MISMATCH, args, keywords)

    def resume(self, tried: _Variant | None, status: int, args: Args, keywords: Keywords) -> Any:
        """Serve a call for which the variant in front has ended with `status`."""
        try:
            return self._serve(tried, status, args, keywords)
        except Exception as error:
            shorten(error)
            raise

    def _serve(self, variant: _Variant | None, status: int, args: Args, keywords: Keywords) -> Any:
        if status == MISMATCH and _is_under_transform(args, keywords):
            return self._owner.call(args, keywords)
        tried, careful, is_new = {variant}, False, False
        while status != FAILED:
            if is_new and status != UNSAFE:
                # Its guards do not hold even now, so they never will.
                return self._after_success(args, keywords, "reads what differs every time")
            careful = careful or status == UNSAFE
            known, is_new = self._variants, False
            fitting = (v for v in known if v not in tried and (v.is_careful or not careful))
            if (variant := next(fitting, None)) is None:
                with self._lock:
                    if len(self._variants) != len(known):
                        continue
                    made = self._compile(args, keywords, careful=careful)
                if not isinstance(made, _Variant):
                    return made()
                variant, is_new = made, True
            tried.add(variant)
            result = variant.attempt(*args, **keywords)
            if type(result) is not _Declined:
                self._owner.launch_with(variant.in_front)
                return result
            status = result.status
        # The function raises here, and only Python can build the exception.
        if variant is not None and variant.surprises:
            return self._after_success(args, keywords, f"met an error at {variant.surprises[0]}")
        result = self._owner.call(args, keywords)
        self._unroll_further(variant)
        return result

    def _unroll_further(self, failed: _Variant | None) -> None:
        """Python has coped where machine code gave up, as on an integer that outgrows 64 bits.

        With constants for counters it may not have to, so later variants unroll longer loops.
        """
        with self._lock:
            self.repeated_calls += 1
            if self._unrolled == _SHORT_LOOP:
                self._unrolled = _LONGER_LOOP
                self._variants = tuple(v for v in self._variants if v is not failed)
                self._owner.launch_with(None)

    def _compile(
        self, args: Args, keywords: Keywords, *, careful: bool
    ) -> _Variant | Callable[[], Any]:
        """A new variant, or else what to do for this call once the lock is free."""
        function = self._owner.function
        if len(self._variants) >= MOST_VARIANTS:
            reason = f"needs more than {MOST_VARIANTS} variants; tg.explain shows what they guard"
            self._complain(Refused(reason, location_of(function), (), may_be_real=False))
            return functools.partial(self._owner.call, args, keywords)
        try:
            traced = trace(
                function, args, keywords, self._generality, careful=careful, unrolled=self._unrolled
            )
        except UnderTransform:
            return functools.partial(self._owner.call, args, keywords)
        if isinstance(traced, Refused):
            return functools.partial(self._refuse, traced, args, keywords)
        if traced.skips_checks:
            # Types and shapes are the same for all calls of a variant, so one real run checks them.
            self._owner.call(args, keywords)
        try:
            entry = compile_block(optimize(traced.block))
        except Exception as error:
            reason = f"cannot be turned into machine code: {error!r}"
            refused = Refused(reason, location_of(function), traced.guards, may_be_real=True)
            return functools.partial(self._refuse, refused, args, keywords)
        launcher = Launcher(len(args), list(keywords), traced.guards)
        bind = launcher.running(entry, traced.inputs, traced.result)
        return self._add(
            _Variant(bind, self.resume, is_careful=careful, surprises=traced.surprises)
        )

    def _refuse(self, refused: Refused, args: Args, keywords: Keywords) -> Any:
        """Run uncompiled, now and whenever the same guards hold."""
        if not refused.may_be_real:
            self._complain(refused)
        result = self._owner.call(args, keywords)
        self._complain(refused)
        bind = Launcher(len(args), list(keywords), refused.guards).calling(self._uncompiled)
        self._add(_Variant(bind, self.resume, is_careful=True))
        return result

    def _uncompiled(self, args: Args, keywords: Keywords) -> Any:
        try:
            return self._owner.call(args, keywords)
        except Exception as error:
            shorten(error)
            raise

    def _after_success(self, args: Args, keywords: Keywords, reason: str) -> Any:
        result = self._owner.call(args, keywords)
        self._complain(Refused(reason, location_of(self._owner.function), (), may_be_real=False))
        return result

    def _add(self, variant: _Variant) -> _Variant:
        with self._lock:
            self._variants = (variant, *self._variants)
        return variant

    def _complain(self, refused: Refused) -> None:
        if self._owner.options["strict"]:
            raise CompileError(
                f"{self._owner} cannot be compiled: {refused}. Move that out of the function, "
                "or drop strict=True to let it run uncompiled"
            )
        if not self._has_warned:
            self._has_warned = True
            message = f"{self._owner} runs uncompiled: {refused}"
            warnings.warn_explicit(message, CompileWarning, *refused.where)


def _is_under_transform(args: Args, keywords: Keywords) -> bool:
    """A quick look at the arguments themselves. Tracing finds what lies deeper."""
    found = (x for x in (*args, *keywords.values()) if isinstance(x, Value | Number))
    return current_stage() is not None or any(isinstance(x._raw, Tracer) for x in found)
