"""Reading and writing the elements of a buffer for all lanes of a vector, and no others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from typegrad._compiler.native.costs import power_of_two
from typegrad._compiler.native.runtime import Function, Value, host, llvm_type
from typegrad._core.tracing import BOOL, DType

_LINE_BYTES = 64
_PREFETCH_BYTES = 8192


@dataclass(frozen=True, eq=False)
class Lanes:
    """The lanes of a vector, and which of them stand for real elements."""

    count: int = 1
    used: int = 1  # The lanes from here on are off.
    mask: Value | None = None  # Lanes that are found to be on at run time.
    enabled: Value | None = None  # One flag for all lanes.
    span: range | None = None  # Bounds on the lanes' indices, if any are known.

    @property
    def is_static(self) -> bool:
        return self.mask is None and self.enabled is None

    def narrowed(self, condition: Value) -> Lanes:
        if condition.lanes == 1:
            enabled = condition if self.enabled is None else self.enabled & condition
            return replace(self, enabled=enabled)
        return replace(self, mask=condition if self.mask is None else self.mask & condition)

    def active(self, f: Function) -> Value | None:
        """The mask of the lanes that are on, or None if all are."""
        mask = self.mask
        if self.used < self.count:
            bits = ", ".join(f"i1 {int(lane < self.used)}" for lane in range(self.count))
            leading = Value(f, f"<{self.count} x i1>", f"<{bits}>")
            mask = leading if mask is None else mask & leading
        if self.enabled is not None:
            flags = self.enabled.splat(self.count)
            mask = flags if mask is None else mask & flags
        return mask


@dataclass(eq=False)
class Access:
    """Lane `k` is the element `start + stride * k + spread[k]` from `base`."""

    base: Value
    dtype: DType
    start: Value
    stride: int
    spread: Value | None

    @property
    def is_uniform(self) -> bool:
        return self.stride == 0 and self.spread is None

    @property
    def first(self) -> Value:
        """The address of the element `start`."""
        return self._pointer(self.start)

    def read(self, lanes: Lanes) -> Value:
        """The elements; a single one if all lanes read the same."""
        value = self._read_memory(lanes)
        return value.differs(0) if self.dtype == BOOL else value

    def write(self, value: Value, lanes: Lanes) -> None:
        f = self.base.function
        value = self._in_memory(value)
        if lanes.count == 1:
            f.store(value, self.first)
        elif self.stride == 1 and self.spread is None:
            self._write_consecutive(value.splat(lanes.count // value.lanes), lanes)
        else:
            for lane, pointer in self._each_lane(lanes):
                f.store(value.lane(lane), pointer)

    def prefetch(self, lanes: Lanes) -> None:
        """Ask for the cache lines that these consecutive lanes will reach some iterations on."""
        f = self.base.function
        for_reading_data_soon = [f.constant("i32", flag) for flag in (0, 3, 1)]
        for line in range(0, lanes.used * self.dtype.itemsize, _LINE_BYTES):
            ahead = self.first.offset(_PREFETCH_BYTES + line)
            f.external("void", "llvm.prefetch.p0", ahead, *for_reading_data_soon)

    def update_in_turn(
        self, value: Value, lanes: Lanes, combine: Callable[[Value, Value], Value]
    ) -> None:
        """Combine each lane into its element, one after another, as they may share elements."""
        for lane, pointer in self._each_lane(lanes):
            element = Access(pointer, self.dtype, pointer.function.integer(0), 0, None)
            element.write(combine(element.read(Lanes()), value.lane(lane)), Lanes())

    def _write_consecutive(self, value: Value, lanes: Lanes) -> None:
        f = self.base.function
        if lanes.used == lanes.count or not lanes.is_static or host().has_avx512:
            f.store(value, self.first, lanes.active(f))
            return
        # Without AVX-512, a few narrow stores are much faster than a masked one.
        start = 0
        while start < lanes.used:
            stop = start + power_of_two(lanes.used - start)
            part = value.shuffle([*range(start, stop)])
            f.store(part, self.first.offset(start, llvm_type(self.dtype)))
            start = stop

    def _read_memory(self, lanes: Lanes) -> Value:
        f, element = self.base.function, llvm_type(self.dtype)
        if self.is_uniform:
            start = self.start if lanes.enabled is None else lanes.enabled.select(self.start, 0)
            return f.load(element, self._pointer(start))
        type, count = llvm_type(self.dtype, lanes.count), lanes.count
        if self.spread is None and self.stride == 1:
            return f.load(type, self.first, lanes.active(f))
        if self.spread is None and self.stride == -1:
            backwards, mask = list(reversed(range(count))), lanes.active(f)
            mask = None if mask is None else mask.shuffle(backwards)
            return f.load(type, self._pointer(self.start - (count - 1)), mask).shuffle(backwards)
        if not lanes.is_static:
            offsets = f.lane_numbers(count) * self.stride
            offsets = offsets if self.spread is None else offsets + self.spread
            return f.gather(type, self.first, offsets, lanes.active(f))
        # Separate loads are at least as fast as a gather instruction on most processors.
        result = f.constant(type, 0)
        for lane, pointer in self._each_lane(lanes):
            result = result.with_lane(lane, f.load(element, pointer))
        return result

    def _each_lane(self, lanes: Lanes) -> Iterator[tuple[int, Value]]:
        assert lanes.is_static
        first, element = self.first, llvm_type(self.dtype)
        for lane in range(lanes.used):
            pointer = first.offset(lane * self.stride, element)
            yield (
                lane,
                pointer if self.spread is None else pointer.offset(self.spread.lane(lane), element),
            )

    def _pointer(self, offset: Value) -> Value:
        return self.base if offset.text == "0" else self.base.offset(offset, llvm_type(self.dtype))

    def _in_memory(self, value: Value) -> Value:
        return value.convert("zext", "i8") if self.dtype == BOOL else value
