import re

import pytest
from judges import corpus, execute, reference
from llvm_opcodes import descriptions

import wavepass
from wavepass import asm, mir
from wavepass.targets import TARGETS, Counter, Flow, Ordering, Unit, opcode_of, opcode_of_mir
from wavepass.testing import require_tool


@pytest.fixture(scope="module")
def described():
    return [(each, opcode_of_mir(each.name)) for each in descriptions()]


@pytest.fixture(scope="module")
def understood(described):
    return [(llvm, ours) for llvm, ours in described if not ours.is_opaque]


def test_nearly_every_instruction_of_the_hardware_is_known(described):
    real = [
        ours for llvm, ours in described if re.match(r"(S|V|DS|BUFFER|GLOBAL|FLAT)_(?!INDIRECT|.*PSEUDO)", llvm.name)
    ]
    assert len(real) > 5000
    assert sum(not each.is_known for each in real) < 30


def test_no_ordering_is_weaker_than_llvms(understood):
    allowed = {Ordering.REGISTERS: set(), Ordering.LOAD: {"loads"}, Ordering.STORE: {"stores"}}
    for llvm, ours in understood:
        # A write of EXEC is a wall by its operands, and a load into LDS a barrier by its variant.
        if ours.ordering in allowed and "exec_lo" not in ours.writes and "_LDS_" not in llvm.name:
            assert llvm.flags & {"loads", "stores", "side-effects"} <= allowed[ours.ordering], llvm


@pytest.mark.parametrize(
    ("unit", "flags", "exceptions"),
    [
        (Unit.MATRIX, {"mfma", "wmma", "swmmac"}, "accvgpr|ld_scale"),
        (Unit.TRANSCENDENTAL, {"trans"}, "clamp_f64"),
        (Unit.LDS, {"ds"}, "direct_load|param_load"),
        # These have no result, and nothing waits for them.
        (Unit.SCALAR_MEMORY, {"smem"}, "prefetch|atc_probe"),
    ],
)
def test_units_are_llvms(unit, flags, exceptions, understood):
    for llvm, ours in understood:
        assert (ours.unit is unit) == bool(llvm.flags & flags) or re.search(exceptions, ours.name), llvm


def test_results_scc_and_branches_are_llvms(understood):
    (scc,) = next(llvm.writes for llvm, _ in understood if llvm.name == "S_ADD_I32")
    for llvm, ours in understood:
        assert ours.results >= llvm.results, llvm
        assert (scc in llvm.writes) == ("scc" in ours.writes) or "PSEUDO" in llvm.name, llvm
        assert scc not in llvm.reads or "scc" in ours.reads, llvm
        assert "branch" not in llvm.flags or ours.flow is not Flow.NEXT, llvm


@pytest.mark.parametrize("word", ["v_bogus", "V_CLUSTER_WAIT", "s_add_mine", "ds_read_all", "v_mfma_step", "s_cmp_x"])
def test_a_made_up_word_is_opaque_in_both_formats(word):
    assert opcode_of(word).is_opaque
    text = f"---\nname: f\nbody: |\n  bb.0:\n    {word.upper()} 0\n    S_ENDPGM 0\n...\n"
    (function,) = wavepass.parse(text, "mir").functions
    assert mir.effects_of(function.blocks[0].instructions[0], mir.Registers(function)).reason == "unknown-opcode"


@pytest.mark.parametrize("path", corpus("[clt]*/*.s")[::4])
def test_nothing_that_llvm_wrote_is_opaque(path):
    blocks = [block for function in wavepass.load(reference(path)).functions for block in function.blocks]
    assert not [each for block in blocks for each in block.instructions if each.is_opaque]


@pytest.mark.parametrize("cpu", ["gfx803", "gfx942", "gfx1030", "gfx1100"])
def test_a_packed_wait_means_what_its_names_do(cpu):
    counters = next(target.counters for target in TARGETS if target.name == cpu)
    texts = ["vmcnt(0)", "lgkmcnt(3)", "vmcnt(9) lgkmcnt(0)", *["vmcnt(37)"] * (cpu != "gfx803")]
    source = "".join(f"s_waitcnt {text}\n" for text in texts)
    done = execute(require_tool("llvm-mc-22"), "-triple=amdgcn", f"-mcpu={cpu}", "-show-encoding", stdin=source)
    values = [int(high + low, 16) for low, high in re.findall(r"\[0x(..),0x(..),", done.stdout)]
    waits = next(wavepass.parse(f"k:\n{source}", "asm").functions).blocks[0].instructions
    for wait, value in zip(waits, values, strict=True):
        assert counters.waits("s_waitcnt", value) == asm.waits_of(wait, counters) != []
    assert counters.of(Unit.LDS) is counters.of(Unit.SCALAR_MEMORY) is Counter.LGKM
