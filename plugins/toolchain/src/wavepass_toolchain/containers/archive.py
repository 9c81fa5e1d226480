"""Static libraries of host objects."""

from collections.abc import Iterator

from wavepass import InputError
from wavepass_toolchain.containers import ARCHIVE, BITCODE, ELF, THIN_ARCHIVE, is_container
from wavepass_toolchain.containers.contents import Contents, Entry, damaged, fields, piece, read_only
from wavepass_toolchain.containers.host import read_host

_HEADER, _HEADER_BYTES = "16s32x10s2s", 60
"""The name, the size in decimal, and an end mark."""
_TABLES = (b"/", b"//", b"/SYM64/")
_ADVICE = "take its files out with llvm-ar x"


def read_archive(data: bytes) -> Contents:
    if data.startswith(THIN_ARCHIVE):
        raise InputError("a thin archive only names its objects; give those")
    entries: list[Entry] = []
    for file in _files(data):
        if file.startswith(ELF) and is_container(file):
            entries += read_host(file).entries
        elif file.startswith((ELF, *BITCODE.magic)) or is_container(file):
            raise InputError(f"this static library holds more than host objects; {_ADVICE}")
    return read_only(entries, f"this is a static library; {_ADVICE}, and change those")


def _files(data: bytes) -> Iterator[bytes]:
    start = len(ARCHIVE)
    while start < len(data):
        name, size, mark = fields(_HEADER, data, start, "an archive's header")
        if mark != b"`\n" or not size.strip().isdigit():
            raise damaged("an archive's header cannot be read")
        if name.startswith(b"#1/"):
            raise InputError(f"this static library is in BSD's form; {_ADVICE}")
        file = piece(data, start + _HEADER_BYTES, int(size), "a file of the archive")
        if name.strip() not in _TABLES:
            yield file
        start += _HEADER_BYTES + len(file) + len(file) % 2
