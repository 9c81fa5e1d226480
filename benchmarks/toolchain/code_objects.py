"""Do code objects survive reading and writing? Every corpus kernel, and a sample of those that aiter ships.

    python -m benchmarks.toolchain.code_objects [--every N]

Each is read, and written again the long way, as after a pass. Reading is timed against `llvm-objdump -d` and a
reading of its output, which is what a user would otherwise do.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from aiter_wheel import unpacked
from judges import REFERENCE, llvm
from linked import differences, jumps, link

import wavepass
from wavepass.asm import Flow

REGISTRY = wavepass.Registry.discover()


def cpu_time():
    return sum(os.times()[:4])


def assembled(text, cpu, path):
    """By the assembler of the LLVM that wrote it: Triton's for Triton's kernels."""
    if '.amdgcn_target "amdgpu' not in text:
        path.write_bytes(
            link(text if ".amdgcn_target" in text else f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"\n{text}')
        )
        return
    from triton.backends.amd.compiler import amd, assemble_amdgcn

    path.with_suffix(".o").write_bytes(
        assemble_amdgcn(text, cpu, "+real-true16" * bool(re.search(r"v\d+\.[lh]\b", text)))
    )
    amd.link_hsaco(str(path.with_suffix(".o")), str(path))


def faults(path, totals, source=None):
    """Control flow is judged by the source, or else by the addresses in LLVM's listing."""
    data, start = path.read_bytes(), cpu_time()
    module = wavepass.load(path, registry=REGISTRY)
    middle = cpu_time()
    listing = wavepass.parse(llvm("llvm-objdump", "-d", path), "asm", registry=REGISTRY)
    totals.update({"files": 1, "reading": middle - start, "peer": cpu_time() - middle})
    code = [each for function in module.functions for block in function.blocks for each in block.instructions]
    totals["instructions"] += len(code)
    totals.update({f"with {opcode}": 1 for opcode in {each.opcode for each in code if each.is_opaque}})
    checks = {
        "it has no code": code,
        "it changes with no pass": wavepass.encode(module) == data,
        "it changes when it is assembled": not differences(data, REGISTRY.formats["hsaco"].pack(str(module), data)),
        "its branches differ": list(map(jumps, module.functions)) == list(map(jumps, (source or listing).functions)),
        "a branch has no target": all(each.target for each in code if each.flow in (Flow.BRANCH, Flow.JUMP)),
        "its code cannot be edited": not any(function.has_fixed_offsets for function in module.functions),
        "a descriptor is lost": source or all(function.kernel.descriptor for function in module.functions),
    }
    return [fault for fault, holds in checks.items() if not holds]


def judge(name, path, totals, source=None):
    try:
        found = faults(path, totals, source)
    except wavepass.WavepassError as error:
        found = [error.message]
    totals["failed"] += bool(found)
    for fault in found:
        print(f"{name}: {fault}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=12, metavar="N", help="take one in N of aiter's")
    every, corpus, aiter = parser.parse_args().every, Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(REFERENCE.glob("corpus/**/*.s")):
            source = wavepass.load(path, registry=REGISTRY)
            assembled(str(source), source.cpu or "gfx1250", built := Path(folder, "k.co"))
            judge(path.name, built, corpus, source)
    for path in sorted(each for each in unpacked().rglob("*") if each.suffix in (".co", ".hsaco"))[::every]:
        judge(path.name, path, aiter)
    print("| Set | Files | Failed | Instructions | Reading, a file | To objdump and reading | Files with opaque code |")
    print("|---|---|---|---|---|---|---|")
    for name, each in (("Corpus", corpus), ("aiter", aiter)):
        opaque = ", ".join(f"{count} {key}" for key, count in each.items() if key.startswith("with ")) or "0"
        counts = f"{each['files']} | {each['failed']} | {each['instructions']:,}"
        speed = f"{each['reading'] / each['files']:.2f} s | {each['reading'] / each['peer']:.1f}x"
        print(f"| {name} | {counts} | {speed} | {opaque} |")
    return bool(corpus["failed"] or aiter["failed"])


if __name__ == "__main__":
    sys.exit(main())
