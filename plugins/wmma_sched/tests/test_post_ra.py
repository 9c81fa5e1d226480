"""Scheduling assembly, judged by the emulator, the hazard checks and LLVM's assembler."""

import random
import re
from collections import Counter

import attrs
import cdna_loops
import pytest
from judges import llvm

import wavepass
from wavepass import asm
from wavepass_wmma_sched.asm.checker import check_blocks
from wavepass_wmma_sched.asm.surroundings import Surroundings
from wavepass_wmma_sched.asm.wait_states import WaitStates
from wavepass_wmma_sched.checking import IllegalScheduleError
from wavepass_wmma_sched.emit.asm.blocks import BlockScheduler
from wavepass_wmma_sched.emit.asm.descriptor import VgprCounts
from wavepass_wmma_sched.emit.asm.install import Revision, Rewrite
from wavepass_wmma_sched.schedule.asm.pacing import BlockSettings
from wavepass_wmma_sched.schedule.asm.priorities import URGENCIES
from wavepass_wmma_sched.search.asm import CHANGES

REGISTRY = wavepass.Registry.discover()
VGPRS = 80


def instructions_of(text):
    return [each for function in wavepass.parse(text, "asm").functions for each in function.instructions]


def scheduled(text, settings, urgency=None):
    """The text with every block of its loop scheduled, and what the checker needs to judge each."""
    module = wavepass.parse(text, "asm")
    function, target = next(module.functions), REGISTRY.target(module.cpu)
    profile, rules, counts = asm.profile_of(function, target), WaitStates(target), VgprCounts.of(function)
    around, [loop] = Surroundings(profile, target.timing), profile.loops
    schedulers = {
        each: BlockScheduler(around.work(each), around.boundary(each), rules, target.timing) for each in loop.blocks
    }
    blocks = {block: found for block, each in schedulers.items() if (found := each.schedule(settings, VGPRS))}
    blocks = {block: attrs.evolve(each, urgency=urgency) for block, each in blocks.items()}
    rewrite = Rewrite.of(blocks, around, rules, target.timing)
    parts = [
        (old, ["".join(each.text for each in block.instructions) for block in new], around.boundary(old))
        for old, new in rewrite.replacements.items()
    ]
    return Revision(str(function), rewrite.text_of(function), counts, VGPRS, target)(text), parts


def check(old, texts, boundary):
    new = list(map(instructions_of, texts))
    check_blocks(old.instructions, new, boundary)


def findings(text):
    return Counter(each.code for each in wavepass.check(wavepass.parse(text, "asm")))


def case(seed):
    chance = random.Random(seed)
    settings = BlockSettings(**{name: chance.choice(values) for name, values in CHANGES.items()})
    return cdna_loops.kernel(seed, ("gfx942", "gfx950", "gfx90a")[seed % 3]), settings


@pytest.mark.parametrize("seed", range(12))
def test_any_settings_keep_a_random_loops_results_and_add_no_hazard(seed):
    before, settings = case(seed)
    after, parts = scheduled(before, settings, (None, *URGENCIES)[seed % 4])
    for part in parts:
        check(*part)
    assert not findings(after) - findings(before)
    for trips in (1, 3):
        assert cdna_loops.results(after, trips) == cdna_loops.results(before, trips)
    code = after.partition(".amdgpu_metadata")[0]
    llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={wavepass.parse(after, 'asm').cpu}", stdin=code)


SLIPS = {
    "wait": (r"\ts_waitcnt .*\n(?=\t(?:v_|s_barrier))", ""),
    "operand": (r"(v_mfma\S+ \S+) (v\[\S+), (v\[\S+),", r"\1 \3, \2,"),
    "barrier": (r"(\ts_barrier\n)((?:.*\n)*?\tds_write.*\n)", r"\2\1"),
    "count": (r"s_sub_u32 s6, s6, 1", "s_sub_u32 s6, s6, 2"),
    "priority": (r"\ts_setprio 0\n", ""),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_the_checker_refuses_a_slip_in_a_rotated_loop(slip):
    _, [(old, texts, boundary)] = scheduled(cdna_loops.kernel(9, "gfx942"), BlockSettings(deferred=1), URGENCIES[0])
    first, loop, drain = texts
    check(old, texts, boundary)
    slipped, count = re.subn(*SLIPS[slip], loop)
    assert count
    with pytest.raises(IllegalScheduleError):
        check(old, [first, slipped, drain], boundary)


@pytest.mark.parametrize(
    ("scale", "products"),
    [("0x3e0293ee", 1), ("0xbe0293ee", 4), ("0x7f800000", 4), ("0x00000001", 4), ("s4", 4)],
)
def test_only_a_positive_finite_scale_moves_behind_the_maximum(scale, products):
    scores = ["v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[0:1], 0", "s_nop 7"]
    scores += [f"v_mul_f32_e64 v{12 + at}, v{8 + at}, s8" for at in range(4)]
    scores += ["v_max3_f32 v12, v12, v13, v14", "v_max_f32_e32 v2, v12, v15", "s_cbranch_scc1 .Lloop"]
    text = cdna_loops.text_with([f"s_mov_b32 s8, {scale}", ".Lloop:", *scores, "STORE v2"], "gfx942")
    assert scheduled(text, BlockSettings())[0].count("v_mul_f32") == products


def test_priority_is_raised_over_the_matrix_phase_and_needs_no_nop():
    products = [f"v_mfma_f32_16x16x16_f16 v[{at}:{at + 3}], v[0:1], v[0:1], 0" for at in (8, 12)]
    sums = ["s_nop 7", "v_add_f32_e32 v2, v8, v12", *["v_add_f32_e32 v2, v2, v2"] * 20]
    text = cdna_loops.text_with([".Lloop:", *products, *sums, "s_cbranch_scc1 .Lloop", "STORE v2"], "gfx942")
    [(_, [plain], _)], [(_, [urgent], _)] = (scheduled(text, BlockSettings(), each)[1] for each in (None, URGENCIES[0]))
    opcodes = [each.opcode for each in instructions_of(urgent) if each.opcode != "s_nop"]
    assert opcodes[:4] == ["s_setprio", *["v_mfma_f32_16x16x16_f16"] * 2, "s_setprio"]
    assert urgent.count("s_nop") <= plain.count("s_nop")


def test_more_vgprs_are_declared_everywhere_and_for_one_kernel_only():
    def kernel(name, vgprs):
        keeps = f'call void asm sideeffect "", "~{{v{vgprs - 1}}},~{{a7}}"()'
        return f"define amdgpu_kernel void @{name}() #0 {{\n{keeps}\nret void\n}}\n"

    def compiled(*kernels):
        attributes = 'attributes #0 = { "amdgpu-flat-work-group-size"="1,64" }'
        text = llvm("llc", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", stdin="".join([*kernels, attributes]))
        return re.sub(r".*max_num_vgpr.*\n", "", text)

    before = compiled(kernel("a", 30), kernel("b", 30), kernel("c", 30))
    counts = VgprCounts.of(list(wavepass.parse(before, "asm").functions)[1])
    assert counts.raised(before, 101, REGISTRY.target("gfx942")) == compiled(
        kernel("a", 30), kernel("b", 101), kernel("c", 30)
    )
