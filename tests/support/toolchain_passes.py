"""A one-file plugin whose passes leave a mark, or do a known harm, at each level of compilation."""

from typing import ClassVar

import attrs

import wavepass


@attrs.frozen
class Mark(wavepass.Pass):
    """Puts `s_sleep N` before the end of the kernel, and logs the facts it was given."""

    channels = ("marks",)
    value: int = 0

    def run(self, function, context):
        context.channel("marks")("facts", **context.facts, cpu=context.target.name)
        for block in function.blocks:
            for instruction in block.instructions:
                if instruction.text.strip().lower().startswith(("ret void", "s_endpgm")):
                    instruction.leading += self.spelling.format(self.value or self.default)


class MarkIr(Mark):
    name, format, default = "mark-ll", "ll", 11
    spelling = '  call void asm sideeffect "s_sleep {}", ""()\n'


class MarkMir(Mark):
    name, format, default = "mark-mir", "mir", 22
    spelling = "    S_SLEEP {}\n"


class MarkAsm(Mark):
    name, format, default = "mark-asm", "asm", 33
    spelling = "\ts_sleep {}\n"


@attrs.frozen
class Stall(wavepass.Pass):
    """Idles before each matrix instruction, for longer than a load could hide."""

    count: int = 40

    def run(self, function, context):
        for block in function.blocks:
            for instruction in block.instructions:
                if "wmma" in instruction.text.lower():
                    instruction.leading += self.spelling * self.count


class StallIr(Stall):
    name, format = "stall-ll", "ll"
    spelling = '  call void asm sideeffect "s_nop 15", ""()\n'


class StallMir(Stall):
    name, format = "stall-mir", "mir"
    spelling = "    S_NOP 15\n"


class StallAsm(Stall):
    name, format = "stall-asm", "asm"
    spelling = "\ts_nop 15\n"


@attrs.frozen
class Hog(wavepass.Pass):
    """Takes a high VGPR, or scratch memory."""

    name = "hog"
    format = "ll"
    scratch: bool = False

    def run(self, function, context):
        register = '  call void asm sideeffect "", "~{v250}"()\n'
        stack = "  %hog = alloca i32, addrspace(5)\n  store volatile i32 1, ptr addrspace(5) %hog\n"
        function.blocks[0].instructions[0].leading += stack if self.scratch else register


@attrs.frozen
class Idle(wavepass.Pass):
    name = "idle-mir"
    format = "mir"

    def run(self, function, context):
        pass


@attrs.frozen
class Garble(wavepass.Pass):
    """Writes an opcode that wavepass takes for a new one, and on which LLVM aborts."""

    name = "garble-mir"
    format = "mir"

    def run(self, function, context):
        function.blocks[-1].instructions[-1].leading += "    S_NO_SUCH_OPCODE\n"


@attrs.frozen
class AddToMultiply(wavepass.Pass):
    """Changes the arithmetic on purpose."""

    name = "add-to-multiply"
    format = "mir"

    def run(self, function, context):
        for block in function.blocks:
            for instruction in block.instructions:
                instruction.text = instruction.text.replace("V_ADD_F32", "V_MUL_F32")


CANDIDATES = {
    "ll": {
        "nap": MarkIr.spelling.format(7),
        "refused": "  not an instruction\n",
        "fatal": "  call void @llvm.amdgcn.s.ttracedata.imm(i16 0)\n  call void @llvm.amdgcn.buffer.wbinvl1.sc()\n",
    },
    "mir": {"nap": MarkMir.spelling.format(7), "fatal": "    S_NO_SUCH_OPCODE\n"},
}


@attrs.frozen
class Tune(wavepass.Pass):
    """Logs the assembly of the input and of each candidate in `tries`, then leaves the one that `choose` names."""

    name, format, channels = "tune", "ll", ("marks",)
    reason_codes: ClassVar = {"no-idea": wavepass.Reason("It had no idea.")}
    levels: str = "ll+mir"
    tries: str = ""
    choose: str = ""

    def takes(self, format):
        return format in self.levels.split("+")

    def run(self, function, context):
        level, log = context.module.format, context.channel("marks")
        code = (each for block in function.blocks for each in block.instructions)
        end = next(each for each in code if each.text.strip().lower().startswith(("ret void", "s_endpgm")))
        original = end.leading
        for name in ("", *filter(None, self.tries.split("+"))):
            end.leading = original + CANDIDATES[level].get(name, "")
            log("trial", level=level, name=name, asm=context.trial_build(context.module.render()))
        end.leading = original + CANDIDATES[level].get(self.choose, "")
        if not self.choose:
            log("declined", reason="no-idea")


@attrs.frozen
class Swap(wavepass.Pass):
    """Replaces each instruction that ends in `; becomes OTHER`. As a tuner, it asks for a trial build first."""

    name, format = "swap", "ll"
    tuner: bool = False

    def run(self, function, context):
        if self.tuner:
            context.trial_build(context.module.render())
        for block in function.blocks:
            for instruction in block.instructions:
                instruction.text = instruction.text.rpartition("; becomes")[2]


@attrs.frozen
class Observe(wavepass.Pass):
    """Changes nothing, and logs its facts."""

    name, format, channels = "observe", "asm", ("marks",)

    def run(self, function, context):
        context.channel("marks")("facts", **context.facts)


@wavepass.hookimpl
def wavepass_passes():
    return [
        MarkIr,
        MarkMir,
        MarkAsm,
        StallIr,
        StallMir,
        StallAsm,
        Hog,
        Idle,
        Garble,
        AddToMultiply,
        Tune,
        Swap,
        Observe,
    ]
