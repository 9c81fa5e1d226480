"""Keeping Triton's -O3 from unrolling, so that a pass of the pipeline decides instead.

-O3 runs inside the `llir` stage and takes no option that stops its unroller, but it obeys loop metadata. So each loop
of the stage's input is annotated "do not unroll", and the annotation is taken off the stage's output:

    scf.for ... {                            scf.for ... {
    }                                ->      } {llvm.loop_annotation = <unroll = <disable = true>, pipeline = TAG>}

The tag tells our marks from those of the user and of LLVM, which stay. It is a hint for a machine pipeliner that -O3
does not run.
"""

import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import attrs

from wavepass.ir import ControlFlow, Loops, Module
from wavepass_toolchain.backends.repairs import readable_ttgir
from wavepass_toolchain.backends.triton_compiler import TritonCompiler

_TAG = 30576
_DISABLE = "unroll = <disable = true>"
_HOLD = f"{_DISABLE}, pipeline = <initiationinterval = {_TAG} : i32>"

_LOOP = re.compile(r"( *)(?:%[^=]+= )?scf\.(for|while) ")
_CONSTANT_BOUND = re.compile(r" to %c-?\d")
_UNROLLED = re.compile(r"%(?:xtraiter|niter|unroll_iter)|\.epil|llvm\.loop\.(?:unroll|peeled)")
_ANNOTATION = re.compile(r"llvm\.loop_annotation = (#[\w.]+)")
_NODE = re.compile(r"^(!\d+) = (?:distinct )?!\{(.*)\}$", re.MULTILINE)


@attrs.frozen
class Source:
    """A TritonGPU module, as it was before Triton lowered it."""

    ttgir: str
    context: Any

    @property
    def loops(self) -> list[str]:
        return [line for line in self.ttgir.split("\n") if "scf." in line and _LOOP.match(line)]

    def may_have_lost_a_pair_of_loops(self, stock: Module[Any]) -> bool:
        """Whether there were several loops, and `stock`, the IR after -O3, may have unrolled one."""
        if len(loops := self.loops) < 2:
            return False
        left = sum(len(Loops(ControlFlow.of(function))) for function in stock.functions if function.blocks)
        # Only a loop with a constant bound is unrolled in part and leaves no trace.
        return left < len(loops) or any(map(_CONSTANT_BOUND.search, loops)) or bool(_UNROLLED.search(stock.render()))

    def hold(self, compiler: TritonCompiler) -> Any | None:
        """A copy of the module whose loops LLVM will not unroll; None if it has no loop."""
        from triton._C.libtriton import ir

        if (marked := mark_loops(self.ttgir)) == self.ttgir:
            return None
        marked = readable_ttgir(marked)
        compiler.try_reading(marked)
        with tempfile.TemporaryDirectory(prefix="wavepass-") as folder:
            path = Path(folder, "held.ttgir")
            path.write_text(marked, "utf-8")
            copy = ir.parse_mlir_module(str(path), self.context)
        copy.context = self.context
        return copy


def mark_loops(ttgir: str) -> str:
    """Triton's Python API cannot set such an attribute, so the printed module is edited."""
    annotations = dict(re.findall(r"^(#[\w.]+) = #llvm\.loop_annotation<(.*)>$", ttgir, re.MULTILINE))
    lines = ttgir.split("\n")
    open_loops: list[tuple[str, str]] = []
    for number, line in enumerate(lines):
        if loop := _LOOP.match(line):
            open_loops.append((f"{loop[1]}}}", loop[2]))
        elif open_loops and line.startswith(open_loops[-1][0]) and not line.endswith("} do {"):
            brace, kind = open_loops.pop()
            lines[number] = brace + _annotate(line.removeprefix(brace), kind, annotations)
    return "\n".join(lines)


def _annotate(tail: str, kind: str, annotations: dict[str, str]) -> str:
    """`tail` follows a loop's closing brace: its attributes, if it has any, and its location."""
    own = _ANNOTATION.search(tail)
    hints = annotations[own[1]] if own else ""
    if re.search(r"\b(?:unroll|pipeline) =", hints):
        return tail
    # `tl.range(loop_unroll_factor=1)` asks for no unrolling, so that mark is the user's and has no tag.
    ours = _DISABLE if re.search(r"tt\.loop_unroll_factor = [01] ", tail) else _HOLD
    attribute = f"llvm.loop_annotation = #llvm.loop_annotation<{', '.join(filter(None, (hints, ours)))}>"
    if own:
        return tail.replace(own[0], attribute, 1)
    opening = " {" if kind == "for" else " attributes {"
    if tail.startswith(opening):
        return f"{opening}{attribute}, {tail.removeprefix(opening)}"
    return f"{opening}{attribute}}}{tail}"


def release(ir: str) -> str:
    """Take the marks of `hold` off LLVM IR."""
    nodes = dict(_NODE.findall(ir))
    tags = {name for name, body in nodes.items() if body == f'!"llvm.loop.pipeline.initiationinterval", i32 {_TAG}'}
    ours = tags | {name for name, body in nodes.items() if body == '!"llvm.loop.unroll.disable"'}

    def unmark(node: re.Match[str]) -> str:
        if node[1] in tags:
            return ""
        operands = node[2].split(", ")
        if tags.isdisjoint(operands):
            return node[0]
        return f"{node[1]} = distinct !{{{', '.join(operand for operand in operands if operand not in ours)}}}"

    return _NODE.sub(unmark, ir)


def opcodes(ir: str) -> Counter[str]:
    """The counts that unrolling and peeling change. Integer arithmetic varies from one run of -O3 to the next."""
    return Counter(
        re.findall(r"^  (?:%\S+ = )?(?:tail )?(br|load|store|call|atomicrmw|fadd|fsub|fmul|fdiv) ", ir, re.MULTILINE)
    )
