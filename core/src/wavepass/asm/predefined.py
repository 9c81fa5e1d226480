"""The symbols that the assembler defines by itself."""

import re
from collections.abc import Iterable

from wavepass.asm.nodes import Instruction
from wavepass.asm.symbols import UNKNOWN_PROCESSOR, Symbols
from wavepass.ir.nodes import ReadOptions
from wavepass.targets import cpu_of_triple

REGISTER_COUNT = re.compile(r"\.(?:amdgcn\.next_free_[sv]gpr|kernel\.[sva]gpr_count)")

# LLVM has one set of names for amdhsa, and another for other systems and for old code objects.
_HSA_VERSION = tuple(f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping"))
_OTHER_VERSION = tuple(f".option.machine_version_{part}" for part in ("major", "minor", "stepping"))
_HSA_COUNTS = {"s": ".amdgcn.next_free_sgpr", "v": ".amdgcn.next_free_vgpr"}
_OTHER_COUNTS = {bank: f".kernel.{bank}gpr_count" for bank in "sva"}
_MICROCODE = {"GFX7": 0, "GFX10": 4, "GFX11": 6, "GFX12": 9, "W64_BIT": 0x2000, "W32_BIT": 0x4000, "MDP_BIT": 0x8000}
_TARGET = re.compile(r'\.amdgcn_target[ \t]*"([^"\n]*)"')
_PROCESSOR = re.compile(r"gfx(\d+)(?:(?:-(\d))?-generic|(\d)([0-9a-f])\b)")
_VGPRS_PER_BANK = 256


def initial_symbols(text: str, options: ReadOptions) -> tuple[Symbols, set[str]]:
    """The symbols at the first line, and those of them that belong to another system and so are hidden from `.ifdef`.

    The assembler knows its target from the start, wherever the file names it.
    """
    targets = {
        found[1]
        for found in _TARGET.finditer(text)
        if not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip()
    }
    target = targets.pop() if len(targets) == 1 else ""
    version = _version(options.cpu or target) or (UNKNOWN_PROCESSOR,) * 3
    values: dict[str, int | str] = {f"UC_VERSION_{name}": value for name, value in _MICROCODE.items()}
    values |= zip((*_HSA_VERSION, *_OTHER_VERSION), version * 2, strict=True)
    values |= dict.fromkeys([*_HSA_COUNTS.values(), *_OTHER_COUNTS.values()], 0)
    is_hsa = not target or "amdhsa" in target
    foreign = {*_OTHER_VERSION, *_OTHER_COUNTS.values()} if is_hsa else {*_HSA_VERSION, *_HSA_COUNTS.values()}
    return Symbols.starting_with({**values, **options.symbols}), foreign - set(options.symbols)


def with_target(symbols: Symbols, target: str) -> Symbols:
    """The symbols below an `.amdgcn_target` that an included file, a macro or a conditional kept out of sight."""
    for names in (_HSA_VERSION, _OTHER_VERSION):
        for name, value in zip(names, _version(target) or (), strict=False):
            if symbols.evaluate(name) is None:
                symbols = symbols.define(name, str(value))
    return symbols


def with_registers_of(symbols: Symbols, instructions: Iterable[Instruction]) -> Symbols:
    """Raise the register counts past every register that the instructions name."""
    counts = dict.fromkeys(_OTHER_COUNTS, 0)
    for instruction in instructions:
        for operand in instruction.operands:
            for register in operand.registers:
                if register[0] in counts and register[1:].isdigit():
                    counts[register[0]] = max(counts[register[0]], int(register[1:]) % _VGPRS_PER_BANK + 1)
    for bank, name in (*_HSA_COUNTS.items(), *_OTHER_COUNTS.items()):
        if counts[bank] > (symbols.evaluate(name) or 0):
            symbols = symbols.define(name, str(counts[bank]))
    return symbols


def _version(target: str) -> tuple[int, int, int] | None:
    found = _PROCESSOR.search(target) or _PROCESSOR.search(cpu_of_triple(target) or "")
    if not found:
        return None
    major, family, minor, stepping = found.groups("")
    # LLVM numbers gfx11-generic as gfx1103.
    return int(major), int(family or minor or 0), 3 if found[0] == "gfx11-generic" else int(stepping or "0", 16)
