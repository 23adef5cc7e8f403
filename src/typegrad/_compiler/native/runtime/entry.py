"""The builtin function through which Python calls a compiled body.

One dispatcher, compiled once, serves every body. It is bound to a `_Plan`: a table that
describes the body's inputs, outputs and memory.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from typegrad._compiler.status import MISMATCH

from . import cpython
from .cpython import OBJECT_HEADER, Layout, array_field, call_api, call_object, refer, release
from .emit import Function
from .engine import Library, shared_glue
from .module import Array, Module, Shaped, address, byte_size
from .run import RUN, Run
from .services import RAISED, WORK_WITH_GIL, drop_gil, take_gil
from .values import Value

Entry = Callable[..., tuple[Any, ...] | int]

_PLAN = Layout(
    body="ptr",
    input_count="i64",
    output_count="i64",
    workspace_size="i64",
    buffer_count="i64",
    is_long="i64",
)
_ARRAY = Layout(  # One follows the plan for each input and output.
    rank="i64", shape="ptr", dtype="ptr", numpy_scalar="ptr", python_scalar="ptr", is_large="i64"
)

_PYTHON_SCALARS = {"float64": float, "int64": int, "bool": bool}
_LARGE_OUTPUT = 1 << 16
_METH_FASTCALL = 0x80

# The run that the last call left. Machine code swaps the reference while it holds the GIL.
_spare_run = np.empty(1, object)


class _Plan(np.ndarray[Any, np.dtype[np.int64]]):
    """The words of `_PLAN` and `_ARRAY`, and all that must live as long as they do."""

    arrays: list[Array]
    kept: object

    def __del__(self, spare_run: Any = _spare_run) -> None:
        spare_run[0] = None  # It may have grown for this function alone.

    def large_output(self, position: int, run_address: int) -> object:
        run: Run = ctypes.cast(run_address, ctypes.py_object).value
        return run.large_output(self.arrays[position])


def link_entry(
    module: Module,
    body: str,
    inputs: Sequence[Shaped],
    outputs: Sequence[Shaped],
    workspace: int = 0,
    buffers: int = 0,
    work: float = 0,
) -> Entry:
    """Compile a module and give the builtin that runs its body.

    The body is `i32 (ptr run, ptr workspace, ptr input..., ptr output...)` and returns 0 or a
    status. `buffers` counts what it passes to `reserve`, and `work` is a rough count of its
    operations. The builtin returns a tuple of new outputs, or the status.
    """
    arrays = [Array(array.shape, np.dtype(array.dtype)) for array in (*inputs, *outputs)]
    f = Function(module, "enter", "i32", ["ptr"] * 3)
    run, memory, table = f.arguments
    name = f.finish(f.call("i32", body, run, memory, *f.unpack(table, ["ptr"] * len(arrays))))
    module.add(f"@exports = constant [2 x ptr] [ptr {name}, ptr {_method(module)}]")
    library = Library(module, "@exports")
    enter, method = (ctypes.c_int64 * 2).from_address(library.address)

    words = _PLAN.words(
        body=enter,
        input_count=len(inputs),
        output_count=len(outputs),
        workspace_size=workspace,
        buffer_count=buffers,
        is_long=work > WORK_WITH_GIL,
    )
    shapes = [np.array(array.shape, np.int64) for array in arrays]
    for array, shape in zip(arrays, shapes):
        is_scalar = not array.shape
        words += _ARRAY.words(
            rank=shape.size,
            shape=address(shape),
            dtype=id(array.dtype),
            numpy_scalar=id(array.dtype.type) if is_scalar else 0,
            python_scalar=id(_PYTHON_SCALARS.get(array.dtype.name)) if is_scalar else 0,
            is_large=byte_size(array) >= _LARGE_OUTPUT,
        )
    plan = np.array(words, np.int64).view(_Plan)
    plan.arrays, plan.kept = arrays, (library, shapes)
    bind = cpython.python_function(
        "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    return cast(Entry, bind(method, plan, None))


@shared_glue
def _method(module: Module) -> str:
    """The dispatcher's `PyMethodDef`."""
    name = _Dispatcher(module).emit()
    module.add('@name = private constant [13 x i8] c"machine_code\\00"')
    fields = f"ptr @name, ptr {name}, i32 {_METH_FASTCALL}, ptr null"
    module.add(f"@method = global {{ptr, ptr, i32, ptr}} {{{fields}}}")
    return "@method"


