"""The files that a HIP build leaves: bitcode, and the bundles, objects and libraries that hold code for each processor.

    members > archive > host > bundle | offload_binary > compression > contents

Every `wavepass` command imports this file, so the work is imported on first use.
"""

import re

import wavepass

ELF, BUNDLE, COMPRESSED_BUNDLE = b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
OFFLOAD_BINARY, ARCHIVE, THIN_ARCHIVE = b"\x10\xff\x10\xad", b"!<arch>\n", b"!<thin>\n"
_MACHINE, _AMDGPU = slice(18, 20), b"\xe0\x00"
_TEXT_ENTRY = b"__CLANG_OFFLOAD_BUNDLE____START__"


def is_text_bundle(data: bytes) -> bool:
    """With one entry it is an ordinary text file, since the marks are comments."""
    starts_as_one = re.match(rb"(?:\xef\xbb\xbf)?\s*(?:#|;|//) " + _TEXT_ENTRY, data)
    return bool(starts_as_one) and data.count(_TEXT_ENTRY) > 1


def is_container(data: bytes) -> bool:
    if data.startswith(ELF):
        return data[_MACHINE] != _AMDGPU
    return data.startswith((BUNDLE, COMPRESSED_BUNDLE, OFFLOAD_BINARY, ARCHIVE, THIN_ARCHIVE)) or is_text_bundle(data)


BITCODE = wavepass.BinaryFormat(
    name="bc",
    title="LLVM bitcode",
    suffixes=(".bc",),
    holds="ll",
    magic=(b"BC\xc0\xde", b"\xde\xc0\x17\x0b"),
    unpack=wavepass.deferred(f"{__name__}.bitcode:to_text"),
    pack=wavepass.deferred(f"{__name__}.bitcode:from_text"),
    strip_debug=wavepass.deferred(f"{__name__}.bitcode:stripped"),
)
OFFLOAD = wavepass.ContainerFormat(
    name="offload",
    title="an offload bundle, or a host file with GPU code",
    suffixes=(".hipfb", ".o", ".so", ".a"),
    recognises=is_container,
    members=wavepass.deferred(f"{__name__}.members:members_of"),
    replace=wavepass.deferred(f"{__name__}.members:replaced"),
)
