"""Encoding classes: what the first bits of an instruction say, even where no disassembler knows its opcode.

They give its length and its unit. No vector class holds a barrier or a branch, and only a few write a scalar register.
"""

from collections.abc import Mapping, Sequence

import attrs

from wavepass.asm.operands import BANKS
from wavepass.targets import Target, Unit

_LITERAL, _LONG_LITERAL, _SCC = 255, 254, 253
_SCALARS = (*BANKS["s"], "vcc_lo", "vcc_hi", *BANKS["ttmp"], "m0", "m0", "exec_lo", "exec_hi")
"""By operand code. M0 and `null` swap their codes between families."""
_VCC, _EXEC = ("vcc_lo", "vcc_hi"), ("exec_lo", "exec_hi")
_COMPARES = range(0x100)


@attrs.frozen
class Encoding:
    name: str
    """As in AMD's ISA documents, such as `SOPP` or `VOP3P`."""
    length: int
    """In 32-bit words, with any literal, DPP word or scale prefix."""
    unit: Unit
    """`VALU` stands for every vector ALU class, and `LOAD` for every vector memory class."""
    scalar_writes: tuple[str, ...] | None
    """The scalar registers that it may change. None for a scalar class, which may do anything."""
    reads_scc: bool = False


@attrs.frozen(kw_only=True)
class _Formats:
    classes: tuple[tuple[str, str, int, Unit], ...]
    """The leading bits, name, words and unit of each class. The first match counts."""
    literals: Mapping[int, int]
    """The source codes that stand for a literal, and its words."""
    modifiers: tuple[int, ...]
    """Those that, as the first source, stand for a DPP or SDWA word."""
    constants: Mapping[tuple[str, int], int]
    """The classes and opcodes that always have a literal."""
    scale_prefixes: tuple[int, ...]
    """The top halves of the words that are one instruction with a matrix instruction below them."""
    most_words: int | None = None
    """Beyond these, no literal or DPP word follows."""
    carries: range
    """The VOP2 opcodes that write VCC."""
    vector_results: frozenset[int] = frozenset()
    """The VOP3 opcodes that are known to write VGPRs alone."""


def _opcodes(spans: str) -> frozenset[int]:
    ends = ([int(end, 16) for end in span.split("-")] for span in spans.split())
    return frozenset(opcode for span in ends for opcode in range(span[0], span[-1] + 1))


_SHORT_CLASSES = (
    ("0111110", "VOPC", 1, Unit.VALU),
    ("0111111", "VOP1", 1, Unit.VALU),
    ("0", "VOP2", 1, Unit.VALU),
    ("101111101", "SOP1", 1, Unit.SALU),
    ("101111110", "SOPC", 1, Unit.SALU),
    ("101111111", "SOPP", 1, Unit.SALU),
    ("1011", "SOPK", 1, Unit.SALU),
    ("10", "SOP2", 1, Unit.SALU),
)
_GFX12 = _Formats(
    classes=(
        *_SHORT_CLASSES,
        ("110001", "VBUFFER", 3, Unit.LOAD),
        ("110010", "VOPD", 2, Unit.VALU),
        ("11001100", "VOP3P", 2, Unit.VALU),
        ("11001111", "VOPD3", 3, Unit.VALU),
        ("110100", "VIMAGE", 3, Unit.LOAD),
        ("110101", "VOP3", 2, Unit.VALU),
        ("110110", "DS", 2, Unit.LDS),
        ("111001", "VSAMPLE", 3, Unit.LOAD),
        ("111011", "FLAT", 3, Unit.LOAD),
        ("111101", "SMEM", 2, Unit.SCALAR_MEMORY),
    ),
    literals={_LITERAL: 1},
    modifiers=(233, 234, 250),
    constants={
        **{("VOP2", opcode): 1 for opcode in (0x2C, 0x2D, 0x37, 0x38)},
        **{("VOP2", opcode): 2 for opcode in (0x23, 0x24)},
        **dict.fromkeys((("SOP2", 69), ("SOP2", 70), ("SOPK", 19), ("VOPD", 1), ("VOPD", 2)), 1),
    },
    scale_prefixes=(0xCC35, 0xCC3A),
    carries=range(0x20, 0x23),
    vector_results=_opcodes(
        "101-10e 111-11f 125-12b 12f-136 13b 181 183-188 18a-19a 19d-1a5 1a7 1aa-1ab 1ae-1af 1b1 1b3-1c0 1c2-1c4"
        " 1c8-1cb 1d0-1e4 1e9-1ef 1f2-1ff 209-218 21a-21b 21d-21e 220-235 237-23b 23d 23f-248 24a-24b 24d-24e 250-273"
        " 290-291 297-299 29f-2a1 2a8-2ad 2b0 2b3-2b5 2b8-2b9 2bc 2bf-2d8 2fa-2fb 303-307 309-314 318-326 32b-32f"
        " 338-33a 33d-33e 341-342 361-370 372-375"
    ),
)
_SDWA = 249
_CDNA = _Formats(
    classes=(
        *_SHORT_CLASSES,
        ("110000", "SMEM", 2, Unit.SCALAR_MEMORY),
        ("110100111", "VOP3P", 2, Unit.VALU),
        ("110100", "VOP3", 2, Unit.VALU),
        ("110110", "DS", 2, Unit.LDS),
        ("110111", "FLAT", 2, Unit.LOAD),
        ("111000", "MUBUF", 2, Unit.LOAD),
        ("111010", "MTBUF", 2, Unit.LOAD),
    ),
    literals={_LITERAL: 1},
    modifiers=(_SDWA, 250),
    constants={**{("VOP2", opcode): 1 for opcode in (0x17, 0x18, 0x24, 0x25)}, ("SOPK", 0x14): 1},
    scale_prefixes=(0xD3AC,),
    most_words=2,
    carries=range(0x19, 0x1F),
)
_BY_FEATURE = {
    "gfx1250-insts": attrs.evolve(_GFX12, literals={_LITERAL: 1, _LONG_LITERAL: 2}),
    "gfx12-insts": _GFX12,
    "mai-insts": _CDNA,
}

