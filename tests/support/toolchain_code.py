"""Reading a code object with LLVM's own tools."""

import re
import tempfile
from pathlib import Path

import judges

PASSES = Path(__file__).with_name("toolchain_passes.py")
PIPELINE = "fuse-loops,unroll-local,wmma-sched,cluster-barrier"
PROLOGUE = ["s_mov_b64 s[64:65], 0", "v_nop", "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"]


def inspect(hsaco, tool, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.hsaco")
        path.write_bytes(hsaco)
        return judges.llvm(tool, *arguments, path)


def disassemble(hsaco):
    """The instructions of a loadable code object."""
    header = inspect(hsaco, "llvm-readelf", "--file-header", "--dyn-syms")
    assert "DYN" in header
    assert re.search(r"OBJECT .* \w+\.kd$", header, re.MULTILINE)
    return re.findall(r"^\t(\w.*?) *//", inspect(hsaco, "llvm-objdump", "-d"), re.MULTILINE)


def sleeps(hsaco):
    return [int(line.split()[1], 0) for line in disassemble(hsaco) if line.startswith("s_sleep")]


def order(lines):
    """The LDS loads and matrix instructions, as a string of L and M."""
    opcodes = (line.strip().lower() for line in lines)
    return "".join("L" if op[0] == "d" else "M" for op in opcodes if op.startswith(("ds_load", "ds_read", "v_wmma")))
