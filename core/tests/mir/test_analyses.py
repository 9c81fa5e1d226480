import random

import pytest
from judges import llvm, oracle
from mir_loops import Kernel, module, random_loops

import wavepass
from wavepass.machine import DependenceKind
from wavepass.mir import Instruction, Liveness, Ordering, Registers, dependences, effects_of, split_webs

VERIFY = ["-x=mir", "-run-pass=machine-scheduler", "-verify-machineinstrs", "-o", "-"]


def function_of(body):
    return next(wavepass.parse(module({"k": body}), "mir").functions)


def is_read_before_written(block, name, lane, liveness):
    pending, seen = [block], {block}
    while pending:
        current = pending.pop()
        for instruction in current.instructions:
            effects = liveness.effects[instruction]
            if effects.reads.get(name, 0) >> lane & 1:
                return True
            if (effects.writes.get(name, 0) | effects.discards.get(name, 0)) >> lane & 1:
                break
        else:
            pending += [to for to in liveness.flow.successors[current] if to not in seen]
            seen.update(pending)
    return False


@pytest.mark.parametrize("seed", range(6))
def test_liveness_agrees_with_a_search_of_paths(seed):
    function = function_of(Kernel(seed).body())
    registers = Registers(function)
    liveness = Liveness.of(function, registers)
    for block in function.blocks:
        for name in registers.classes:
            lanes = range(registers.all_lanes(name).bit_length())
            expected = sum(is_read_before_written(block, name, lane, liveness) << lane for lane in lanes)
            assert liveness.live_in[block].get(name, 0) == expected


def shuffled(block, registers, chance):
    """What a third-party pass would do with the graph: any order it allows, then the repair it asks for."""
    code = block.instructions
    sources = [{edge.source for edge in edges} for edges in dependences([effects_of(each, registers) for each in code])]
    order = []
    while len(order) < len(code):
        order.append(chance.choice([at for at in range(len(code)) if at not in order and sources[at] <= set(order)]))
    started = {each.operands[0].register for each in code if each.text.lstrip().startswith("undef")}
    unstarted, result = set(started), []
    for instruction in (code[at].without_kills() for at in order):
        name = instruction.operands[0].register
        if name in started and instruction.operands[0].subregister and instruction.operands[0].is_def:
            instruction = instruction.with_undef(name, name in unstarted)
            unstarted.discard(name)
        result.append(instruction)
    return result


def test_any_order_of_the_dependence_graph_computes_the_same(tmp_path):
    (before := tmp_path / "before.mir").write_text(random_loops(range(25)))
    parsed, chance = wavepass.load(before), random.Random(0)
    for function in parsed.functions:
        registers = Registers(function)
        for block in function.blocks:
            block.instructions = shuffled(block, registers, chance)
    (after := tmp_path / "after.mir").write_text(str(parsed))
    assert after.read_text() != before.read_text()
    assert wavepass.check(parsed) == []
    oracle("mir_equiv.py", before, after, "--runs", 16)
    llvm("llc", *VERIFY, after)


def graph_of(*lines):
    registers = Registers(function_of("  bb.0:\n" + "".join(f"    {line}\n" for line in (*lines, "S_ENDPGM 0"))))
    effects = [effects_of(Instruction(f"{line}\n"), registers) for line in lines]
    return [{(edge.source, edge.kind) for edge in edges} for edges in dependences(effects)]


