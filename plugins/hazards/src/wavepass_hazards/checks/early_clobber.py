"""`InlineAssembly`: an output that is written before an input's last read must be marked early-clobber.

    call { float, float } asm "v_add_f32 $0, 1.0, $2\0Av_mul_f32 $1, $0, $2", "=v,=v,v"(float %x)

LLVM takes the text for one instruction that reads all its inputs first, so it may give $0 and $2 one register.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavepass import Context, Diagnostic
from wavepass.llvm import Function
from wavepass.targets import opcode_of

_STRINGS = re.compile(r'asm\b[^"]*"([^"]*)"\s*,\s*"([^"]*)"')
_OPERAND = re.compile(r"(?<!\$)\$\{?(\d+)")
_LABELS = re.compile(r"^\s*(?:[\w.${}:]+?:\s+)*")
_COMMENT = re.compile(r"/\*(?s:.*?)\*/|(?:;|//).*")


class _Statement(NamedTuple):
    mnemonic: str
    reads: set[int]
    writes: set[int]
    label: str
    """The label on its line."""
    target: str
    """The label that it branches to."""


def check(function: Function, context: Context) -> Iterator[Diagnostic]:
    for block in function.blocks:
        for call in block.instructions:
            if "asm" in call.text and (strings := _STRINGS.match(call.callee)):
                text, constraints = map(_unescaped, strings.groups())
                for message in _clobbered(_statements(text), constraints.split(",")):
                    yield Diagnostic(message, call.line, code="early-clobber", severity="warning")


def _clobbered(code: Sequence[_Statement], constraints: Sequence[str]) -> Iterator[str]:
    inputs = {number: each for number, each in enumerate(constraints) if not each.startswith(("=", "~"))}
    for output, constraint in enumerate(constraints):
        # An output that is tied to an input starts with that value, so no other input has its register.
        if not constraint.startswith("=") or "&" in constraint or "*" in constraint or str(output) in inputs.values():
            continue
        written = next((index for index, each in enumerate(code) if output in each.writes), None)
        if written is None:
            continue
        reads = ((each, number) for each in _after(code, written) for number in sorted(each.reads & inputs.keys()))
        for reader, number in reads:
            if _may_share(constraint[1:], inputs[number]):
                yield (
                    f"inline assembly writes ${output} in {code[written].mnemonic} before {reader.mnemonic} reads "
                    f"${number}, so both may get one register; make the output early-clobber: '=&{constraint[1:]}'"
                )
                break


def _after(code: Sequence[_Statement], index: int) -> Sequence[_Statement]:
    """What can run after a statement: the rest, and what a branch among that goes back to."""
    start = index + 1
    while True:
        targets = {each.target for each in code[start:] if each.target}
        earliest = next((place for place, each in enumerate(code[:start]) if each.label in targets), start)
        if earliest == start:
            return code[start:]
        start = earliest


def _may_share(output: str, input: str) -> bool:
    if output.startswith("{") and input.startswith("{"):
        return False  # The author chose both.
    return not _banks(output).isdisjoint(_banks(input))


def _banks(constraint: str) -> set[str]:
    if constraint.startswith("{"):
        return {"s" if constraint.startswith("{vcc") else constraint[1:2]}
    return set(constraint.replace("VA", "va").replace("r", "sv")) & set("vsa")


def _statements(text: str) -> list[_Statement]:
    code = []
    for line in _COMMENT.sub("", text).split("\n"):
        labels = _LABELS.match(line + " ")
        assert labels
        reads, writes, mnemonics, target = set[int](), set[int](), [], ""
        for half in filter(str.strip, line[labels.end() :].split("::")):
            mnemonic, arguments = (*half.split(None, 1), "")[:2]
            operands, results = arguments.split(","), opcode_of(mnemonic).results
            if "_atomic" in mnemonic and not mnemonic.startswith("ds_"):
                results *= bool(re.search(r"\b(glc|sc0)\b|RETURN", arguments))
            writes.update(map(int, _OPERAND.findall(",".join(operands[:results]))))
            reads.update(map(int, _OPERAND.findall(arguments)))
            mnemonics.append(mnemonic)
            target = re.sub(r"^(\d+)b$", r"\1", arguments.strip()) if "branch" in mnemonic else ""
        code.append(_Statement(" :: ".join(mnemonics), reads, writes, labels[0].strip().removesuffix(":"), target))
    return code


def _unescaped(string: str) -> str:
    return re.sub(r"\\([0-9A-Fa-f]{2})", lambda escape: chr(int(escape[1], 16)), string)
