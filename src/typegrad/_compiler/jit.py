"""Picks the variant of a `jit` function that fits a call, compiles one, or runs uncompiled."""

import dataclasses
import functools
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from typegrad._compiler.bundles import Bundled, bundled
from typegrad._compiler.frontend import Generality, Options, Refused, Traced, UnderTransform, trace
from typegrad._compiler.frontend.session import Location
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
# Beyond these, machine code takes minutes to make.
MOST_STEPS: Final = 100_000
MOST_SEPARATE_VALUES: Final = 10_000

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
        options: Options,
        limits: Refused | None = None,
    ) -> None:
        self.options = options
        self.limits = limits  # Why it may give up on a call that does not raise.
        self.attempt = bind(lambda status, args, keywords: _Declined(status))
        # The variant that served last is called directly, and asks the others if it has to.
        self.in_front = bind(functools.partial(resume, self))

    def meets(self, needs: Options) -> bool:
        return self.options.careful >= needs.careful and self.options.thorough >= needs.thorough


class Dispatcher:
    def __init__(self, owner: Compiled) -> None:
        self._owner = owner
        self._variants: tuple[_Variant, ...] = ()
        self._generality = Generality()
        self._lock = threading.RLock()
        self._has_warned = False
        self.repeated_calls = 0  # Those that machine code gave up on, though they do not raise.

    @property
    def variant_count(self) -> int:
        return len(self._variants)

    @property
    def _location(self) -> Location:
        return location_of(self._owner.function)

    def trace(self, args: Args, keywords: Keywords) -> Traced | Refused:
        """What a new variant for this call would be made from."""
        with self._lock:
            return trace(self._owner.function, args, keywords, self._generality.copy(), Options())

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
        tried, needs, is_new = {variant}, Options(), False
        while True:
            if status == FAILED:
                assert variant is not None and variant.limits is not None
                if variant.options.thorough:
                    return self._repeat(variant.limits, args, keywords)
                needs = dataclasses.replace(needs, thorough=True)
            elif status == UNSAFE:
                needs = dataclasses.replace(needs, careful=True)
            elif is_new:
                # Its guards do not hold even now, so they never will.
                refused = Refused("reads what differs every time", self._location)
                self._complain(refused)
                return self._repeat(refused, args, keywords)
            known = self._variants
            fitting = next((v for v in known if v not in tried and v.meets(needs)), None)
            is_new = fitting is None
            if fitting is None:
                if needs.thorough:
                    # Most often the function raises here, and only Python can build the exception.
                    self._owner.call(args, keywords)
                with self._lock:
                    if len(self._variants) != len(known):
                        is_new, status = False, MISMATCH
                        continue
                    made = self._compile(args, keywords, needs)
                if not isinstance(made, _Variant):
                    return made()
                fitting = made
            variant = fitting
            tried.add(variant)
            result = variant.attempt(*args, **keywords)
            if type(result) is not _Declined:
                self._owner.launch_with(variant.in_front)
                return result
            status = result.status

    def _compile(
        self, args: Args, keywords: Keywords, options: Options
    ) -> _Variant | Callable[[], Any]:
        """A new variant, or else what to do for this call once the lock is free."""
        if len(self._variants) >= MOST_VARIANTS:
            reason = f"needs more than {MOST_VARIANTS} variants; tg.explain shows what they guard"
            self._complain(Refused(reason, self._location))
            return functools.partial(self._owner.call, args, keywords)
        try:
            traced = trace(self._owner.function, args, keywords, self._generality, options)
        except UnderTransform:
            return functools.partial(self._owner.call, args, keywords)
        if isinstance(traced, Refused):
            return functools.partial(self._refuse, traced, args, keywords)
        try:
            plan = self.planned(traced)
            if isinstance(plan, Refused):
                return functools.partial(self._refuse, plan, args, keywords)
            entry = compile_block(plan.block)
        except Exception as error:
            reason = f"cannot be turned into machine code: {error!r}"
            refused = Refused(reason, self._location, traced.guards, may_be_real=True)
            return functools.partial(self._refuse, refused, args, keywords)
        if traced.skips_checks:
            # Types and shapes are the same for all calls of a variant, so one real run checks them.
            self._owner.call(args, keywords)
        launcher = Launcher(len(args), list(keywords), traced.guards)
        bind = launcher.running(entry, plan, traced.result)
        return self._add(_Variant(bind, self.resume, options, self._limits(traced)))

    def planned(self, traced: Traced) -> Bundled | Refused:
        """The block that becomes machine code, unless it is too large for that."""
        plan = bundled(traced.block, traced.inputs)
        blocks = [plan.block, *(block for step in plan.block.walk() for block in step.blocks)]
        if max(len(block.inputs) + len(block.outputs) for block in blocks) > MOST_SEPARATE_VALUES:
            reason = f"handles more than {MOST_SEPARATE_VALUES} values one by one"
        elif len(plan.block.steps) > MOST_STEPS:
            reason = f"takes more than {MOST_STEPS} steps outside of loops"
        else:
            return plan._replace(block=optimize(plan.block))
        return Refused(f"{reason}; use vectors or matrices", self._location, traced.guards)

    def _limits(self, traced: Traced) -> Refused:
        """What to say if the machine code gives up on a call that Python gets through."""
        if traced.surprises:
            return Refused(f"met an error at {traced.surprises[0]}", self._location)
        places = [(where, "catches an error that depends on the data") for where in traced.catches]
        places += [(where, "needs an integer of more than 62 bits") for where in traced.widens]
        if not places:
            reason = "meets numbers that only Python handles, such as a NaN or an infinity"
            return Refused(reason, self._location)
        (where, reason), *others = dict.fromkeys(places)
        reason += "".join(f", or at line {place.line} {text}" for place, text in others[:3])
        return Refused(reason, where)

    def _refuse(self, refused: Refused, args: Args, keywords: Keywords) -> Any:
        """Run uncompiled, now and whenever the same guards hold."""
        if not refused.may_be_real:
            self._complain(refused)
        result = self._owner.call(args, keywords)
        self._complain(refused)
        bind = Launcher(len(args), list(keywords), refused.guards).calling(self._uncompiled)
        self._add(_Variant(bind, self.resume, Options(careful=True, thorough=True)))
        return result

    def _uncompiled(self, args: Args, keywords: Keywords) -> Any:
        try:
            return self._owner.call(args, keywords)
        except Exception as error:
            shorten(error)
            raise

    def _repeat(self, refused: Refused, args: Args, keywords: Keywords) -> Any:
        """Run one call uncompiled. If it raises, that is the function's own error."""
        result = self._owner.call(args, keywords)
        self.repeated_calls += 1
        self._warn(refused)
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
        self._warn(refused)

    def _warn(self, refused: Refused) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = f"{self._owner} runs uncompiled: {refused}"
            warnings.warn_explicit(message, CompileWarning, *refused.where)


def _is_under_transform(args: Args, keywords: Keywords) -> bool:
    """A quick look at the arguments themselves. Tracing finds what lies deeper."""
    found = (x for x in (*args, *keywords.values()) if isinstance(x, Value | Number))
    return current_stage() is not None or any(isinstance(x._raw, Tracer) for x in found)
