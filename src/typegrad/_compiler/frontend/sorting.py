"""`sorted`: by Python where the order is known while tracing, and else by a staged merge sort."""

import contextlib
import dataclasses
import operator
from typing import Any

from typegrad._compiler.frontend import objects, prelude
from typegrad._compiler.frontend.keys import is_data
from typegrad._compiler.frontend.layouts import rows_in
from typegrad._compiler.frontend.library import snapshot
from typegrad._compiler.frontend.session import Session


def sorted_list(session: Session, items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = session.run(list, items)
    keys = items if key is None else session.run(list, session.run(map, key, items))
    if not rows_in(keys) and not any(map(_holds_symbolic, keys)):
        is_plain = is_data(session, keys)
        ranks = snapshot(session, keys) if is_plain else [_Ranked(session, x) for x in keys]
        with contextlib.suppress(_Undecided):
            order = sorted(range(len(keys)), key=ranks.__getitem__, reverse=bool(reverse))
            listed = session.items(items)
            return session.heap.own([listed[i] for i in order])
    return session.run(prelude.merge_sort, items, keys, reverse)


class _Undecided(Exception):
    """Only a run will know the order of two keys."""


@dataclasses.dataclass
class _Ranked:
    """A key whose comparisons are traced."""

    session: Session
    key: Any

    def __lt__(self, other: "_Ranked") -> bool:
        is_less = self.session.run(bool, self.session.run(operator.lt, self.key, other.key))
        if not isinstance(is_less, bool):
            raise _Undecided
        return is_less


def _holds_symbolic(key: Any) -> bool:
    return any(map(_holds_symbolic, key)) if isinstance(key, tuple) else objects.is_symbolic(key)
