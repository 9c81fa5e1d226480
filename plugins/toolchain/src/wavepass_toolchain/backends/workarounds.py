"""Hardware workarounds that Triton's code generator emits, and that LLVM 22 and its own MIR route do not."""

import re

import wavepass
from wavepass import asm
from wavepass.ir import ControlFlow
from wavepass_toolchain.backends.descriptor import raise_sgprs

_OLD_PROLOGUE = re.compile(
    r"\tglobal_prefetch_b8 v0, s\[0:1\] scope:SCOPE_SE\n\tv_nop\n"
    r"(?:(?P<setup>(?:\t(?:s_|\.cfi).*\n)*?)(?P<mode>\ts_setreg_imm32_b32 hwreg\(HW_REG_WAVE_MODE, 25, 1\), 1\b.*\n))?"
)
_PROLOGUE = "\ts_mov_b64 s[64:65], 0\n\tv_nop\n\tglobal_prefetch_b8 v0, s[64:65] scope:SCOPE_SE\n"
_PROLOGUE_SGPRS = 66
_REPLAY_MODE = "\ts_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"
# A label that a branch may reach counts as one, since the prologue must run only once.
_FIRST_INSTRUCTION = re.compile(r"^(?:\t[a-z]|\.LBB).*\n", re.MULTILINE)

# The operands that the code generator writes.
_TENSOR_DRAIN = 0xA
_BOUNDED_SLEEP = 0x2000
SLEEP_FOR_EVER = 0x8000


def with_current_prologue(text: str) -> str:
    """Update an outdated entry prologue: the MODE write comes first. No SGPR that high is live on entry."""
    for kernel, (start, end) in reversed(_entries(text).items()):
        if (old := _OLD_PROLOGUE.search(text, start)) and old.start() < end:
            entry = old.expand(rf"\g<mode>{_PROLOGUE}\g<setup>")
            text = raise_sgprs(text[: old.start()] + entry + text[old.end() :], kernel, _PROLOGUE_SGPRS)
    return text


def with_missing_workarounds(text: str) -> str:
    """Make gfx1250 code fit to run, if it comes from an LLVM that is too old to emit the entry prologue."""
    lacking = {kernel: span for kernel, span in _entries(text).items() if _PROLOGUE not in text[slice(*span)]}
    for kernel, (start, end) in reversed(lacking.items()):
        first = _FIRST_INSTRUCTION.search(text, start, end)
        assert first
        has_mode = first[0].startswith(_REPLAY_MODE)
        place, mode = (first.end(), "") if has_mode else (first.start(), f"{_REPLAY_MODE}\n")
        text = raise_sgprs(text[:place] + mode + _PROLOGUE + text[place:], kernel, _PROLOGUE_SGPRS)
    return with_tensor_drains(with_bounded_sleeps(text)) if lacking else text


def with_bounded_sleeps(text: str) -> str:
    def bounded(sleep: re.Match[str]) -> str:
        return f"{sleep[1]}{_BOUNDED_SLEEP:#x}" if int(sleep[2], 0) & SLEEP_FOR_EVER else sleep[0]

    return re.sub(r"^(\ts_monitor_sleep )(-?(?:0x[\da-f]+|\d+))$", bounded, text, flags=re.MULTILINE)


def with_tensor_drains(text: str) -> str:
    """Keep the tensor counter low: on every path, a wait stands between one tensor operation and the next."""
    if "\ttensor_" not in text:
        return text
    module = wavepass.parse(text, "asm")
    for function in module.functions:
        for instruction in _undrained(function):
            instruction.leading += f"\ts_wait_tensorcnt {_TENSOR_DRAIN:#x}\n"
    return module.render()


def _undrained(function: asm.Function) -> set[asm.Instruction]:
    """The tensor operations that another reaches with no such wait on the way."""
    successors = ControlFlow.of(function).successors
    found: set[asm.Instruction] = set()
    entered: set[asm.Block] = set()
    walks = [(block, False) for block in function.blocks]
    while walks:
        block, is_pending = walks.pop()
        for instruction in block.instructions:
            if instruction.opcode.startswith("tensor_"):
                found |= {instruction} if is_pending else set()
                is_pending = True
            elif _drains(instruction):
                is_pending = False
        if is_pending:
            walks += [(successor, True) for successor in successors[block] if successor not in entered]
            entered.update(successors[block])
    return found


def _drains(instruction: asm.Instruction) -> bool:
    count = instruction.opcode == "s_wait_tensorcnt" and re.fullmatch(r"0x[\da-f]+", instruction.arguments.strip())
    return bool(count and int(count[0], 16) <= _TENSOR_DRAIN)


def _entries(text: str) -> dict[str, tuple[int, int]]:
    """Where each kernel's first few instructions are. An `s_setreg` may stand before the prologue."""
    kernels = {name.strip('"') for name in re.findall(r"^[ \t]*\.amdhsa_kernel (.+)$", text, re.MULTILINE)}
    first_instructions = re.compile(r"(?:(?:(?!\t[a-z]).*\n)*+\t[a-z].*\n){0,4}")
    spans = {}
    for label in re.finditer(r'^("[^"\n]+"|[^\s:]+):.*\n', text, re.MULTILINE):
        if (name := label[1].strip('"')) in kernels and (opening := first_instructions.match(text, label.end())):
            spans[name] = opening.span()
    return spans
