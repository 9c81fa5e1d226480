"""The text of a `printf` message from the device library."""

import re
import struct

_CONVERSION = re.compile(r"%(?P<flags>[-+ #0]*\d*(?:\.\d+)?)(?P<size>hh|h|ll|l|z|j|t)?(?P<kind>[diuoxXfFeEgGcsp%])")
_BITS = {"hh": 8, "h": 16, None: 32}
_WORD = 8


def formatted(message: bytes) -> str:
    """`message` is the format and then its arguments. A number takes 8 bytes, and a string is padded to them."""
    rest = message

    def take_string() -> str:
        nonlocal rest
        text = rest.partition(b"\0")[0]
        rest = rest[(len(text) // _WORD + 1) * _WORD :]
        return text.decode(errors="replace")

    def convert(conversion: re.Match[str]) -> str:
        nonlocal rest
        flags, kind = conversion["flags"], conversion["kind"]
        if kind == "%":
            return "%"
        if len(rest) < _WORD:
            return conversion[0]
        if kind == "s":
            return f"%{flags}s" % take_string()
        word, rest = rest[:_WORD], rest[_WORD:]
        if kind == "p":
            return hex(int.from_bytes(word, "little"))
        if kind in "fFeEgG":
            return f"%{flags}{kind}" % struct.unpack("<d", word)
        size = 1 if kind == "c" else _BITS.get(conversion["size"], 64) // 8
        return f"%{flags}{kind}" % int.from_bytes(word[:size], "little", signed=kind in "di")

    return _CONVERSION.sub(convert, take_string())
