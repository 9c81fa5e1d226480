"""Code objects as a format: read by turning them into assembly, and written by assembling and linking that.

    writer > printer > code | data | references > draft > names | listing > tools > elf

Every `wavepass` command imports this file, so the work is imported on first use.
"""

import wavepass


def _unpack(data: bytes) -> str:
    from wavepass_toolchain.code_objects.printer import assembly_of
    from wavepass_toolchain.code_objects.unlinked import linked

    return assembly_of(linked(data)).text


def _pack(text: str, original: bytes) -> bytes:
    from wavepass_toolchain.code_objects.writer import rebuild

    return rebuild(text, original)


def _strip_debug(data: bytes) -> bytes:
    from wavepass_toolchain.code_objects.writer import stripped

    return stripped(data)


FORMAT = wavepass.BinaryFormat(
    name="hsaco",
    title="an AMDGPU code object",
    suffixes=(".hsaco", ".co"),
    holds="asm",
    magic=(b"\x7fELF",),
    unpack=_unpack,
    pack=_pack,
    strip_debug=_strip_debug,
)
