"""Kernels with one wait or barrier of the main loop removed or weakened."""

import re
from dataclasses import dataclass

import emulator_kernels

import wavepass
from wavepass import asm
from wavepass.ir import ControlFlow, Loops

_COUNT = re.compile(r"(?<=cnt\()\d+|(?<=vdst\()\d+|(?<=vsrc\()\d+|(?<=cnt )(?:0x)?[\da-f]+")


@dataclass(frozen=True)
class Mutant:
    line: int
    old: str
    new: str
    text: str

    def __str__(self):
        return f"line {self.line}: {self.old} -> {self.new or 'nothing'}"


def _weakened(code):
    """With each count in turn one higher."""
    for count in _COUNT.finditer(code):
        value = int(count[0], 0) + 1
        yield code[: count.start()] + str(value) + code[count.end() :]
        if "_dscnt" in code and code.count("cnt") == 2:
            yield code[: count.start()] + str(value - 1 + 256)


def mutants(path):
    """A barrier's signals and waits go one at a time, and then each pair together."""
    (function,) = wavepass.load(path).functions
    lines = path.read_text().split("\n")
    loop = asm.hot_loop(Loops(ControlFlow.of(function)))
    code = [each for block in function.blocks if block in loop.blocks for each in block.instructions]

    def mutant(instructions, new):
        changed = {each.line: new for each in instructions}
        text = "\n".join(changed.get(number, line) for number, line in enumerate(lines, 1))
        return Mutant(instructions[0].line, " + ".join(map(spelled, instructions)), new, text)

    def spelled(instruction):
        return f"{instruction.opcode} {instruction.arguments}".strip()

    for index, instruction in enumerate(code):
        # Hardware needs `s_wait_xcnt` only to replay an access after a page fault.
        if instruction.opcode.startswith(("s_wait", "s_barrier")) and instruction.opcode != "s_wait_xcnt":
            yield from (mutant([instruction], new) for new in ("", *_weakened(spelled(instruction))))
        if instruction.opcode == "s_barrier_signal":
            wanted = f"s_barrier_wait {instruction.arguments}"
            yield mutant([instruction, next(each for each in code[index:] + code if spelled(each) == wanted)], "")


def failure(case, mutant, stock):
    """How the mutant's run fails; None if it gives stock's bits."""
    try:
        outputs = case.run(wavepass.parse(mutant.text, "asm", file="mutant.s"))
    except wavepass.WavepassError as error:
        return str(error)
    return None if emulator_kernels.same_bits(outputs, stock) else "other bits"
