import numpy as np
import pytest

from typegrad._compiler.native.runtime import Array, Function, Module, link_entry


@pytest.fixture
def build():
    """Compile `emit(f, run, workspace, *inputs, *outputs)`, given examples of the arrays."""

    def build(emit, inputs=(), outputs=(), module=None, **options):
        arrays = [Array(np.shape(x), np.asarray(x).dtype) for x in (*inputs, *outputs)]
        f = Function(module or Module(), "body", "i32", ["ptr"] * (2 + len(arrays)))
        status = emit(f, *f.arguments)
        body = f.finish(0 if status is None else status)
        return link_entry(f.module, body, arrays[: len(inputs)], arrays[len(inputs) :], **options)

    return build
