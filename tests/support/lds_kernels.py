"""Small kernels that use LDS: a frame for written ones, and seeded random ones for `lds_model` to judge.

A random kernel is a tree of statements around a ring of buffers. Each buffer has a part for each wave.
"""

import random
import re
from dataclasses import dataclass
from itertools import count

import wavepass
from wavepass.targets import TARGETS
from wavepass_hazards import lds

CPUS = ("gfx942", "gfx950", "gfx1201", "gfx1250")
PART, BUFFER = 0x400, 0x1000


def lanes_of(cpu):
    return 64 if cpu.startswith("gfx9") else 32


def framed(cpu, body, threads=None, metadata=""):
    """A kernel whose code starts at line 4, and has four waves unless `threads` says otherwise."""
    code = "\n".join(line.strip() for line in body.strip().splitlines())
    return f""".amdgcn_target "amdgcn-amd-amdhsa--{cpu}"
.type k,@function
k:
{code}
s_endpgm
.amdgpu_metadata
---
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .wavefront_size: {lanes_of(cpu)}
    .max_flat_workgroup_size: {threads or 4 * lanes_of(cpu)}
    {metadata}
...
.end_amdgpu_metadata
"""


def findings(module, check=lds.check):
    """What `LdsBarriers` says of a module or of its text."""
    module = wavepass.parse(module, "asm") if isinstance(module, str) else module
    context = wavepass.Context(module, next(target for target in TARGETS if target.name == module.cpu))
    return [finding for function in module.functions for finding in check(function, context)]


@dataclass(frozen=True)
class Touch:
    kind: str
    """`read`, `write`, `copy` or `tensor`."""
    ahead: int
    """How many buffers after the ring's current one."""
    partner: int
    """It uses the part of the wave whose number differs by these bits."""
    offset: int
    lanes: int = 64
    """Only so many are on."""


@dataclass(frozen=True)
class Kernel:
    cpu: str
    waves: int
    ring: int
    rotation: str
    body: tuple
    """Of `Touch`, ("wait", queue, count), ("load",), ("signal",), ("meet",), ("turn",), and the nesting
    ("loop", body), ("if flag", body) and ("if wave", number, body)."""


def random_kernel(seed):
    rng = random.Random(seed)
    cpu = rng.choice(CPUS)
    copies = {"gfx1201": [], "gfx1250": ["copy", "tensor"]}.get(cpu, ["copy"])
    ring = rng.randint(1, 4)
    queues = ["lds", *copies]

    def simple():
        if rng.random() < 0.15:
            return ("load",)
        if rng.random() < 0.3:
            return ("wait", rng.choice(queues), rng.choice([0, 0, 1, 2]))
        kind = rng.choice(["read", "read", "write", *copies])
        lanes = 64 if kind == "tensor" else rng.choice([64, 64, 64, 8])
        return Touch(kind, rng.randrange(ring), rng.choice([0, 0, 1, 2]), rng.choice([0, 0, 32, 256, 512]), lanes)

    def stretch(most):
        statements = []
        for _ in range(rng.randint(0, most)):
            nested = rng.choice([("if flag", (simple(),)), ("if wave", rng.randrange(2), (simple(), simple()))])
            statements.append(nested if rng.random() < 0.2 else simple())
        return statements

    def phase():
        waits = [("wait", queue, rng.choice([0, 0, 0, 1, 2])) for queue in queues if rng.random() < 0.75]
        between = stretch(1) if lanes_of(cpu) == 32 else []
        return [*stretch(3), *waits, ("signal",), *between, ("meet",)]

    loop = [*phase(), *(phase() if rng.random() < 0.5 else []), *stretch(2), ("turn",)]
    body = [*(phase() if rng.random() < 0.5 else stretch(2)), ("loop", tuple(loop)), *phase(), *stretch(3)]
    return Kernel(cpu, rng.choice([1, 2, 4, 4]), ring, rng.choice(["wrap", "remainder"]), tuple(body))


def assembly(kernel):
    """The trip count is in s4, a flag in s5, the wave in s6, the turns in s7 and the current buffer in s8."""
    lanes = lanes_of(kernel.cpu)
    start = [
        "s_load_dwordx2 s[4:5], s[0:1], 0x0",
        "s_waitcnt lgkmcnt(0)" if lanes == 64 else "s_wait_kmcnt 0",
        "v_readfirstlane_b32 s6, v0",
        f"s_lshr_b32 s6, s6, {lanes.bit_length() - 1}",
        f"v_and_b32 v1, {lanes - 1}, v0",
        "s_mov_b32 s7, 0",
        "s_mov_b32 s8, 0",
    ]
    return framed(kernel.cpu, "\n".join([*start, *_lines(kernel, kernel.body, count())]), kernel.waves * lanes)


def _lines(kernel, statements, labels):
    is_cdna = lanes_of(kernel.cpu) == 64
    for statement in statements:
        label = f".L{next(labels)}"
        match statement:
            case Touch():
                yield from _touch(kernel, statement)
            case ("wait", queue, number) if is_cdna:
                yield f"s_waitcnt {'lgkm' if queue == 'lds' else 'vm'}cnt({number})"
            case ("wait", queue, number):
                yield f"s_wait_{ {'lds': 'ds', 'copy': 'async', 'tensor': 'tensor'}[queue] }cnt {number}"
            case ("load",):
                yield f"global_load_{'dword' if is_cdna else 'b32'} v9, v1, s[2:3]"
            case ("signal",):
                yield "s_barrier" if is_cdna else "s_barrier_signal -1"
            case ("meet",) if not is_cdna:
                yield "s_barrier_wait -1"
            case ("turn",):
                yield "s_add_u32 s7, s7, 1"
                yield from _buffer(kernel, "s8", 1 if kernel.rotation == "wrap" else 0)
            case ("loop", body):
                yield from ["s_cmp_lt_i32 s4, 1", f"s_cbranch_scc1 {label}_end", f"{label}:"]
                yield from _lines(kernel, body, labels)
                yield from ["s_cmp_lt_i32 s7, s4", f"s_cbranch_scc1 {label}", f"{label}_end:"]
            case (test, *number, body) if test.startswith("if"):
                yield f"s_cmp_eq_u32 s6, {number[0]}" if number else "s_cmp_lg_u32 s5, 0"
                yield from [f"s_cbranch_scc0 {label}", *_lines(kernel, body, labels), f"{label}:"]


