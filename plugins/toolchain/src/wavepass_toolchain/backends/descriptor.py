"""Raising a count that LLVM's assembly declares for a kernel. A count may be an expression, if the kernel calls."""

import re


def raise_directive(asm: str, kernel: str, directive: str, least: int) -> str:
    above = rf'^\t\.amdhsa_kernel "?{re.escape(kernel)}"?\n(?:\t\t.*\n)*?'
    return _raise(asm, rf"{above}\t\t\.amdhsa_{directive} ", least)


def raise_symbol(asm: str, function: str, symbol: str, least: int) -> str:
    return _raise(asm, rf'^\t\.set "?(?:\.L)?{re.escape(function)}\.{symbol}"?, ', least)


def raise_sgprs(asm: str, kernel: str, least: int) -> str:
    """Make the descriptor and the metadata cover the SGPRs below `least`."""
    name = re.escape(kernel)
    uses_vcc = not re.search(rf'^\t\.set "?(?:\.L)?{name}\.uses_vcc"?, 0$', asm, re.MULTILINE)
    asm = raise_directive(raise_symbol(asm, kernel, "numbered_sgpr", least), kernel, "next_free_sgpr", least)
    entry = rf"""^    \.name: +['"]?{name}['"]?\n(?:    .*\n)*?"""
    return _raise(asm, rf"{entry}    \.sgpr_count: +", least + 2 * uses_vcc)  # the metadata counts VCC as well


def _raise(asm: str, before: str, least: int) -> str:
    def raised(found: re.Match[str]) -> str:
        return found[1] + (str(max(int(found[2]), least)) if found[2].isdigit() else f"max({least}, {found[2]})")

    return re.sub(rf"({before})(.+)", raised, asm, count=1, flags=re.MULTILINE)
