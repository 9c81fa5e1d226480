"""Objects that are not linked yet. They are read as the code object that they would link to."""

from wavepass import InputError
from wavepass_toolchain.backends.compiler import ToolError
from wavepass_toolchain.code_objects.tools import convert

_TYPE, _RELOCATABLE = slice(16, 18), b"\x01\x00"


def is_unlinked(data: bytes) -> bool:
    return data.startswith(b"\x7fELF") and data[_TYPE] == _RELOCATABLE


def linked(data: bytes) -> bytes:
    if not is_unlinked(data):
        return data
    advice = "link it with the objects that it needs, by ld.lld -shared"
    try:
        return convert("ld.lld", data, advice, "-shared", "input", "-o", "output")
    except ToolError as error:
        raise InputError(error.message) from None


def refuse_unlinked(data: bytes) -> None:
    """Linking resolves the relocations and merges the sections, and neither can be undone."""
    if is_unlinked(data):
        advice = "link it with ld.lld -shared and change that, or let `wavepass compile` make a code object"
        raise InputError(f"the change is not written: an unlinked object would lose its relocations; {advice}")