def test_only_real_conflicts_are_edges():
    graph = graph_of(
        "undef %0.sub0:vreg_64 = DS_READ_B32_gfx9 %9, 0, 0, implicit $exec",
        "%0.sub1:vreg_64 = DS_READ_B32_gfx9 %9, 4, 0, implicit $exec",
        "%1:sreg_32 = S_ADD_I32 1, 2, implicit-def dead $scc",
        "%2:sreg_32 = S_ADD_I32 1, 2, implicit-def dead $scc",
        "GLOBAL_STORE_DWORD %8, %0.sub1, 0, 0, implicit $exec",
        "S_BARRIER_SIGNAL_IMM -1",
        "%3:vgpr_32 = V_MOV_B32_e32 0, implicit $exec",
    )
    barrier = {(source, DependenceKind.BARRIER) for source in (0, 1, 4)}
    assert graph == [set(), set(), set(), set(), {(1, DependenceKind.DATA)}, barrier, set()]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("%0:vgpr_32 = V_FUTURE_THING_e32 1, implicit $exec", "unknown-opcode"),
        ("S_SETREG_IMM32_B32 1, 2", "unknown-opcode"),
        ('INLINEASM &"", 1', "inline-asm"),
        ("SCHED_BARRIER 0", "sched-barrier"),
        ("$exec_lo = S_OR_B32 $exec_lo, 1, implicit-def $scc", "writes-exec"),
    ],
)
def test_what_is_not_understood_is_a_wall(line, reason):
    effects = effects_of(Instruction(f"{line}\n"), Registers(function_of("  bb.0:\n    S_ENDPGM 0\n")))
    assert (effects.ordering, effects.reason) == (Ordering.WALL, reason)


def test_split_webs_repairs_what_llvm_rejects():
    move, use = "%0:vgpr_32 = V_MOV_B32_e32 {}, implicit $exec", "S_NOP 0, implicit %0"
    blocks = [[move.format(1), use, move.format(2)], [use, move.format(3), "S_CBRANCH_SCC1 %bb.1, implicit undef $scc"]]
    blocks.append([use, "S_ENDPGM 0"])
    body = "".join(f"  bb.{n}:\n" + "".join(f"    {line}\n" for line in lines) for n, lines in enumerate(blocks))
    parsed = wavepass.parse(module({"k": body}), "mir")
    with pytest.raises(AssertionError, match="Multiple connected components"):
        llvm("llc", *VERIFY, stdin=str(parsed))
    function = next(parsed.functions)
    assert split_webs(function, Registers(function), {"%0"}) == {"%1": "%0"}
    assert str(function).count("%1") == 4
    llvm("llc", *VERIFY, stdin=str(parsed))


MOVE = "V_MOV_B32_e32 0, implicit $exec"


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("use-before-definition", ["S_NOP 0, implicit %0:vgpr_32", f"%0:vgpr_32 = {MOVE}"]),
        ("stale-kill", [f"%0:vgpr_32 = {MOVE}", "S_NOP 0, implicit killed %0", "S_NOP 0, implicit %0"]),
        ("stale-dead", [f"dead %0:vgpr_32 = {MOVE}", "S_NOP 0, implicit %0"]),
        ("missing-undef", [f"%0.sub0:vreg_64_align2 = {MOVE}", "S_NOP 0, implicit %0.sub0"]),
        ("scc-not-live", ["%0:sreg_32 = S_ADD_I32 1, 2, implicit-def dead $scc", "S_NOP 0, implicit $scc"]),
        ("code-after-terminator", ["S_BRANCH %bb.0", "S_NOP 0"]),
    ],
)
def test_the_verifier_finds_what_llvm_rejects(code, lines):
    text = module({"k": "  bb.0:\n" + "".join(f"    {line}\n" for line in (*lines, "S_ENDPGM 0"))})
    assert [finding.code for finding in wavepass.check(wavepass.parse(text, "mir"))] == [code]
    with pytest.raises(AssertionError):
        llvm("llc", *VERIFY, stdin=text)


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("misplaced-undef", [*(f"undef %0.sub{n}:vreg_64_align2 = {MOVE}" for n in (0, 1)), "S_NOP 0, implicit %0"]),
        ("unlisted-successor", ["successors:", "S_CBRANCH_SCC1 %bb.0, implicit undef $scc"]),
    ],
)
def test_the_verifier_finds_what_llvm_would_miscompile(code, lines):
    text = module({"k": "  bb.0:\n" + "".join(f"    {line}\n" for line in (*lines, "S_ENDPGM 0"))})
    assert [finding.code for finding in wavepass.check(wavepass.parse(text, "mir"))] == [code]
