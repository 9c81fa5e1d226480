"""The GPU code in a host's object, program or shared library."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from wavepass import InputError
from wavepass_toolchain.code_objects.tools import with_updated_sections
from wavepass_toolchain.containers import BUNDLE
from wavepass_toolchain.containers.bundle import bundles_in
from wavepass_toolchain.containers.contents import Contents, Entry, damaged, nested, piece, target_of
from wavepass_toolchain.containers.offload_binary import read_offload_binaries

_FAT_BINARY, _OFFLOADING = ".hip_fatbin", ".llvm.offloading"
_ENTRY_PREFIX = BUNDLE.decode()
"""With `-fgpu-rdc`, each processor has a section whose name is this and the entry's id."""


class _Section(NamedTuple):
    name: str
    offset: int
    data: bytes


def read_host(data: bytes) -> Contents:
    try:
        elf = ELFFile(io.BytesIO(data))
        sections, is_linked = list(_gpu_sections(elf, data)), elf["e_type"] != "ET_REL"
    except (ELFError, ValueError, LookupError, OverflowError, AssertionError, TypeError, AttributeError) as error:
        # pyelftools follows offsets and links as they stand, so damage can surface as any of these.
        raise damaged(str(error)) from None

    def rebuild(changed: dict[int, bytes]) -> bytes:
        result, resized = bytearray(data), {}
        for index, new in changed.items():
            name, offset, old = sections[index]
            if len(new) == len(old):
                result[offset : offset + len(old)] = new
            elif is_linked or sum(each.name == name for each in sections) > 1:
                raise _no_room(len(new) - len(old))
            else:
                resized[name] = new
        return with_updated_sections(bytes(result), resized) if resized else bytes(result)

    return nested([_contents(section) for section in sections], rebuild)


def read_fat_binary(data: bytes, *, keeps_size: bool = False) -> Contents:
    """Bundles in a row. The host's code has the address of each, so none may move, and only the last may grow."""
    bundles = list(bundles_in(data))

    def rebuild(changed: dict[int, bytes]) -> bytes:
        result = bytearray(data)
        for index, new in changed.items():
            start, end, _ = bundles[index]
            if index + 1 < len(bundles) and (excess := start + len(new) - bundles[index + 1].start) > 0:
                raise _no_room(excess)
            size = max(end - start, len(new))
            is_padded = keeps_size or index + 1 < len(bundles)
            result[start : start + size] = new.ljust(size, b"\0") if is_padded else new
        return bytes(result)

    return nested([bundle.contents for bundle in bundles], rebuild)


def _gpu_sections(elf: ELFFile, data: bytes) -> Iterator[_Section]:
    if not elf.num_sections():
        raise InputError("its section headers are stripped, so its GPU code cannot be found")
    for section in elf.iter_sections():
        if section.name == _FAT_BINARY or section.name.startswith((_OFFLOADING, _ENTRY_PREFIX)):
            if section["sh_type"] == "SHT_NOBITS":
                raise InputError(f"the content of its section {section.name!r} is kept in another file")
            content = piece(data, section["sh_offset"], section["sh_size"], f"the section {section.name!r}")
            yield _Section(section.name, section["sh_offset"], content)


def _contents(section: _Section) -> Contents:
    def only_entry(new: Sequence[bytes]) -> bytes:
        return new[0]

    if section.name == _FAT_BINARY:
        return read_fat_binary(section.data, keeps_size=True)
    if section.name.startswith(_OFFLOADING):
        return read_offload_binaries(section.data)
    target = target_of(section.name.removeprefix(_ENTRY_PREFIX))
    return Contents([Entry(target, section.data)] if target else [], only_entry)


def _no_room(excess: int) -> InputError:
    cause = f"the GPU code would be {excess} bytes too long for its place in this linked file"
    return InputError(f"the change is not written: {cause}; change the object file, and link it again")
