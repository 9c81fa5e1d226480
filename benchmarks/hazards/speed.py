"""What the checks cost: `speed.py`.

First, reading and checking each corpus kernel, against Triton's code generator on its IR. Then kernels of ten times the
lines or the branches, sound and faulty. Time is CPU time, the least of three tries, and memory is Python's peak. The
exit status is 1 if a ratio is above 2, or a growth above 13.
"""

import gc
import re
import sys
import time
import tracemalloc
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median

import wavepass

from_ir = import_module("triton_codegen").from_ir

CORPUS = Path(__file__).parents[2] / "tests" / "reference" / "corpus"
MOST_RATIO, GROWTH, MOST_GROWTH, TRIES = 2, 10, 13, 3
RUNNER = wavepass.Runner()

STEPS = {
    "gfx950": """global_load_dwordx4 v[{a}:{b}], v1, s[4:5]
ds_read_b128 v[8:11], v1
s_waitcnt lgkmcnt(0)
v_mfma_f32_16x16x32_f16 a[0:3], v[8:11], v[8:11], a[0:3]
s_waitcnt vmcnt(0)
v_exp_f32 v2, v{a}
s_nop 0
v_add_f32 v3, v2, v3
global_store_dword v1, v3, s[6:7]
""",
    "gfx1250": """global_load_b128 v[{a}:{b}], v1, s[4:5]
s_wait_alu depctr_va_vdst(0)
ds_load_b128 v[8:11], v1
s_wait_dscnt 0
v_wmma_f32_16x16x32_f16 v[16:23], v[8:15], v[8:15], v[16:23]
s_wait_loadcnt 0
v_add_f32 v3, v{a}, v3
s_wait_alu depctr_va_vdst(0)
global_store_b32 v1, v3, s[6:7]
s_wait_alu depctr_vm_vsrc(0)
""",
}
EXPERT_MODE = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2\n"


def kernel(cpu, shape, steps, *, is_faulty):
    """One loop, whose steps follow each other, may each be skipped, or are each a loop."""
    body = []
    for step in range(steps):
        code = STEPS[cpu].format(a=32 + step % 50 * 4, b=35 + step % 50 * 4)
        test = f"s_cmp_lt_i32 s{10 + step % 8}, {step % 5}\ns_cbranch_scc1 .L{step}\n"
        body.append({"lines": code, "branches": f"{test}{code}.L{step}:\n", "loops": f".L{step}:\n{code}{test}"}[shape])
    text = f"k:\n{EXPERT_MODE * (cpu == 'gfx1250')}.Ltop:\n{''.join(body)}s_cbranch_vccz .Ltop\ns_endpgm\n"
    text = re.sub(r"s_wait\w* (vmcnt\(0\)|0)\n", "", text) if is_faulty else text
    return f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"\n.type k,@function\n{text}'


def check(text):
    return RUNNER.check(wavepass.parse(text, "asm", registry=RUNNER.registry))


def seconds(work):
    def once():
        gc.collect()
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(TRIES))


def peak_bytes(work):
    gc.collect()  # It empties the free lists, whose objects would not be counted.
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def against_triton():
    ratios = {}
    for path in sorted(path for folder in ("triton", "cdna", "library") for path in CORPUS.glob(f"{folder}/*[0-9].s")):
        ir, cpu = path.with_suffix(".ll").read_text(), path.stem.rpartition("_")[2]
        ours = seconds(partial(check, path.read_text()))
        ratios[path.stem] = ours / seconds(partial(from_ir, ir, cpu, None, False))
    worst = max(ratios, key=ratios.get)
    print(
        f"{len(ratios)} kernels: median {median(ratios.values()):.2f} of Triton's, most {ratios[worst]:.2f} ({worst})"
    )
    return ratios[worst] <= MOST_RATIO


def growth(cpu, shape, is_faulty):
    small, large = (partial(check, kernel(cpu, shape, steps, is_faulty=is_faulty)) for steps in (150, 150 * GROWTH))
    assert bool(small()) == is_faulty
    # Equally long spells: the best of a few short ones would be the luckier.
    in_time = GROWTH * seconds(large) / seconds(lambda: [small() for _ in range(GROWTH)])
    in_memory = peak_bytes(large) / peak_bytes(small)
    print(f"{cpu:8} {shape:9} {'faulty' if is_faulty else 'sound':7} time {in_time:4.1f}  memory {in_memory:4.1f}")
    return max(in_time, in_memory) <= MOST_GROWTH


def main():
    cases = [
        (cpu, shape, faulty) for cpu in STEPS for shape in ("lines", "branches", "loops") for faulty in (False, True)
    ]
    return int(not all([against_triton(), *(growth(*case) for case in cases)]))


if __name__ == "__main__":
    sys.exit(main())