def _buffer(kernel, to, ahead):
    if kernel.rotation == "wrap":
        return [
            f"s_add_u32 s10, s8, {ahead}",
            f"s_sub_u32 s11, s10, {kernel.ring}",
            f"s_cmp_ge_u32 s10, {kernel.ring}",
            f"s_cselect_b32 {to}, s11, s10",
        ]
    if kernel.ring != 3:
        return [f"s_add_u32 s10, s7, {ahead}", f"s_and_b32 {to}, s10, {kernel.ring - 1}"]
    return [
        f"s_add_u32 s10, s7, {ahead}",
        "s_mul_hi_u32 s11, s10, 0xaaaaaaab",
        "s_lshr_b32 s11, s11, 1",
        "s_mul_i32 s11, s11, 3",
        f"s_sub_u32 {to}, s10, s11",
    ]


def _touch(kernel, touch):
    is_cdna = lanes_of(kernel.cpu) == 64
    yield from _buffer(kernel, "s9", touch.ahead)
    yield from [f"s_mulk_i32 s9, {BUFFER}", f"s_xor_b32 s10, s6, {touch.partner}", f"s_mulk_i32 s10, {PART}"]
    yield from ["s_add_u32 s9, s9, s10", "v_lshl_add_u32 v2, v1, 2, s9"]
    if touch.lanes < 64:
        yield f"v_cmp_gt_u32 {'vcc' if is_cdna else 'vcc_lo'}, {touch.lanes}, v1"
        yield "s_and_saveexec_b64 s[30:31], vcc" if is_cdna else "s_and_saveexec_b32 s30, vcc_lo"
    if touch.kind == "read":
        yield f"ds_read_b32 v3, v2 offset:{touch.offset}"
    elif touch.kind == "write":
        yield f"ds_write_b32 v2, v1 offset:{touch.offset}"
    elif touch.kind == "tensor":
        # Two rows of 32 two-byte elements.
        yield from ["s_mov_b32 s12, 1", f"s_add_u32 s13, s9, {touch.offset}", "s_mov_b32 s16, 0x10000"]
        yield from ["s_pack_ll_b32_b16 s19, s5, 32", "s_mov_b32 s20, 2", "tensor_load_to_lds s[12:15], s[16:23]"]
    elif is_cdna:
        yield from ["s_mov_b32 m0, s9", "s_nop 0", f"global_load_lds_dword v1, s[2:3] offset:{touch.offset}"]
    else:
        yield f"global_load_async_to_lds_b32 v2, v1, s[2:3] offset:{touch.offset}"
    if touch.lanes < 64:
        yield "s_or_b64 exec, exec, s[30:31]" if is_cdna else "s_or_b32 exec_lo, exec_lo, s30"


def long_kernel(axis, stages):
    """A correct double-buffered kernel that grows in `lines`, in `branches` on flags of their own, or in `loops`."""
    lines = ["v_readfirstlane_b32 s6, v0", "s_lshl_b32 s6, s6, 2", "v_lshlrev_b32 v1, 2, v0", "v_xor_b32 v1, 256, v1"]
    step = """
        s_xor_b32 s6, s6, 0x1000
        s_mov_b32 m0, s6
        s_nop 0
        global_load_lds_dword v0, s[2:3]
        s_waitcnt vmcnt(1)
        s_barrier
        ds_read_b32 v2, v1
        v_xor_b32 v1, 0x1000, v1
        s_waitcnt lgkmcnt(0)
        s_barrier"""
    for stage in range(stages):
        argument = [f"s_load_dword s4, s[0:1], {4 * stage}", "s_waitcnt lgkmcnt(0)"]
        if axis == "branches":
            lines += [*argument, "s_cmp_eq_u32 s4, 0", f"s_cbranch_scc1 .L{stage}", step, f".L{stage}:"]
        elif axis == "loops":
            lines += [*argument, f".L{stage}:", step, "s_sub_i32 s4, s4, 1", "s_cmp_gt_i32 s4, 0"]
            lines.append(f"s_cbranch_scc1 .L{stage}")
        else:
            lines.append(step)
    return framed("gfx950", "\n".join(lines))


_COUNT = re.compile(r"(vm|lgkm)cnt\((\d+)\)|s_wait_(ds|async|tensor|loadcnt_ds)cnt (\w+)")


def weakened(text):
    """(line, change, text) for each last wait on a counter above a barrier: without it, and with a count one higher."""
    lines, last = text.split("\n"), {}
    for index, line in enumerate(lines):
        for found in _COUNT.finditer(line.partition(";")[0]):
            last[(found[1] or found[3]).removeprefix("loadcnt_")] = index, found
        if line.split()[:1] in (["s_barrier"], ["s_barrier_signal"]):
            for place, found in last.values():
                group = 2 if found[1] else 4
                old = int(found[group], 0)
                for new in (old + 1, 15 if found[1] == "lgkm" else old | 63):
                    changed = lines[place][: found.start(group)] + str(new) + lines[place][found.end(group) :]
                    yield place + 1, changed.strip(), "\n".join([*lines[:place], changed, *lines[place + 1 :]])
            last = {}
