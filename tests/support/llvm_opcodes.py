"""LLVM 22's own description of each AMDGPU opcode, read from the tables in its library."""

import ctypes
import struct
from pathlib import Path
from typing import NamedTuple

from wavepass.testing import require_tool

# Bits of MCInstrDesc::Flags and of SIInstrFlags, and the field of llvm::Target that makes an MCInstrInfo.
_FLAGS = {"pseudo": 3, "call": 7, "barrier": 8, "branch": 10, "loads": 19, "stores": 20, "side-effects": 24}
_KINDS = {"valu": 1, "trans": 16, "smem": 19, "ds": 25, "mfma": 54, "wmma": 59, "swmmac": 63}
_INSTR_INFO_FIELD, _DESCRIPTION = 8, struct.Struct("<HHBBHBBHIQQ")


class Description(NamedTuple):
    name: str
    results: int
    flags: set[str]
    reads: set[int]
    """The numbers of the registers that it does not name."""
    writes: set[int]


def descriptions():
    """The opcodes that MIR uses before encoding, LLVM's generic ones aside."""
    library = ctypes.CDLL(str(Path(require_tool("llc-22")).resolve().parents[1] / "lib" / "libLLVM-22.so"))
    library.LLVMInitializeAMDGPUTargetInfo()
    library.LLVMInitializeAMDGPUTargetMC()
    pointers = ctypes.POINTER(ctypes.c_void_p)
    library.LLVMGetTargetFromName.restype = pointers
    info = ctypes.CFUNCTYPE(pointers)(library.LLVMGetTargetFromName(b"amdgcn")[_INSTR_INFO_FIELD])()
    last, name_offsets, names = info[0], ctypes.cast(info[1], ctypes.POINTER(ctypes.c_uint32)), info[2]
    found = []
    for opcode in range(info[5] & 0xFFFFFFFF):
        at = last - opcode * _DESCRIPTION.size
        number, _, results, _, _, uses, defs, _, offset, flags, kinds = _DESCRIPTION.unpack(ctypes.string_at(at, 32))
        assert number == opcode, "LLVM's tables are not laid out as expected"
        named = {name for bits, value in ((_FLAGS, flags), (_KINDS, kinds)) for name in bits if value >> bits[name] & 1}
        implicit = struct.unpack(
            f"<{uses + defs}H", ctypes.string_at(last + _DESCRIPTION.size + 2 * offset, 2 * (uses + defs))
        )
        name = ctypes.string_at(names + name_offsets[opcode]).decode()
        if "pseudo" in named and not name.startswith("G_"):
            found.append(Description(name, results, named, set(implicit[:uses]), set(implicit[uses:])))
    return found
