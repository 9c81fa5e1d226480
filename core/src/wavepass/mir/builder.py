"""Making new instructions."""

from collections.abc import Sequence

from wavepass.mir.instruction import Instruction
from wavepass.mir.nodes import Block
from wavepass.mir.registers import Registers
from wavepass.targets import Unit, opcode_of_mir

_USUAL_INDENT = "    "


def build(
    opcode: str,
    *operands: str | int | Block,
    results: Sequence[str] = (),
    registers: Registers | None = None,
    beside: Instruction | None = None,
) -> Instruction:
    """An instruction such as `build("V_ADD_U32_e32", 1, "%4", results=["%9"], registers=registers)`.

    Operands are in LLVM's order, modifiers included. The implicit `$exec` and `$scc` are added where the opcode has
    them; any other, such as `implicit $mode`, is an operand like the rest. With `registers`, a result gets its class.
    It is indented as `beside` is.
    """
    entry = opcode_of_mir(opcode)
    words = [f"%{operand.name}" if isinstance(operand, Block) else str(operand) for operand in operands]
    if entry.is_known:
        hidden = {
            "implicit-def $scc": "scc" in entry.writes,
            "implicit $scc": "scc" in entry.reads,
            "implicit $exec": entry.unit is not Unit.SALU and "exec_lo" in entry.reads,
        }
        given = {word.replace(" dead ", " ").replace(" killed ", " ") for word in words}
        words += [operand for operand, is_needed in hidden.items() if is_needed and operand not in given]
    classes = registers.classes if registers else {}
    defined = ", ".join(f"{name}:{classes[name]}" if name in classes else name for name in results)
    indent = beside.text.removesuffix(beside.text.lstrip()) if beside else _USUAL_INDENT
    return Instruction(indent + f"{defined} = " * bool(defined) + f"{opcode} {', '.join(words)}".rstrip() + "\n")
