"""A toy format and passes, well and badly behaved, that exercise the framework through its hooks."""

import os
import sys
from typing import Literal

import attrs

import wavepass
from wavepass import ir


@attrs.define(eq=False, repr=False)
class Module(ir.Module):
    format = "toy"


def read(text):
    module = Module()
    for number, line in enumerate(text.splitlines(keepends=True), 1):
        if line.startswith("cpu "):
            module.cpu = line.split()[1]
            module.parts.append(line)
        elif line.startswith("func "):
            module.parts.append(ir.Function(line.split()[1], line, line=number))
        elif line.endswith(":\n"):
            module.parts[-1].blocks.append(ir.Block(line[:-2], line, line=number))
        elif line.startswith("  ") and line.strip():
            module.parts[-1].blocks[-1].instructions.append(ir.Instruction(line, number))
        else:
            raise wavepass.InputError("this is no toy line", number)
    return module


def instructions(function, word):
    return [each for block in function.blocks for each in block.instructions if each.text.split()[0] == word]


def verify(function, context):
    for each in instructions(function, "undecodable"):
        raise wavepass.InputError("cannot decode it", each.line)
    for each in instructions(function, "invalid"):
        yield wavepass.Diagnostic("an invalid instruction", each.line, code="invalid")


def no_traps(function, context):
    assert not instructions(function, "baffling")
    for each in instructions(function, "trap"):
        yield wavepass.Diagnostic("a trap", each.line, code="trap", notes=((function.line, "in this function"),))
    for each in instructions(function, "doubt"):
        yield wavepass.Diagnostic("a doubt", each.line, severity="warning")


@attrs.frozen
class Append(wavepass.Pass):
    """Add instructions to each function's entry."""

    name = "append"
    format = "toy"
    channels = ("toy", "toy-detail")
    aliases = ("add",)

    word: str = wavepass.option("nop", "the instruction")
    count: int = wavepass.option(1, "how many", flag="toy-count", minimum=0)
    indent_it: bool = wavepass.option(True, flag="toy-indent")
    where: Literal["start", "end"] = "end"
    weight: float | None = None

    def run(self, function, context):
        entry = function.blocks[0].instructions
        at = 0 if self.where == "start" else len(entry)
        entry[at:at] = [ir.Instruction(f"{'  ' * self.indent_it}{self.word}\n") for _ in range(self.count)]
        context.channel("toy")("appended", line=function.line, count=self.count)
        context.channel("toy-detail")("target", cpu=context.target and context.target.name, facts=dict(context.facts))


@attrs.frozen
class Obey(wavepass.Pass):
    """Misbehave as the function's instructions say, after changing it."""

    name = "obey"
    format = "toy"
    channels = ("toy",)

    def run(self, function, context):
        function.blocks[0].instructions.append(ir.Instruction("  obeyed\n"))
        context.channel("toy")("obeying", pid=os.getpid())
        if instructions(function, "crash"):
            raise KeyError("boom")
        if instructions(function, "exit"):
            raise SystemExit(0)
        if instructions(function, "die"):
            os._exit(9)
        if instructions(function, "unprintable"):
            function.header = None
        for each in instructions(function, "refuse"):
            raise wavepass.InputError("cannot do it", each.line)


@wavepass.hookimpl
def wavepass_formats():
    yield wavepass.Format("toy", "a toy", (".toy",), read, verify, r"^func ")


@wavepass.hookimpl
def wavepass_constraints():
    yield wavepass.Constraint("NoTraps", "toy", no_traps)


def registry():
    """The core and this plugin, whatever else is installed."""
    alone = wavepass.Registry()
    alone.register(sys.modules[__name__], "toy")
    return alone


def source(*words, name="f"):
    return f"func {name}\nentry:\n" + "".join(f"  {word}\n" for word in words)
