"""Compares a function with its compiled form, and loads functions from text."""

import dataclasses
import importlib.util

import numpy as np

import typegrad as tg
from typegrad._values.base import Value

# Inputs that take different paths, and data for functions to read from outside.
POINTS = [tg.Scalar(x) for x in (0.7, -1.3, 2.9, 0.15, 6.2, -0.4)]
WEIGHTS = tg.CV(np.linspace(-1.0, 2.0, 40))
LISTED = [0.1 * k for k in range(100)]


def assert_same(actual, expected, *, rtol=1e-9, atol=1e-12):
    """Equal in structure, kind and dtype, and in value up to rounding."""
    if isinstance(actual, tg.Scalar) and isinstance(expected, int | float):
        # A place that holds a number on one path and a Scalar on another is compiled as a Scalar.
        expected = tg.Scalar(expected, actual.dtype)
    if isinstance(actual, float) and isinstance(expected, int | np.floating):
        expected = float(expected)
    assert type(actual) is type(expected)
    if dataclasses.is_dataclass(expected):
        actual, expected = vars_of(actual), vars_of(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_same(*pair, rtol=rtol, atol=atol)
    elif isinstance(expected, Value | np.ndarray | float):
        rtol = 1e-5 if np.asarray(expected).dtype == np.float32 else rtol
        np.testing.assert_allclose(
            np.asarray(actual), np.asarray(expected), rtol, atol, strict=True
        )
    else:
        assert actual == expected


def vars_of(record):
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def variants(compiled):
    return compiled.dispatcher.variant_count


def agree(function, *calls):
    """Compile strictly, and compare on each tuple of arguments. Gives the compiled function."""
    compiled = tg.jit(function, strict=True)
    for args in calls:
        args = args if isinstance(args, tuple) else (args,)
        assert_same(compiled(*args), function(*args))
    return compiled


def runs_compiled(compiled, *args):
    """Whether the call is served by machine code, and not by a run of the Python function."""
    runs = []
    uncompiled = compiled.call
    compiled.call = lambda *call: runs.append(call) or uncompiled(*call)
    try:
        compiled(*args)
    finally:
        del compiled.call
    return not runs


def printed(text):
    """The last definition in the text that `source` gave."""
    namespace = {}
    exec(text, namespace)
    return list(namespace.values())[-1]


def imported(path, text):
    """The module that `text` is, once it has been written to `path`."""
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
