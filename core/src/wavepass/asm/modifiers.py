"""The modifiers that follow an instruction's operands."""

import re

from wavepass.asm.symbols import Symbols

Modifier = bool | int | str | tuple[int | str, ...]
"""True for a flag, a tuple for a list, and the text of a value that is not a known number."""

_FLAGS = (
    "glc|slc|dlc|sc0|sc1|nt|nv|lds|gds|tfe|lwe|offen|idxen|addr64|clamp|high|unorm|a16|d16|r128|da|done|"
    "row_mirror|row_half_mirror|scale_offset|matrix_a_reuse|matrix_b_reuse"
)
_VALUE = r"\[[^\]]*\]|.+?(?=(?<=[\w)\]])\s+[A-Za-z_]|\s*::|\s*,(?![^()]*\))|$)"
# An operand's brackets are matched too, so that the colon in `v[first:last]` is not taken for a modifier's.
_MODIFIER = re.compile(rf"\[[^\]]*\]|(?<![\w.$])(?:([a-z]\w*)\s*:(?!:)\s*({_VALUE})|({_FLAGS})(?![\w.$]))")


def modifiers_of(arguments: str, symbols: Symbols) -> dict[str, Modifier]:
    def evaluated(text: str) -> int | str:
        number = symbols.evaluate(text)
        return text.strip() if number is None else number

    modifiers: dict[str, Modifier] = {}
    for name, value, flag in _MODIFIER.findall(arguments):
        if flag:
            modifiers[flag] = True
        elif value.startswith("["):
            modifiers[name] = tuple(map(evaluated, value.strip("[]").split(",")))
        elif name:
            modifiers[name] = evaluated(value)
    return modifiers
