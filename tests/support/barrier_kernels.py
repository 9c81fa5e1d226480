"""Generators of gfx1250 assembly: kernels to insert cluster handshakes into, and kernels to verify."""

import itertools

import attrs

SYNC = ["s_barrier_signal -1", "s_barrier_wait -1"]
SIGNAL, WAIT = "s_barrier_signal -3", "s_barrier_wait -3"
LOAD = "tensor_load_to_lds s[8:11], s[16:23]"
WMMA = "v_wmma_f32_16x16x32_bf16 v[24:31], v[8:15], v[16:23], v[24:31]"
READ = "ds_load_b128 v[32:35], v1"
WAVE_INDEX = ["v_readfirstlane_b32 s4, v0", "s_lshr_b32 s4, s4, 5"]


def flatten(*parts):
    return [line for part in parts for line in ([part] if isinstance(part, str) else flatten(*part))]


def kernel(*body, name="k", waves=4, cpu="gfx1250", metadata=""):
    """A whole file, which llvm-mc accepts."""
    return f""".amdgcn_target "amdgcn-amd-amdhsa--{cpu}"
.section .rodata,"a"
.amdhsa_kernel {name}
  .amdhsa_next_free_vgpr {1024 if "s_set_vgpr_msb" in str(body) else 64}
  .amdhsa_next_free_sgpr 32
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: {name}
    .symbol: {name}.kd
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 16
    .max_flat_workgroup_size: {32 * waves}
    .private_segment_fixed_size: 0
    .sgpr_count: 32
    .vgpr_count: 64
    .wavefront_size: 32
    {metadata}
...
.end_amdgpu_metadata
.text
{name}:
""" + "".join(f"{line}\n" for line in flatten(*body))


def long_branch(label):
    sums = [f"s_add_i32 s26, {label}, 4", "s_add_u32 s24, s24, s26", "s_addc_u32 s25, s25, 0"]
    return ["s_getpc_b64 s[24:25]", *sums, "s_setpc_b64 s[24:25]"]


