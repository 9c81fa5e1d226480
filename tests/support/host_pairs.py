"""Run the kernels of `loop_pairs` on the host, before and after a pass, and compare all the memory that they can reach.

A wrong kernel can hang or crash, so they run in a process of their own: this file, as a script.
"""

import ctypes
import itertools
import json
import random
import re
import sys

import judges
from loop_pairs import LENGTH

COUNTS = list(itertools.product([-2, 0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 20], [-1, 0, 1, 2, 4, 5, 9]))
# Where a, b, c and d start, in ints.
APART = [(0, LENGTH, 2 * LENGTH, 3 * LENGTH)]
OVERLAPPING = [(0, LENGTH + 1, LENGTH, 3 * LENGTH), (LENGTH + 2, 0, LENGTH + 1, LENGTH), (0, 0, 1, 3)]


def compile_c(source, *flags):
    """amdgcn IR, as the reference corpus is made."""
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-fconvergent-functions"]
    plain = ["-fno-vectorize", "-fno-slp-vectorize", "-fno-strict-aliasing", "-fno-discard-value-names", "-w"]
    return judges.llvm("clang", *target, "-O2", *plain, *flags, "-S", "-emit-llvm", "-xc", "-", "-o", "-", stdin=source)


def differences(before, after, may_alias):
    """Arguments for which each function differs, if any. `may_alias` says, by name, whether arrays may overlap."""
    job = json.dumps({"before": before, "after": after, "may_alias": may_alias})
    return json.loads(judges.succeed(sys.executable, __file__, stdin=job))


def _engine(text):
    import llvmlite.binding as llvm

    text = re.sub(r"(?m)^target .*|\"target-\w+\"=\"[^\"]*\"|,? ?addrspace\(\d\)|amdgpu_kernel", "", text)
    text = re.sub(r"(?<=[\w.])\.p\d\b", ".p0", text).replace("addrspacecast", "bitcast")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    return engine


def _compare(before, after, may_alias):
    engines = _engine(before), _engine(after)
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int, ctypes.c_int)
    memory = (ctypes.c_int * (4 * LENGTH))(*random.Random(0).choices(range(-100, 101), k=4 * LENGTH))
    initial = bytes(memory)

    def outcome(kernel, starts, n, m):
        ctypes.memmove(memory, initial, len(initial))
        kernel(*(ctypes.addressof(memory) + 4 * start for start in starts), n, m)
        return bytes(memory)

    for name, overlaps in may_alias.items():
        print(name, file=sys.stderr, flush=True)  # the last one named is the one that crashed
        old, new = (signature(engine.get_function_address(name)) for engine in engines)
        for starts, (n, m) in itertools.product(APART + OVERLAPPING * overlaps, COUNTS):
            if outcome(old, starts, n, m) != outcome(new, starts, n, m):
                yield name, {"starts": starts, "n": n, "m": m}
                break


if __name__ == "__main__":
    print(json.dumps(dict(_compare(**json.load(sys.stdin)))))