class _Dispatcher:
    """Emits `PyObject *(PyObject *plan, PyObject **arguments, Py_ssize_t count)`."""

    def __init__(self, module: Module) -> None:
        self.f = f = Function(module, "dispatch", "ptr", ["ptr", "ptr", "i64"])
        self.plan_object, self.arguments, self.count = f.arguments
        self.plan = array_field(f, self.plan_object, "data")
        self.inputs = _PLAN.read(self.plan, "input_count")
        self.outputs = _PLAN.read(self.plan, "output_count")
        total = self.inputs + self.outputs
        self.pointers = f.assign("ptr", f"alloca ptr, {total}")
        self.scalars = f.assign("ptr", f"alloca i64, {total}")
        self.results = f.variable(f.constant("ptr", 0))
        self.run_object = f.variable(f.constant("ptr", 0))
        self.mismatch, self.raised, self.done = f.label(), f.label(), f.label()

    def emit(self) -> str:
        f = self.f
        f.jump_if(self.count.differs(self.inputs), self.mismatch)
        with f.loop(self.inputs) as position:
            self._accept_input(position)
        run = self._take_run()
        self.results.value = self._checked(call_api(f, "ptr", "PyTuple_New", self.outputs))
        with f.loop(self.outputs) as number:
            self._allocate_output(number)

        status = self._run_body(run)
        f.jump_if(status.equals(RAISED), self.raised)
        with f.when(status.differs(0)):
            release(f, self.results.value)
            self.results.value = self._status_object(status.convert("sext", "i64"))
            f.jump(self.done)
        with f.loop(self.outputs) as number:
            self._box_scalar(number)
        f.place(self.done)
        self._keep_run(run)
        f.leave(self.results.value)

        f.place(self.raised)
        release(f, self.results.value)
        release(f, self.run_object.value)
        f.leave(0)
        f.place(self.mismatch)
        return f.finish(self._status_object(f.integer(MISMATCH)))

    def _accept_input(self, position: Value) -> None:
        """Point at an argument's data, or leave if it is not what the body was built for."""
        f, array = self.f, self._array(position)
        given = f.load("ptr", self.arguments.offset(position, "ptr"))
        kind = cpython.type_of(f, given)
        accepted = f.label()
        with f.when(kind.equals(refer(f, np.ndarray))):
            self._check_array(given, array)
            self._point(position, array_field(f, given, "data"))
            f.jump(accepted)
        self._point(position, given.offset(OBJECT_HEADER))
        f.jump_if(kind.equals(_ARRAY.read(array, "numpy_scalar")), accepted)
        f.jump_if(kind.differs(_ARRAY.read(array, "python_scalar")), self.mismatch)
        f.jump_if(kind.equals(refer(f, float)), accepted)

        overflow, slot = f.stack("i32"), self.scalars.offset(position, "i64")
        number = call_api(f, "i64", "PyLong_AsLongLongAndOverflow", given, overflow)
        f.jump_if(f.load("i32", overflow).differs(0), self.mismatch)
        f.store(number, slot)
        with f.when(kind.equals(refer(f, bool))):
            f.store(number.convert("trunc", "i8"), slot)
        self._point(position, slot)
        f.place(accepted)

    def _check_array(self, given: Value, array: Value) -> None:
        f, rank = self.f, _ARRAY.read(array, "rank")
        flags = array_field(f, given, "flags") & cpython.C_CONTIGUOUS_AND_ALIGNED
        f.jump_if(flags.differs(cpython.C_CONTIGUOUS_AND_ALIGNED), self.mismatch)
        f.jump_if(array_field(f, given, "rank").convert("sext", "i64").differs(rank), self.mismatch)
        dtypes = array_field(f, given, "dtype"), _ARRAY.read(array, "dtype")
        with f.when(dtypes[0].differs(dtypes[1])):  # An unpickled array has its own dtype object.
            f.jump_if(call_api(f, "i8", "PyArray_EquivTypes", *dtypes).equals(0), self.mismatch)
        shapes = array_field(f, given, "shape"), _ARRAY.read(array, "shape")
        with f.loop(rank) as axis:
            found, wanted = (f.load("i64", shape.offset(axis, "i64")) for shape in shapes)
            f.jump_if(found.differs(wanted), self.mismatch)

    def _take_run(self) -> Value:
        """Take the spare run, or a new one if another call has it, and make it large enough."""
        f, spare = self.f, self._spare()
        self.run_object.value = found = f.load("ptr", spare)
        f.store(f.constant("ptr", 0), spare)
        with f.when(found.equals(0) | found.equals(refer(f, None))):
            release(f, found)
            self.run_object.value = call_api(f, "ptr", "PyObject_CallNoArgs", refer(f, Run.create))
            self._checked(self.run_object.value)
        run = array_field(f, self.run_object.value, "data")
        size, count = (_PLAN.read(self.plan, name) for name in ("workspace_size", "buffer_count"))
        too_small = size > RUN.read(run, "workspace_size")
        with f.when(too_small | (count > RUN.read(run, "buffer_count"))):
            make_room = refer(f, Run.make_room)
            release(f, self._checked(call_object(f, make_room, self.run_object.value, size, count)))
        return run

    def _keep_run(self, run: Value) -> None:
        f, spare = self.f, self._spare()
        dropped = f.variable(self.run_object.value)
        with f.when(RUN.read(run, "oversized").equals(0)):
            dropped.value = f.load("ptr", spare)
            f.store(self.run_object.value, spare)
        release(f, dropped.value)

    def _allocate_output(self, number: Value) -> None:
        f, position = self.f, self.inputs + number
        array = self._array(position)
        rank, dtype = _ARRAY.read(array, "rank"), _ARRAY.read(array, "dtype")
        is_large = _ARRAY.read(array, "is_large").differs(0)
        self._point(position, self.scalars.offset(position, "i64"))
        with f.when(rank.differs(0)):
            null = f.constant("ptr", 0)
            output = f.variable(null)
            with f.when(is_large):
                run_address = self.run_object.value.convert("ptrtoint", "i64")
                allocate = refer(f, _Plan.large_output)
                output.value = call_object(f, allocate, self.plan_object, position, run_address)
            with f.when(~is_large):
                call_api(f, "void", "Py_IncRef", dtype)  # NumPy takes this reference over.
                shape = rank.convert("trunc", "i32"), _ARRAY.read(array, "shape")
                defaults = null, null, f.constant("i32", 0), null
                output.value = call_api(
                    f,
                    "ptr",
                    "PyArray_NewFromDescr",
                    refer(f, np.ndarray),
                    dtype,
                    *shape,
                    *defaults,
                )
            self._set_result(number, output.value)
            self._point(position, array_field(f, output.value, "data"))

    def _run_body(self, run: Value) -> Value:
        f = self.f
        RUN.write(run, "fuel", WORK_WITH_GIL)
        with f.when(_PLAN.read(self.plan, "is_long").differs(0)):
            drop_gil(f, run)
        body = _PLAN.read(self.plan, "body")
        status = f.call("i32", body.text, run, RUN.read(run, "workspace"), self.pointers)
        take_gil(f, run)
        return status

    def _box_scalar(self, number: Value) -> None:
        f, position = self.f, self.inputs + number
        array = self._array(position)
        with f.when(_ARRAY.read(array, "rank").equals(0)):
            data, dtype = self.scalars.offset(position, "i64"), _ARRAY.read(array, "dtype")
            scalar = call_api(f, "ptr", "PyArray_Scalar", data, dtype, f.constant("ptr", 0))
            self._set_result(number, scalar)

    def _set_result(self, number: Value, result: Value) -> None:
        call_api(
            self.f, "i32", "PyTuple_SetItem", self.results.value, number, self._checked(result)
        )

    def _checked(self, reference: Value) -> Value:
        self.f.jump_if(reference.equals(0), self.raised)
        return reference

    def _status_object(self, status: Value) -> Value:
        return call_api(self.f, "ptr", "PyLong_FromLongLong", status)

    def _array(self, position: Value) -> Value:
        return self.plan.offset(position * _ARRAY.size + _PLAN.size, "i64")

    def _point(self, position: Value, data: Value) -> None:
        self.f.store(data, self.pointers.offset(position, "ptr"))

    def _spare(self) -> Value:
        return array_field(self.f, refer(self.f, _spare_run), "data")