@attrs.frozen
class Gemm:
    """The skeleton of a TensileLite kernel. Its arguments are the sum's length and the number of tiles."""

    copies: int = 2
    wmmas: int = 8
    reads: int = 2
    waves: int = 4
    has_long_branches: bool = False
    has_tail_barrier: bool = True
    guards_prefetch: bool = True
    is_persistent: bool = False
    is_peeled: bool = False
    uses_macro: bool = False
    uses_clause: bool = False
    retires_wave_index: bool = False
    overwrites_wave_index: bool = False
    carry: tuple[int, int] = (0, 0)
    """SCC is live between these two WMMAs of each copy."""

    @classmethod
    def random(cls, chance):
        wmmas = chance.choice([1, 4, 20, 40])
        flags = {field.name: chance.random() < 0.3 for field in attrs.fields(cls) if field.type is bool}
        flags["guards_prefetch"] = chance.random() < 0.85
        carry = tuple(sorted(chance.randrange(wmmas) for _ in "ab"))
        return cls(chance.randint(1, 3), wmmas, chance.randint(0, 3), chance.choice([1, 2, 3]), carry=carry, **flags)

    def __str__(self):
        stays = itertools.count()

        def leave_if(compare, label):
            if not self.has_long_branches:
                return [compare, f"s_cbranch_scc1 {label}"]
            stay = f"label_NoBranch_{next(stays)}"
            return [compare, f"s_cbranch_scc0 {stay}", long_branch(label), f"{stay}:"]

        is_zero = "s_cmp_eq_u32 s[sgprLoopCounterL], 0"
        start = [
            [".set sgprWaveIdx, 4", ".set sgprLoopCounterL, 5", ".macro REFILL", self._refill(), ".endm"],
            ["s_load_b64 s[6:7], s[0:1], 0", WAVE_INDEX, "s_wait_kmcnt 0", "label_PersistentLoopStart:"],
            ["s_lshr_b32 s[sgprLoopCounterL], s6, 1", "label_GSU_1:", "s_mov_b32 s16, s[sgprLoopCounterL]"],
            [".set sgprWaveIdx, UNDEF"] * self.retires_wave_index,
            ["s_mov_b32 s4, 7"] * (self.retires_wave_index or self.overwrites_wave_index),
            leave_if(is_zero, "label_ShadowInitStart") if self.guards_prefetch else [],
            [LOAD, "label_ShadowInitStart:", leave_if(is_zero, "label_LoopEndL")],
        ]
        peeled = ["label_InitCIterWmma_label_LoopBeginL_0:", WMMA, READ, "s_branch label_InitCIterWmma_target_0"]
        loop = [peeled, "label_LoopBeginL:", "s_nop 0", "label_InitCIterWmma_target_0:"]
        loop = loop if self.is_peeled else ["label_LoopBeginL:"]
        for copy in range(self.copies):
            loop += [self._work(), "REFILL" if self.uses_macro else self._refill()]
            loop += ["s_sub_u32 s[sgprLoopCounterL], s[sgprLoopCounterL], 1"]
            is_last = copy == self.copies - 1
            loop += leave_if(is_zero, "label_LoopEndL") if not is_last else []
        loop += leave_if("s_cmp_lg_u32 s[sgprLoopCounterL], 0", "label_LoopBeginL")
        tail = [
            ["label_LoopEndL:", "/* Tail Loop */", "s_and_b32 s[sgprLoopCounterL], s6, 1"],
            [leave_if(is_zero, "label_SkipTailLoopL"), SYNC * self.has_tail_barrier, "s_mov_b32 s17, s4"],
            ["s_wait_dscnt 0", LOAD, "label_SkipTailLoopL:"],
            ["s_sub_u32 s7, s7, 1", leave_if("s_cmp_gt_i32 s7, 0", "label_PersistentLoopStart")] * self.is_persistent,
        ]
        return kernel(start, loop, tail, "s_endpgm", waves=self.waves)

    def _work(self):
        groups = [[WMMA] for _ in range(self.wmmas)]
        groups[self.carry[0]].append("s_add_u32 s10, s10, 0xc0000001")
        groups[self.carry[1]].append("s_addc_u32 s11, s11, 0")
        return [[READ] * self.reads, groups]

    def _refill(self):
        return ["s_wait_dscnt 0", SYNC, ["s_clause 1"] * self.uses_clause, LOAD, LOAD]


