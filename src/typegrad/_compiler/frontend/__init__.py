"""From a call of a Python function to a block of the IR.

An interpreter walks the function's syntax tree with staged values, so it sees all that the function
reads, writes and calls. From the bottom up:

- `origins`, `outside`: what is read from outside becomes an input or a guard.
- `heap`, `layouts`, `merging`: the program's own state, and how that of two paths is joined.
- `control`, `iteration`: branches and loops become nested blocks, or else guards.
- `attributes`, `sequences`, `lists`, `operators`, `methods`: Python's data model.
- `intrinsics`, `iterators`, `scalars`, `prelude`: its built-in functions.
- `integers`: what becomes of Python's unbounded integers.
- `spans`: slices whose length only a run will know.
- `expressions`, `patterns`, `statements`, `functions`: its syntax. `sourceless` does without.
- `calls`, `library`, `numeric`: which calls are traced, run as they are, or refused.
"""

from typegrad._compiler.frontend.generality import Generality
from typegrad._compiler.frontend.session import Options
from typegrad._compiler.frontend.signals import UnderTransform
from typegrad._compiler.frontend.tracing import Refused, Traced, trace

__all__ = ["Generality", "Options", "Refused", "Traced", "UnderTransform", "trace"]