_Field = tuple[int, int]
"""A first bit and a width. Bit 32 is the lowest of the second word."""
_THREE_SOURCES = ((32, 9), (41, 9), (50, 9))
_SOURCES: dict[str, tuple[_Field, ...]] = {
    **dict.fromkeys(("VOP1", "VOP2", "VOPC"), ((0, 9),)),
    **dict.fromkeys(("SOP2", "SOPC"), ((0, 8), (8, 8))),
    **dict.fromkeys(("VOP3", "VOP3P"), _THREE_SOURCES),
    **dict.fromkeys(("VOPD", "VOPD3"), ((0, 9), (32, 9))),
    "SOP1": ((0, 8),),
}
_OPCODES: dict[str, tuple[_Field, ...]] = {
    "VOP1": ((9, 8),),
    "VOP2": ((25, 6),),
    "VOP3": ((16, 10),),
    "VOPD": ((22, 4), (17, 5)),
    "SOP2": ((23, 7),),
    "SOPK": ((23, 5),),
}
_READ_FIRST_LANE = 2


def encoding_of(words: Sequence[int], target: Target) -> Encoding | None:
    """The class of the instruction that `words` start with; its first three words are enough.

    None if it has none, if `words` are too few to tell, or for a processor before CDNA or RDNA4.
    """
    formats = next((formats for feature, formats in _BY_FEATURE.items() if feature in target.features), None)
    found = _class_of(words[0], formats) if formats and words else None
    if formats is None or found is None or len(words) < min(found[1], 2):
        return None
    name, length, unit = found
    bits = words[0] | (words[1] << 32 if len(words) > 1 else 0)
    sources, opcodes = ([_read(bits, field) for field in table.get(name, ())] for table in (_SOURCES, _OPCODES))
    if words[0] >> 16 in formats.scale_prefixes:
        below = _class_of(words[2], formats) if len(words) > 2 else None
        length += length * (below == found)
    elif length != formats.most_words:
        more = [formats.literals.get(source, 0) for source in sources]
        more += [formats.constants.get((name, opcode), 0) for opcode in opcodes]
        length += max([*more, int(bool(sources) and sources[0] in formats.modifiers)])
    is_scalar = unit in (Unit.SALU, Unit.SCALAR_MEMORY)
    writes = None if is_scalar else _scalar_writes(name, opcodes[0] if opcodes else 0, bits, formats)
    return Encoding(name, length, unit, writes, reads_scc=is_scalar or _SCC in sources)


def _class_of(word: int, formats: _Formats) -> tuple[str, int, Unit] | None:
    bits = f"{word:032b}"
    return next((row[1:] for row in formats.classes if bits.startswith(row[0])), None)


def _scalar_writes(name: str, opcode: int, bits: int, formats: _Formats) -> tuple[str, ...]:
    def pair(field: _Field) -> tuple[str, ...]:
        code = _read(bits, field)
        return _SCALARS[code : code + 2]

    match name:
        case "VOPC":
            return _VCC + _EXEC + (pair((40, 7)) if _read(bits, (0, 9)) == _SDWA else ())
        case "VOP1" if opcode == _READ_FIRST_LANE:
            return pair((17, 8))[:1]
        case "VOP2" if opcode in formats.carries:
            return _VCC
        case "VOP3" if opcode not in formats.vector_results:
            return pair((0, 8)) + (_EXEC if opcode in _COMPARES else pair((8, 7)))
    return ()


def _read(bits: int, field: _Field) -> int:
    return bits >> field[0] & (1 << field[1]) - 1
