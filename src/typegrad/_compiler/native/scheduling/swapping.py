"""Double buffering: a loop exchanges two arrays' memory, in place of copying one onto the other.

The next state of a stencil or a recurrent layer cannot be written over the state that it reads.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from typegrad._compiler.native.expressions import Buffer, Lazy, Load
from typegrad._compiler.native.scheduling.fusion import used_only_by
from typegrad._compiler.native.statements import Repeat, Statement, Store, walk

_SMALLEST = 128  # A smaller array is copied in a few cycles, and may live in registers.


def swap_carries(repeat: Repeat, users: Counter[Buffer]) -> None:
    """Turn the copies with which an iteration ends into swaps."""
    own = set(used_only_by(walk(repeat.body), users))
    touched_later: set[Buffer] = set()
    for number, statement in reversed(list(enumerate(repeat.body))):
        if type(statement) is Store and (source := _copied(statement)):
            pair = statement.target.buffer, source.buffer
            is_last = source.buffer in own and touched_later.isdisjoint(pair)
            if is_last and not _could_fuse(repeat.body[:number], source, statement.target):
                repeat.swaps.append(pair)
                del repeat.body[number]
        touched_later.update(buffer for inner in walk([statement]) for buffer in inner.buffers)


def _copied(store: Store) -> Load | None:
    """What a store reads, if it copies all of one large buffer to another as it lies in memory."""
    source = store.value
    if not isinstance(source, Load) or store.combine or store.size < _SMALLEST:
        return None
    are_whole = all(Lazy(store.shape, access).is_whole for access in (source, store.target))
    return source if are_whole and source.position == store.target.position else None


def _could_fuse(earlier: Sequence[Statement], source: Load, target: Load) -> bool:
    """Whether the loop that computes `source` could write the target itself, which costs less."""
    return all(
        type(writer) is Store
        and writer.is_one_to_one
        and all(load == target for load in writer.loads if load.buffer is target.buffer)
        for writer in walk(earlier)
        if source.buffer in writer.writes
    )
