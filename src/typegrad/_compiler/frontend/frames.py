"""The variables and the exit flags of one call of a traced function."""

import builtins
import dataclasses
import operator
import os
import sys
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

from typegrad._compiler.frontend import control, objects, prelude
from typegrad._compiler.frontend.heap import Position, Variable
from typegrad._compiler.frontend.iteration import Step
from typegrad._compiler.frontend.origins import Attribute, Fixed, Origin
from typegrad._compiler.frontend.outside import Source
from typegrad._compiler.frontend.session import Location, Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core.ir import suggest_name

_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class OutsideCell(NamedTuple):
    """A variable that an outside closure has captured."""

    origin: Origin
    cell: types.CellType


class LoopFlags(NamedTuple):
    broke: Variable
    continued: Variable


@dataclasses.dataclass
class Frame:
    session: Session
    function: types.FunctionType
    variables: dict[str, Variable | OutsideCell]
    returned: Variable
    result: Variable
    stops: Sequence[Variable]  # While one of these flags is set, statements are skipped.
    loop: LoopFlags | None = None
    consumer: Step | None = None  # What a generator hands its items to.
    handled: BaseException | None = None

    def position(self, node: object) -> Position:
        return self.session.path, node

    def visit(self, line: int) -> None:
        if is_users(self.function):
            self.session.where = Location(self.function.__code__.co_filename, line)

    def declare(self, name: str) -> None:
        variable = self.session.heap.variable(name=name, key=(self.function.__code__, name))
        self.variables[name] = variable

    def load(self, name: str) -> Any:
        variable = self.variables.get(name)
        if isinstance(variable, Variable):
            return control.load(self.session, variable)
        if variable is None:
            return load_global(self.session, self.function, name)
        return load_cell(self.session, variable, name)

    def store(self, name: str, value: Any) -> None:
        variable = self.variables.get(name)
        if not isinstance(variable, Variable):
            raise Refusal(f"assigns to the outside variable {name}")
        if isinstance(value, objects.HOLDERS) and name != "_":
            suggest_name(value._raw, name)
        self.session.heap.write(variable, value)

    def closure(self, names: Sequence[str]) -> tuple[types.CellType, ...]:
        """The cells for a function that is defined in this one."""
        cells = []
        for name in names:
            variable = self.variables[name]
            # An outside cell is known by the origin that it has here, not by its identity.
            cells.append(variable.cell if isinstance(variable, Variable) else types.CellType())
            self.session.cells[id(cells[-1])] = variable, cells[-1]
        return tuple(cells)


def is_users(function: types.FunctionType) -> bool:
    """Whether a line of the function is one that a message should point at."""
    code = function.__code__
    is_standard = objects.package_of(function) in sys.stdlib_module_names and (
        code.co_filename.startswith((_STANDARD_LIBRARY, "<frozen"))
    )
    return not (is_standard or is_steady(function))


def is_steady(function: types.FunctionType) -> bool:
    """Whether nothing that the function reads from outside needs a guard."""
    return function.__globals__ is vars(prelude) or objects.is_generated(function.__code__)


def load_cell(session: Session, captured: OutsideCell, name: str) -> Any:
    origin = Attribute(captured.origin, "cell_contents", label=name)
    return session.outside.read(origin, captured.cell.cell_contents)


def load_global(session: Session, function: types.FunctionType, name: str) -> Any:
    namespace, outside = function.__globals__, session.outside
    if name in namespace and function.__globals__ is vars(prelude):
        return namespace[name]
    if name in namespace:
        sources = [Source(Fixed(x), x) for x in (namespace, name)]
        return outside.apply(operator.getitem, sources, label=name)
    if not is_steady(function):
        outside.ask(operator.contains, namespace, name, label=f"(a global {name} exists)")
    if name not in vars(builtins):
        raise NameError(f"name {name!r} is not defined")
    return vars(builtins)[name]
