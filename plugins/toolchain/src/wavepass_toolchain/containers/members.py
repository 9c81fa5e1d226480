"""The entries of any container, each under a name of its own."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from wavepass import InputError, Member
from wavepass_toolchain.containers import ARCHIVE, ELF, OFFLOAD_BINARY, THIN_ARCHIVE, is_container, is_text_bundle
from wavepass_toolchain.containers.archive import read_archive
from wavepass_toolchain.containers.contents import Contents, Entry
from wavepass_toolchain.containers.host import read_fat_binary, read_host
from wavepass_toolchain.containers.offload_binary import read_offload_binaries


def members_of(data: bytes) -> list[Member]:
    return list(_named(_read(data).entries))


def replaced(data: bytes, changed: Mapping[str, bytes]) -> bytes:
    contents = _read(data)
    new = [changed.get(member.name, member.data) for member in _named(contents.entries)]
    result = contents.rebuild(new)
    if [entry.data for entry in _read(result).entries] != new:
        raise InputError("the change is not written: the new file does not read back as it should")
    return result


def _read(data: bytes) -> Contents:
    if not is_container(data):
        cause = "this is no ELF file, static library or offload bundle; for text, give --format"
        raise InputError(cause if data else "the file is empty")
    if is_text_bundle(data):
        raise InputError("this is a bundle of several texts; build it with --no-gpu-bundle-output, or without -S")
    if data.startswith(ELF):
        return read_host(data)
    if data.startswith((ARCHIVE, THIN_ARCHIVE)):
        return read_archive(data)
    return read_offload_binaries(data) if data.startswith(OFFLOAD_BINARY) else read_fat_binary(data)


def _named(entries: Sequence[Entry]) -> Iterator[Member]:
    """A library has an entry for each source file and processor. Those of one target are numbered."""
    totals, seen = Counter(entry.target for entry in entries), Counter[str]()
    for target, data in entries:
        seen[target] += 1
        name = f"{target}#{seen[target]}" if totals[target] > 1 else target
        yield Member(name, target.partition(":")[0], data)
