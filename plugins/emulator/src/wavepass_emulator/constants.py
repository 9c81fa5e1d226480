"""The tables that a compiler puts beside the code, such as a math library's."""

import re

from wavepass import asm

_OBJECT = re.compile(r"^([\w.$]+):.*\n((?:[ \t]*\.(?:byte|short|long|quad|zero|asci[iz])\b.*\n)+)", re.MULTILINE)
_DIRECTIVE = re.compile(r'\.(\w+)\s+(?:"((?:[^"\\]|\\.)*)"|([^;\n]*)).*')
_SIZES = {"byte": 1, "short": 2, "long": 4, "quad": 8}


def constant(module: asm.Module, name: str) -> bytes | None:
    """None if the file has no such table, or one that holds more than numbers and strings."""
    lines = next((match[2] for match in _OBJECT.finditer(module.render()) if match[1] == name), None)
    try:
        return None if lines is None else b"".join(_bytes(*parts) for parts in _DIRECTIVE.findall(lines))
    except ValueError:
        return None


def _bytes(directive: str, string: str, numbers: str) -> bytes:
    if directive.startswith("asci"):
        return string.encode("latin-1").decode("unicode_escape").encode("latin-1") + bytes(directive == "asciz")
    values = [int(number, 0) for number in numbers.split(",")]
    if directive == "zero":
        return bytes(values[1:] or [0]) * values[0]
    size = _SIZES[directive]
    return b"".join((value % (1 << 8 * size)).to_bytes(size, "little") for value in values)
