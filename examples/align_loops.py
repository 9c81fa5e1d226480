"""A pass in one file: `wavepass opt kernel.s --plugin examples/align_loops.py -p 'align-loops<log2-bytes=7>'`."""

import attrs

import wavepass
from wavepass.ir import ControlFlow, Loops


@attrs.frozen
class AlignLoops(wavepass.Pass):
    """Start each innermost loop on an instruction cache line."""

    name = "align-loops"
    format = "asm"
    channels = ("align-loops",)

    log2_bytes: int = wavepass.option(6, "the alignment", minimum=2)

    def run(self, function, context):
        log = context.channel("align-loops")
        for loop in Loops(ControlFlow.of(function)):
            block = loop.header
            if loop.children:
                log("refused", loop=block.name, line=block.line, reason="not-innermost")
            elif function.has_fixed_offsets or any(first.is_pinned for first in block.instructions[:1]):
                log("refused", loop=block.name, line=block.line, reason="code-cannot-move")
            elif ".p2align" not in block.header:
                block.header = f".p2align {self.log2_bytes}\n{block.header}"
                log("aligned", loop=block.name, line=block.line)
