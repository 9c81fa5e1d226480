"""Making code objects with LLVM, and comparing them with no help from the reader under test."""

import io
import re
import tempfile
from pathlib import Path

import barrier_kernels
from elftools.elf.elffile import ELFFile
from judges import llvm, succeed

from wavepass.testing import require_tool
from wavepass_toolchain.backends.repairs import portable_asm

_HOLD_BYTES = ("SHT_PROGBITS", "SHT_NOBITS", "SHT_NOTE", "SHT_INIT_ARRAY")


def kernel(*body, **settings):
    """A whole file, with its descriptor aligned as the loader and the disassembler need."""
    return barrier_kernels.kernel(*body, **settings).replace(".amdhsa_kernel", ".p2align 6\n.amdhsa_kernel")


def link(*sources, flags=()):
    """The code object of some assembly files, each of which names its processor."""
    with tempfile.TemporaryDirectory() as folder:
        objects = [Path(folder, f"{index}.o") for index in range(len(sources))]
        for source, path in zip(sources, objects, strict=True):
            llvm("llvm-mc", *_machine(source), "-filetype=obj", "-o", path, stdin=portable_asm(source))
        succeed(require_tool("ld.lld-22", "ld.lld"), "-shared", *flags, *objects, "-o", Path(folder, "linked"))
        return Path(folder, "linked").read_bytes()


def _machine(source):
    cpu, settings = re.search(r'\.amdgcn_target "[^"]*-(gfx\w+)(.*)"', source).groups()
    features = [each[-1] + each[:-1] for each in settings.split(":")[1:]]
    features += ["+real-true16"] * bool(re.search(r"\bv\d+\.[lh]\b", source))
    features += ["+wavefrontsize64"] * (".amdhsa_wavefront_size32 0" in source)
    return ["-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", f"-mattr={','.join(features)}"]


def content(data):
    """What a loader sees, with each address as a section and an offset, since linkers place sections differently."""
    elf = ELFFile(io.BytesIO(data))
    loaded = [each for each in elf.iter_sections() if each["sh_flags"] & 2 and each.name != ".relro_padding"]

    def place(address):
        home = next((each for each in reversed(loaded) if each["sh_addr"] <= address), None)
        return home and (home.name, address - home["sh_addr"])

    parts = {each.name: bytearray(each.data()) for each in loaded if each["sh_type"] in _HOLD_BYTES}
    exported = list(elf.get_section_by_name(".dynsym").iter_symbols())
    for symbol in exported:
        kind = symbol["st_info"]["type"], symbol["st_info"]["bind"], symbol["st_other"]["visibility"]
        parts["symbol", symbol.name] = place(symbol["st_value"]), symbol["st_size"], kind
        if symbol.name.endswith(".kd"):
            section, offset = place(symbol["st_value"] + 16)
            distance = int.from_bytes(parts[section][offset : offset + 8], "little", signed=True)
            parts["entry", symbol.name] = place(symbol["st_value"] + distance)
            parts[section][offset : offset + 8] = bytes(8)
    for table in elf.iter_sections("SHT_RELA"):
        for each in table.iter_relocations():
            name, addend = exported[each["r_info_sym"]].name, each["r_addend"]
            parts["relocation", place(each["r_offset"])] = each["r_info_type"], name, addend if name else place(addend)
    return parts | {"identity": (data[7:9], data[48:52])}


def differences(first, second):
    """The names of the parts in which two code objects differ."""
    one, other = content(first), content(second)
    return [name for name in one | other if one.get(name) != other.get(name)]


def jumps(function):
    """Each branch and its target, as counts of the instructions above them. Nops do not count: some are padding."""
    starts, branches, count = {}, [], 0
    for block in function.blocks:
        starts[block.name] = count
        for each in block.instructions:
            branches += [(count, each.target)] if each.target else []
            count += each.opcode != "s_nop"
    return [(index, starts.get(target)) for index, target in branches]
