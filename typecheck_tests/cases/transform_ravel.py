"""`unravel` gives a TypedDict back with its `int` fields."""

from typing import TypedDict, assert_type

import typegrad as tg
from typegrad import CV


class State(TypedDict):
    w: CV
    steps: int


flat, unravel = tg.ravel(State(w=CV([1, 2]), steps=3))
assert_type(unravel(flat), State)
assert type(assert_type(unravel(flat)["steps"], int)) is int
