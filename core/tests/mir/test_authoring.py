import pytest
from judges import llvm, reference

import wavepass
from wavepass import asm, mir
from wavepass.ir import ControlFlow, Loops
from wavepass.machine import Cause, Residents
from wavepass.targets import TARGETS

NAMED = {target.name: target for target in TARGETS}
EMPTY = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n"


def test_built_instructions_pass_llvms_verifier():
    module = wavepass.parse(EMPTY, "mir")
    (function,) = module.functions
    registers, block = mir.Registers(function), function.blocks[0]
    count, address, pair = map(registers.new_of_class, ("sreg_32", "vgpr_32", "vreg_64_align2"))
    block.instructions[:0] = [
        mir.build("S_ADD_I32", 1, 2, results=[count], registers=registers),
        mir.build("V_MOV_B32_e32", count, results=[address], registers=registers),
        mir.build("DS_READ_B64_gfx9", address, 16, 0, results=[pair], registers=registers),
        mir.build("DS_WRITE_B64_gfx9", address, pair, 0, 0, beside=block.instructions[0]),
        mir.build("SCHED_BARRIER", 0),
    ]
    flags = ["-mtriple=amdgcn", "-mcpu=gfx950", "-x", "mir", "-run-pass=none", "-verify-machineinstrs", "-o", "-"]
    assert "DS_READ_B64_gfx9 %1, 16, 0, implicit $exec" in llvm("llc", *flags, stdin=str(module))
    assert mir.Liveness.of(function).pressure(block, registers) == [0, 0, 1, 3, 0, 0, 0]
    once = mir.estimate(block.instructions, registers, NAMED["gfx950"].timing, is_loop=False)
    assert next(iter(once.idle)) is Cause.LDS_WAIT


@pytest.mark.parametrize("name", ["gemm_fp8_128_gfx950", "tdm_gemm_f16_128_gfx1250"])
def test_an_estimate_finds_the_matrix_work_of_the_compiled_loop(name):
    function, compiled = (
        next(wavepass.load(reference(f"corpus/triton/{name}.{kind}")).functions) for kind in ("mir", "s")
    )
    timing, registers = NAMED[name.rpartition("_")[2]].timing, mir.Registers(function)
    code = [each for block in next(iter(Loops(ControlFlow.of(function)))).blocks for each in block.instructions]
    lone, four = (mir.estimate(code, registers, timing, Residents(waves)) for waves in (1, 4))
    assert lone.bound == asm.estimate(compiled, timing).matrix_cycles
    assert lone.bound <= four.cycles < lone.cycles
