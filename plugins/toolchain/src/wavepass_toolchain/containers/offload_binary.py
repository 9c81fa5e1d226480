"""LLVM's offload binaries, in which `--offload-new-driver` and OpenMP keep the code for one processor."""

from wavepass import InputError
from wavepass_toolchain.containers import OFFLOAD_BINARY
from wavepass_toolchain.containers.contents import (
    Contents,
    Entry,
    after_padding,
    damaged,
    fields,
    piece,
    read_only,
    target_of,
)

_HEADER = "<4sIQQ"
"""The magic, the version, the whole size and the entry's offset."""
_ENTRY = "<8xQQQQ"
"""The offset and the count of the pairs of strings, and the offset and the size of the image."""
_PAIR, _PAIR_BYTES = "<QQ", 16
_WHAT = "an offload binary"


def read_offload_binaries(data: bytes) -> Contents:
    entries, start = [], after_padding(data, 0)
    while start < len(data):
        magic, version, size, entry_offset = fields(_HEADER, data, start, _WHAT)
        if magic != OFFLOAD_BINARY:
            raise damaged(f"{_WHAT} is followed or replaced by something else")
        if version != 1:
            raise InputError(f"{_WHAT} of version {version} is not read; take its code out with llvm-offload-binary")
        binary = piece(data, start, size, _WHAT)
        first_pair, pairs, image_offset, image_size = fields(_ENTRY, binary, entry_offset, _WHAT)
        offsets = (fields(_PAIR, binary, first_pair + index * _PAIR_BYTES, _WHAT) for index in range(pairs))
        strings = {_string(binary, key): _string(binary, value) for key, value in offsets}
        if target := target_of(f"{strings.get('triple')}-{strings.get('arch')}"):
            entries.append(Entry(target, piece(binary, image_offset, image_size, _WHAT)))
        start = after_padding(data, start + size)
    return read_only(entries, "the code is in an LLVM offload binary; change the bitcode of --offload-device-only")


def _string(data: bytes, start: int) -> str:
    if (end := data.find(b"\0", start)) < 0:
        raise damaged(f"a name in {_WHAT} lies past its end")
    return data[start:end].decode("latin-1")
