"""Print the AMDGPU mnemonics that some builds of LLVM assemble: `list_mnemonics.py LIBRARY...`.

Its output is core/src/wavepass/targets/mnemonics.txt. Give it libLLVM and Triton's libtriton_amd_codegen.
"""

import sys
import textwrap
from itertools import groupby
from pathlib import Path

# LLVM's assembler keeps its mnemonics in one sorted string, each behind a byte that gives its length.
FIRST = b"\x11buffer_atomic_add\x15buffer_atomic_add_f32"


def mnemonics(library: bytes) -> set[str]:
    found, at = set(), library.index(FIRST)
    while length := library[at]:
        found.add(library[at + 1 : at + 1 + length].decode())
        at += 1 + length
    return found


if __name__ == "__main__":
    names = sorted(set().union(*(mnemonics(Path(path).read_bytes()) for path in sys.argv[1:])))
    for _, group in groupby(names, key=lambda name: name.partition("_")[0]):
        print(textwrap.fill(" ".join(group), 120))
