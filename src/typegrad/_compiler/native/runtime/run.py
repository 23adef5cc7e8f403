"""The memory of one call, which is kept for the next so that its pages stay mapped.

Machine code takes the fast paths through the words of a `Run`, and calls its methods when it
needs more. All the memory belongs to NumPy arrays, so no exit can leak it.
"""

import sys
from collections import defaultdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .cpython import Layout
from .module import ALIGNMENT, Shaped, address, aligned_bytes, byte_size

RUN = Layout(
    fuel="i64",  # The work left until the next poll.
    thread_state="ptr",  # Null while the call holds the GIL.
    object="ptr",
    workspace="ptr",
    workspace_size="i64",
    buffers="ptr",
    buffer_count="i64",
    oversized="i64",
)
BUFFER = Layout(data="ptr", capacity="i64")

_LARGEST_KEPT = 1 << 29
_SMALLEST_BUFFER = 1 << 12
_BLOCKS_PER_SIZE = 8
_MOST_BLOCK_BYTES = 1 << 27


class _Block:
    """Memory for an output, which is free again once no array refers to it."""

    def __init__(self, size: int) -> None:
        self.memory = np.empty(size + ALIGNMENT, np.uint8)
        self.start = -address(self.memory) % ALIGNMENT
        self._own_references = sys.getrefcount(self.memory)

    def is_free(self) -> bool:
        return sys.getrefcount(self.memory) == self._own_references


class Run(np.ndarray[Any, np.dtype[np.int64]]):
    """The words of the `RUN` layout and the memory behind them. One call uses it at a time."""

    _workspace: NDArray[np.uint8]
    _buffers: dict[int, NDArray[np.uint8]]
    _buffer_table: NDArray[np.int64]
    _blocks: defaultdict[int, list[_Block]]
    _block_bytes: int

    @classmethod
    def create(cls) -> Self:
        """A run that has no memory yet."""
        run = np.zeros(RUN.size, np.int64).view(cls)
        run._workspace = aligned_bytes(0)
        run._buffers = {}
        run._buffer_table = np.zeros((0, BUFFER.size), np.int64)
        run._blocks = defaultdict(list)
        run._block_bytes = 0
        run._set(object=id(run))
        return run

    def make_room(self, workspace_size: int, buffer_count: int) -> None:
        """Have at least this much workspace and this many buffers."""
        if workspace_size > self._workspace.size:
            self._workspace = aligned_bytes(workspace_size)
        if (missing := buffer_count - len(self._buffer_table)) > 0:
            empty = np.zeros((missing, BUFFER.size), np.int64)
            self._buffer_table = np.concatenate([self._buffer_table, empty])
        self._set(
            workspace=address(self._workspace),
            workspace_size=self._workspace.size,
            buffers=address(self._buffer_table),
            buffer_count=len(self._buffer_table),
        )
        self._weigh()

    def grow(self, number: int, size: int) -> None:
        """Make a buffer hold at least `size` bytes, keeping its contents."""
        old = self._buffers.get(number, self._workspace[:0])
        new = aligned_bytes(max(size, 2 * old.size, _SMALLEST_BUFFER))
        new[: old.size] = old
        self._buffers[number] = new
        self._buffer_table[number] = BUFFER.words(data=address(new), capacity=new.size)
        self._weigh()

    def large_output(self, output: Shaped) -> NDArray[Any]:
        """An aligned array, if possible in the memory of an earlier output that has died.

        The C allocator hands large blocks back to the system, and touching fresh pages can cost
        more than the computation that fills them.
        """
        size = byte_size(output)
        for block in self._blocks[size]:
            if block.is_free():
                break
        else:
            block = _Block(size)
            self._remember(block, size)
        return np.ndarray(output.shape, output.dtype, block.memory, block.start)

    def _remember(self, block: _Block, size: int) -> None:
        if self._block_bytes + size > _MOST_BLOCK_BYTES:
            self._blocks.clear()
            self._block_bytes = 0
        blocks = self._blocks[size]
        if len(blocks) == _BLOCKS_PER_SIZE:  # The caller is holding on to its results.
            blocks[:] = [*blocks[1:], block]
        elif size <= _MOST_BLOCK_BYTES:
            blocks.append(block)
            self._block_bytes += size

    def _weigh(self) -> None:
        size = self._workspace.size + sum(buffer.size for buffer in self._buffers.values())
        self._set(oversized=size > _LARGEST_KEPT)

    def _set(self, **fields: int) -> None:
        for name, value in fields.items():
            self[RUN.position[name]] = value
