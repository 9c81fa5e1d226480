"""The compressed form of a bundle, which `--offload-compress` asks for."""

import hashlib
import io
import struct
import zlib

import attrs
from elftools.elf.elffile import ELFFile

from wavepass import InputError
from wavepass_toolchain.backends.compiler import ToolError
from wavepass_toolchain.code_objects.tools import convert, find
from wavepass_toolchain.containers import COMPRESSED_BUNDLE
from wavepass_toolchain.containers.contents import damaged, fields, piece

_START = "<4sHH"
"""The magic, the version and the method."""
_SIZES = {1: "<I8s", 2: "<II8s", 3: "<QQ8s"}
"""By version: the size with the header, which the first lacks; the size unpacked; and the start of its MD5 hash."""
_ZLIB, _ZSTD = 0, 1
_MOST_BYTES = 2**31

_SECTION, _SHF_COMPRESSED, _ELFCOMPRESS_ZSTD = ".debug_bundle", 0x800, 2
_CHDR = struct.Struct("<IIQQ")


@attrs.frozen
class Compressed:
    version: int
    method: int
    size: int
    """In the file, with the header."""
    bundle: bytes

    def pack(self, bundle: bytes) -> bytes:
        """Another bundle, in the same version and by the same method."""
        stream = zlib.compress(bundle, 9) if self.method == _ZLIB else _zstd(bundle)
        total = [_header_size(self.version) + len(stream)] if self.version > 1 else []
        digest = hashlib.md5(bundle, usedforsecurity=False).digest()
        start = struct.pack(_START, COMPRESSED_BUNDLE, self.version, self.method)
        return start + struct.pack(_SIZES[self.version], *total, len(bundle), digest) + stream


def read_compressed(data: bytes, start: int) -> Compressed:
    _, version, method = fields(_START, data, start, "a compressed bundle's header")
    if version not in _SIZES or method not in (_ZLIB, _ZSTD):
        cause = f"this compressed bundle is of an unknown kind (version {version}, method {method})"
        raise InputError(f"{cause}; take its code out with clang-offload-bundler --unbundle")
    *total, unpacked, _ = fields(_SIZES[version], data, start + struct.calcsize(_START), "a compressed bundle's header")
    size = total[0] if total else len(data) - start
    if unpacked > _MOST_BYTES:
        raise InputError(f"a bundle would unpack to {unpacked} bytes, over the limit of {_MOST_BYTES // 2**30} GiB")
    stream = piece(data, start, size, "a compressed bundle")[_header_size(version) :]
    if not stream or not unpacked:
        raise damaged("a compressed bundle is empty")
    bundle = _unzlib(stream, unpacked) if method == _ZLIB else _unzstd(stream, unpacked)
    if len(bundle) != unpacked:
        raise damaged("a compressed bundle does not unpack to the size that it states")
    return Compressed(version, method, size, bundle)


def _header_size(version: int) -> int:
    return struct.calcsize(_START) + struct.calcsize(_SIZES[version])


def _unzlib(stream: bytes, size: int) -> bytes:
    reader = zlib.decompressobj()
    try:
        bundle = reader.decompress(stream, size + 1)
    except zlib.error as error:
        raise damaged(f"a compressed bundle cannot be unpacked: {error}") from None
    if not reader.eof or reader.unused_data.strip(b"\0"):
        raise damaged("a compressed bundle does not end where it should")
    return bundle


# Python has no zstd before 3.14. llvm-objcopy has it for debug sections, so the data is handed over as one.
def _zstd(bundle: bytes) -> bytes:
    return _through_objcopy(bundle, 0, "--compress-debug-sections=zstd")[_CHDR.size :]


def _unzstd(stream: bytes, size: int) -> bytes:
    find("llvm-objcopy")  # A missing tool says nothing about the file.
    section = _CHDR.pack(_ELFCOMPRESS_ZSTD, 0, size, 1) + stream
    try:
        return _through_objcopy(section, _SHF_COMPRESSED, "--decompress-debug-sections")
    except ToolError as error:
        raise damaged(f"a compressed bundle cannot be unpacked: {error.cause.rpartition(_SECTION)[2][3:]}") from None


def _through_objcopy(content: bytes, flags: int, option: str) -> bytes:
    result = convert("llvm-objcopy", _object_with(content, flags), "it needs zstd support", option, "input", "output")
    section = ELFFile(io.BytesIO(result)).get_section_by_name(_SECTION)
    assert section is not None
    return piece(result, section["sh_offset"], section["sh_size"], "a bundle")


def _object_with(content: bytes, flags: int) -> bytes:
    """The smallest ELF object with one section: the file header, three section headers, the names and the content."""
    names = f"\0{_SECTION}\0".encode().ljust(16, b"\0")
    section, first = struct.Struct("<IIQQQQIIQQ"), 4 * 64
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\x02\x01\x01", 1, 0, 1, 0, 0, 64, 0, 64, 0, 0, 64, 3, 1)
    strings = section.pack(0, 3, 0, 0, first, len(names), 0, 0, 1, 0)
    own = section.pack(1, 1, flags, 0, first + len(names), len(content), 0, 0, 1, 0)
    return b"".join([header, bytes(section.size), strings, own, names, content])
