"""Fusion: stores of one shape share a loop nest, and hand values on in registers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeGuard

from typegrad._compiler.native.costs import axis_cost, is_tiny
from typegrad._compiler.native.expressions import Buffer, Load, loads
from typegrad._compiler.native.scheduling.clustering import cluster
from typegrad._compiler.native.statements import Kernel, Product, Statement, Store

_MAX_NODES = 600
_MAX_REDUCTIONS = 16
_MAX_GATHERS_IN_TURN = 2  # With more, the processor cannot overlap one iteration with the next.
_GAIN_PER_ELEMENT = 0.3  # What a shared pass saves; a worse vector axis may cost this much.


def count_users(statements: Iterable[Statement]) -> Counter[Buffer]:
    """How many of the statements touch each buffer."""
    return Counter(buffer for statement in statements for buffer in statement.buffers)


def used_only_by(statements: Iterable[Statement], users: Counter[Buffer]) -> list[Buffer]:
    """The temporaries that no other statements touch, given the users in the whole program."""
    own = count_users(statements)
    return [buffer for buffer in own if buffer.is_temporary and own[buffer] == users[buffer]]


def fuse(statements: Sequence[Statement], users: Counter[Buffer]) -> list[Statement]:
    """Put every store but the library's products into a kernel."""

    def start(statement: Statement) -> _Fusion | None:
        return _Fusion(statement, users) if _can_fuse(statement) else None

    return [
        Kernel([statement]) if type(statement) is Store else statement
        for statement in cluster([_canonical(statement) for statement in statements], start)
    ]


def _can_fuse(statement: Statement) -> TypeGuard[Store]:
    return type(statement) is Store and statement.scan is None and not is_tiny(statement.shape)


def _canonical(statement: Statement) -> Statement:
    """Order the axes of a store, so that those over the same indices have the same shape."""
    if isinstance(statement, Product) or not isinstance(statement, Store):
        return statement
    axes = [axis for axis, extent in enumerate(statement.shape) if extent > 1]
    if len(axes) > 1:
        axes.sort(
            key=lambda a: (a != statement.rows, statement.shape[a], -statement.stride_weight(a))
        )
    return statement.permuted(axes)


class _Fusion:
    def __init__(self, first: Store, users: Counter[Buffer]) -> None:
        self._users = users
        self._stores: list[Store] = []
        self._loads: defaultdict[Buffer, set[Load]] = defaultdict(set)
        self._writers: defaultdict[Buffer, list[Store]] = defaultdict(list)
        self._depths: Counter[Buffer] = Counter()
        self._nodes = 0
        self._costs = [0.0] * len(first.shape)
        self._add(first)

    def accept(self, statement: Statement) -> bool:
        first = self._stores[0]
        if not (_can_fuse(statement) and statement.shape == first.shape):
            return False
        if not (self._is_safe(statement) and self._pays(statement)):
            return False
        self._add(statement)
        return True

    def finish(self) -> Sequence[Statement]:
        internal = [
            buffer
            for buffer in used_only_by(self._stores, self._users)
            if all(store.is_one_to_one for store in self._writers[buffer])
        ]
        return [Kernel(self._stores, frozenset(internal).intersection(self._written()))]

    def _written(self) -> list[Buffer]:
        return [store.target.buffer for store in self._stores]

    def _is_safe(self, store: Store) -> bool:
        """Whether every element that is both written and touched again stays at one index."""
        target = store.target
        if any(not _meets(store, load) for load in self._loads[target.buffer]):
            return False
        for writer in self._writers[target.buffer]:
            if not (_commute(writer, store) or _meets(writer, target)):
                return False
        return all(
            _meets(writer, load) for load in store.loads for writer in self._writers[load.buffer]
        )

    def _pays(self, store: Store) -> bool:
        reductions = sum(not other.is_one_to_one for other in (*self._stores, store))
        if self._nodes + len(store.nodes) > _MAX_NODES or reductions > _MAX_REDUCTIONS:
            return False
        if self._depth(store.loads) > _MAX_GATHERS_IN_TURN:
            return False
        costs = _axis_costs(store)
        together = min(old + new for old, new in zip(self._costs, costs))
        return together <= min(self._costs) + min(costs) + _GAIN_PER_ELEMENT

    def _depth(self, accesses: Iterable[Load]) -> int:
        """How many gathers of this kernel lead to these values, each waiting for the one before."""
        depths = (
            self._depths[load.buffer] if load.shift is None else 1 + self._depth(loads(load.shift))
            for load in accesses
        )
        return max(depths, default=0)

    def _add(self, store: Store) -> None:
        self._depths[store.target.buffer] = self._depth(store.loads)
        self._stores.append(store)
        self._writers[store.target.buffer].append(store)
        for load in store.loads:
            self._loads[load.buffer].add(load)
        self._nodes += len(store.nodes)
        self._costs = [old + new for old, new in zip(self._costs, _axis_costs(store))]


def _commute(one: Store, other: Store) -> bool:
    """Whether two stores to one buffer may be interleaved: as its parts, or as scattered sums."""
    return (one.disjoint and other.disjoint) or all(
        store.combine == "add" and not (store.fresh or store.is_one_to_one)
        for store in (one, other)
    )


def _meets(writer: Store, access: Load) -> bool:
    """Whether, at each index, an access touches the element that only this index writes."""
    return writer.is_one_to_one and writer.target == access


def _axis_costs(store: Store) -> list[float]:
    if len(store.shape) == 1:
        return [0.0]
    return [axis_cost([store], axis, extent) for axis, extent in enumerate(store.shape)]