class Protocols:
    """Random kernels with handshakes, right by construction until `mutate` has been at them.

    Their two arguments, in s6 and s7, are only compared with numbers below 4 after small changes.
    """

    INPUTS = tuple(itertools.product([0, 1, 2, 3, 4, 5, 7, 8, 2**31, 2**32 - 2, 2**32 - 1], repeat=2))

    def __init__(self, chance):
        self.chance = chance
        self.waves = chance.choice([1, 2, 2, 3])
        self.labels = (f"L{number}" for number in itertools.count())
        self.body = flatten(self.sequence(0))

    def __str__(self):
        return kernel("s_load_b64 s[6:7], s[0:1], 0", WAVE_INDEX, self.body, "end:", "s_endpgm", waves=self.waves)

    def mutate(self):
        """Delete, repeat, move or change one line; never one that a loop needs in order to end."""
        free = [i for i, line in enumerate(self.body) if not line.endswith(":") and "bound" not in line]
        index = self.chance.choice([i for i in free if "barrier" in self.body[i] or self.chance.random() < 0.3] or free)
        line = self.body[index]
        match self.chance.randrange(4):
            case 0:
                self.body[index] = "s_nop 0"
            case 1:
                self.body.insert(index, line)
            case 2 if "barrier" in line:
                self.body[index] = "s_nop 0"
                self.body.insert(self.chance.choice(free), line)
            case _ if line.startswith("s_cmp"):
                self.body[index] = self.test()
            case _:
                self.body[index] = line.replace("scc0", "scc1") if "scc" in line else "s_add_u32 s6, s6, 1"

    def test(self):
        relation, kind = self.chance.choice(["eq", "lg", "lt", "le", "gt", "ge"]), self.chance.choice("uui")
        left, right = self.chance.sample(["s6", "s7"], 2)
        return f"s_cmp_{relation}_{kind}32 {left}, {self.chance.choice([0, 0, 1, 2, 3, right])}"

    def only_if(self, test, *body, branch="s_cbranch_scc0"):
        label = next(self.labels)
        return [test, f"{branch} {label}", body, f"{label}:"]

    def gate(self):
        match self.chance.randrange(5):
            case 0:
                return SYNC, self.only_if(f"s_cmp_eq_u32 s4, {self.chance.randrange(self.waves)}", SIGNAL)
            case 1:
                return SYNC, self.only_if("s_bfe_u32 s2, ttmp8, 0x50019", SIGNAL, branch="s_cbranch_scc1")
            case 2:
                elect = ["s_cmp_eq_u32 0, 0", "s_barrier_signal_isfirst -1", SYNC[1], "s_cselect_b32 s2, -1, 0"]
                return self.only_if([elect, "s_and_not1_b32 vcc_lo, exec_lo, s2"], SIGNAL, branch="s_cbranch_vccnz")
            case 3:
                lanes = self.only_if("v_cmpx_gt_u32 32, v0", SIGNAL, branch="s_cbranch_execz")
                return SYNC, lanes, "s_mov_b32 exec_lo, -1"
        return SYNC, self.only_if("s_cmp_eq_u32 s4, 0", SIGNAL)

    def loop(self, depth, *body):
        head, counter = next(self.labels), f"s{12 + depth}"
        count = self.chance.choice(["s6", "s7", 2])
        latch = [f"s_sub_u32 {counter}, {counter}, 1 // bound", f"s_cbranch_scc0 {head} // bound"]
        return [f"s_and_b32 {counter}, {count}, {1 if depth else 3} // bound", f"{head}:", body, latch]

    def filler(self):
        changes = ["s_add_u32 s3, s3, s6", "s_lshr_b32 s3, s7, 1", "s_mov_b32 s3, 0", LOAD]
        return self.chance.choice([[], self.only_if(self.test(), self.chance.choice(changes))])

    def sequence(self, depth):
        return [self.piece(depth) for _ in range(self.chance.randint(1, 2 if depth else 3))]

    def piece(self, depth):
        test, flag = self.test(), f"s{27 + depth}"
        match self.chance.randrange(9 if depth < 2 else 4):
            case 0:
                return self.gate(), self.filler(), WAIT
            case 1:
                return self.only_if(test, self.gate()), self.filler(), self.only_if(test, WAIT)
            case 2:
                opens = self.only_if(test, self.gate(), f"s_mov_b32 {flag}, 1")
                return f"s_mov_b32 {flag}, 0", opens, self.filler(), self.only_if(f"s_cmp_lg_u32 {flag}, 0", WAIT)
            case 3:
                change = self.chance.choice(["s_sub_u32 s6, s6, 1", "s_xor_b32 s7, s7, 1", "s_mov_b32 s7, s6"])
                return self.gate(), change, WAIT, self.chance.choice([[], [test, "s_cbranch_scc1 end"]])
            case 4:
                return self.loop(depth, self.sequence(depth + 1))
            case 5:
                return self.gate(), self.loop(depth, WAIT, self.filler(), self.gate()), WAIT
            case 6:
                return self.only_if(test, self.sequence(depth + 1))
            case 7:
                signals, waits = (self.loop(2, SYNC, [SIGNAL] * first, WAIT) for first in (1, 0))
                waits[0], join = signals[0], next(self.labels)
                return self.only_if("s_cmp_eq_u32 s4, 0", signals, f"s_branch {join}"), waits, f"{join}:"
        toggle = self.only_if(f"s_cmp_eq_u32 {flag}, 0", self.gate()), self.only_if(f"s_cmp_lg_u32 {flag}, 0", WAIT)
        trips = self.loop(depth, toggle, f"s_xor_b32 {flag}, {flag}, 1")
        return f"s_mov_b32 {flag}, 0", trips, self.only_if(f"s_cmp_lg_u32 {flag}, 0", WAIT)


def gate(label="skip", test="s_cmp_eq_u32 s4, 0"):
    return [test, f"s_cbranch_scc0 {label}", SIGNAL, f"{label}:"]
