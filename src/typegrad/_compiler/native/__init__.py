"""From a block of the IR to machine code.

1. `lowering` turns steps into statements on buffers. Elementwise work and views stay formulas, and
   are stored only where that saves work.
2. `scheduling` groups statements into tiled regions and fused kernels, and plans loops and memory.
3. `emission` writes LLVM with explicit vectors, so that few of LLVM's own passes are needed.
4. `runtime` compiles that text, and supplies the call from Python, threads and numerical routines.
"""

from __future__ import annotations

from typegrad._compiler.native.costs import work
from typegrad._compiler.native.emission.program import emit_program
from typegrad._compiler.native.lowering import lower
from typegrad._compiler.native.runtime import Entry, Module, link_entry
from typegrad._compiler.native.scheduling import schedule
from typegrad._core.ir import Block

__all__ = ["Entry", "compile_block"]


def compile_block(block: Block) -> Entry:
    """A builtin that takes the block's inputs and gives a tuple of its outputs, or a status."""
    statements, module = schedule(lower(block)), Module()
    program = emit_program(module, statements, len(block.inputs) + len(block.outputs))
    return link_entry(
        module,
        program.name,
        block.inputs,
        block.outputs,
        workspace=program.workspace,
        buffers=program.tapes,
        work=work(statements),
    )
