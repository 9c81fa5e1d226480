import random
import re

import pytest
from assembler import disassemble, expand
from barrier_kernels import Gemm, flatten, kernel, long_branch
from judges import corpus, reference

import wavepass
from wavepass.asm import Flow, Symbols
from wavepass.ir import ControlFlow, Loops

REGISTRY = wavepass.Registry()


def parse(*lines):
    text = "".join(f"{line}\n" for line in flatten(lines))
    module = wavepass.parse(text, "asm", registry=REGISTRY)
    assert module.render() == text
    return module


def code_of(module):
    return [each for function in module.functions for block in function.blocks for each in block.instructions]


def meaning(module):
    return [(each.opcode, [(o.registers, o.value) for o in each.operands]) for each in code_of(module)]


def edges_of(module):
    (function,) = module.functions
    return {block.name: [target.name for target in targets] for block, targets in function.edges().items()}


@pytest.mark.parametrize("path", corpus("**/*.s"))
def test_the_corpus_round_trips_and_is_understood(path):
    module = wavepass.load(reference(path), registry=REGISTRY)
    assert module.render().encode() == reference(path).read_bytes()
    assert len(wavepass.check(module, registry=REGISTRY)) == ("too_few_vgprs_declared.bad" in path)
    assert [each for each in code_of(module) if each.is_opaque] == []


@pytest.mark.parametrize("path", corpus("triton/*gfx1250.s"))
def test_vgpr_banks_agree_with_the_comments_of_llvm(path):
    for instruction in code_of(wavepass.load(reference(path), registry=REGISTRY)):
        named = re.sub(r"v(\d+|\[\d+:\d+\])(\.[lh])? /\*(.*?)\*/", r"\3", instruction.text.partition(";")[0])
        expected = [int(number) for number in re.findall(r"\bv\[?(\d+)", named)]
        firsts = [operand.registers[0] for operand in instruction.operands if operand.registers]
        assert [int(name[1:]) for name in firsts if re.fullmatch(r"v\d+", name)] == expected, instruction


PREPROCESSED = {
    "symbols": """
        .set base, 4
        .set next, base+1
        s_mov_b32 s[next], next*2
        .set base, 8
        s_mov_b64 s[base:base+1], 0
        late = base << 1 | 1
        .equ other, late - 2
        s_mov_b32 s[other], late""",
    "comments": """
        # s_nop 1
        /* s_nop 2
           s_endpgm */ s_mov_b32 s0, /* s1, */ 3 // s_nop 4 /*
        here: /// s_nop 5
        /* a: */ there: s_nop 6 ; s_nop 7 "
        .ident "// /* ;"
        S_NOP 8""",
    "arguments": r"""
        .macro MOVE to:req, value=7
          s_mov_b32 s[\to], \value
        .endm
        .macro BOTH a b
          MOVE \a
          MOVE value=\b, to=\a + 1
          s_mov_b32 s\a\()0, 1
        .endm
        BOTH 2, 9
        BOTH 3 (1+2)""",
    "conditionals": r"""
        .macro COUNT n
          .if \n > 2
            s_nop 9
          .elseif \n == 0
            .exitm
          .else
            s_nop \n
          .endif
          COUNT \n-1
        .endm
        COUNT 3
        .ifdef missing
          not an instruction
          .if also_missing
          .endif
        .else
          s_nop 11
        .endif
        .ifnc a, b
          s_nop 12
        .endif""",
    "repetitions": r"""
        .set i, 0
        .rept 2
          .irp r, 1, 2
            s_mov_b32 s[\r+i], i
          .endr

          .set i, i+4
        .endr
        .irpc digit, 56
          s_nop \digit
        .endr""",
    "redefinition": """
        .macro s_nop_twice
          s_nop 1
        .endm
        s_nop_twice
        .purgem s_nop_twice
        .macro s_nop_twice
          s_nop 2
        .endm
        s_nop_twice
        s_add_u32 s0 s1 5
        s_sub_u32 s0 0x8 s[1 + 1]
        s_sub_u32 s[4 -1], s1, 3 -1
        s_sub_u32 s0 s1 -1""",
}


@pytest.mark.parametrize("name", PREPROCESSED)
def test_the_instructions_are_those_that_the_assembler_sees(name):
    assert meaning(parse(PREPROCESSED[name])) == meaning(parse(expand(PREPROCESSED[name] + "\n")))


def test_expressions_have_the_values_that_the_assembler_gives():
    chance = random.Random(1)

    def expression(depth):
        if not depth:
            return chance.choice(["0", "1", "7", "010", "0x1F", "0b11", "-3", "~5", "!0"])
        operator = chance.choice(["+", "-", "*", "|", "&", "^", "==", "!=", "<", "<=", ">", ">=", "&&", "||"])
        text = f"{expression(depth - 1)} {operator} {expression(chance.randrange(depth))}"
        return chance.choice([text, f"({text})", f"{text} / 3", f"{text} % 5", f"{text} << 2", f"{text} >> 1"])

    texts = [expression(3) for _ in range(300)]
    printed = re.findall(r"\.quad\s+(\S+)", expand("".join(f".quad {text}\n" for text in texts)))
    assert [Symbols().evaluate(text) for text in texts] == list(map(int, printed))


@pytest.mark.parametrize("text", ["", "1 +", "(1", "1)", "1/0", "1.5", "a", "1 2", "9" * 5000, "(" * 5000])
def test_what_is_no_integer_has_no_value(text):
    assert Symbols().evaluate(text) is None


def test_a_symbol_may_use_a_later_one_and_may_be_retired():
    lines = [".set a, b+1", ".set c, c", "s_nop 0", ".set b, 2", "s_nop 0", ".set a, UNDEF", "s_nop 0"]
    assert [each.symbols.evaluate("a") for each in code_of(parse(lines))] == [None, 3, None]
    assert code_of(parse(lines))[0].symbols.evaluate("c") is None


def test_a_line_is_where_its_code_starts():
    assert [each.line for each in code_of(parse("/* a", "b */ s_nop 0 /* c", "*/", "s_nop 1"))] == [2, 4]


EITHER_WAY = [
    ["s_getpc_b64 s[4:5]", "s_add_i32 s6, far, 4", "s_cmp_ge_i32 s6, 0", "s_cbranch_scc1 forward", "s_abs_i32 s6, s6"],
    ["s_sub_u32 s4, s4, s6", "s_subb_u32 s5, s5, 0", "s_setpc_b64 s[4:5]", "forward:"],
    ["s_add_u32 s4, s4, s6", "s_addc_u32 s5, s5, 0", "s_setpc_b64 s[4:5]"],
]
LLVM_PAIR = [
    ["s_getpc_b64 s[4:5]", ".Lpost_getpc0:", "s_add_u32 s4, s4, (far-.Lpost_getpc0)&4294967295"],
    ["s_addc_u32 s5, s5, (far-.Lpost_getpc0)>>32", "s_setpc_b64 s[4:5]"],
]


@pytest.mark.parametrize(
    "jump", [long_branch("far"), EITHER_WAY, LLVM_PAIR, ["s_add_pc_i64 far-.Lpost_addpc0", ".Lpost_addpc0:"]]
)
def test_a_long_branch_is_a_jump_that_cannot_be_split(jump):
    code = code_of(parse(jump, "s_nop 0", "far:", "s_endpgm"))[:-2]
    assert {each.target for each in code if each.flow is Flow.JUMP} == {"far"}
    assert [each.is_pinned for each in code] == [False] + [True] * (len(code) - 1)


def test_a_jump_through_an_overwritten_address_has_no_target():
    *sums, jump = long_branch("far")
    assert code_of(parse(sums, "s_mov_b32 s24, 0", jump, "far:", "s_endpgm"))[-2].target is None


def test_numbered_labels_are_the_nearest():
    edges = edges_of(parse("1:", "s_cbranch_scc0 1f", "1:", "s_cbranch_scc0 1b", "s_endpgm"))
    first, second, last = edges
    assert edges == {first: [second, second], second: [last, second], last: []}


def test_debug_labels_do_not_end_a_block_and_padding_is_not_code():
    module = parse("s_nop 0", ".Ltmp0:", "s_nop 1", "s_endpgm", ".Ltmp1:", ".Lfunc_end0:", ".fill 96, 4, 0")
    assert len(edges_of(module)) == 1
    assert [each.is_opaque for each in code_of(parse("s_nop 0", ".long 0xbf800000", "s_unheard_of"))] == [0, 1, 1]


@pytest.mark.parametrize("strips_labels", [False, True])
def test_disassembly_has_the_control_flow_of_its_source(strips_labels, tmp_path):
    def jumps(module):
        (function,) = module.functions
        code, starts, count = code_of(module), {}, 0
        for block in function.blocks:
            starts[block.name], count = count, count + len(block.instructions)
        return [
            (index, starts[each.target]) for index, each in enumerate(code) if each.flow in (Flow.JUMP, Flow.BRANCH)
        ]

    source = str(Gemm(has_long_branches=True, is_persistent=True))
    module = parse(disassemble(source, tmp_path, strips_labels=strips_labels))
    assert jumps(module) == jumps(parse(source))
    (function,) = module.functions
    assert function.has_fixed_offsets
    assert len(Loops(ControlFlow.of(function))) == 2


def test_several_kernels_each_have_their_own_facts(tmp_path):
    first = kernel("s_endpgm", name="a_CD2_4_x", waves=2)
    second = kernel("s_nop 0", "s_endpgm", name="b", metadata=".cluster_dims:\n      - 1\n      - 1\n      - 1")
    facts = [(f.name, f.kernel.workgroup_size, f.kernel.cluster_dims) for f in parse(first, second).functions]
    assert facts == [("a_CD2_4_x", 64, (2, 4, 1)), ("b", 128, (1, 1, 1))]
    listing = disassemble("a:\ns_endpgm\n.p2align 6\nb:\ns_endpgm\n", tmp_path)
    assert [function.name for function in parse(listing).functions] == ["a", "b"]


def test_a_bare_section_is_a_function_that_may_name_what_is_elsewhere():
    module = parse("s_cmp_eq_u32 s[sgprLoopCounterL], 0", "s_cbranch_scc1 label_Elsewhere")
    assert [function.is_section for function in module.functions] == [True]
    assert wavepass.check(module, registry=REGISTRY) == []


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("s_nop 0\nhello world", 2, "expected an instruction"),
        ("s_nop 0\n= 3", 2, "expected an instruction"),
        ("s_nop 0\n/* open\ns_nop 0", 2, "never closed"),
        ("s_nop 0\n.macro A\ns_nop 0", 2, "no '.endm'"),
        (".if 1\ns_nop 0", 1, "no '.endif'"),
        ("s_nop 0\n.endif", 2, "no '.if'"),
        (".if unknown\n.endif", 1, "cannot evaluate"),
        (".amdgpu_metadata\n---", 1, "no '.end_amdgpu_metadata'"),
        (".macro A\nA\n.endm\nA", 4, "nested more than 20"),
        (".macro A x\nA \\x\\x\\x\\x\n.endm\nA 1", 4, "arguments are over"),
        (".macro A\n.endm\nA 1", 3, "too many arguments"),
        (".rept 1 << 40\ns_nop 0\n.endr", 1, "more code than"),
    ],
)
def test_bad_input_names_its_line_and_cause(text, line, cause):
    with pytest.raises(wavepass.InputError, match=cause) as error:
        parse(text)
    assert error.value.line == line


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (["s_branch nowhere"], "undefined-label"),
        (["a:", "s_nop 0", "a:"], "duplicate-label"),
        (["s_mov_b32 s[never], 0"], "undefined-symbol"),
        ([".set x, 1", ".set x, UNDEF", "s_mov_b32 s[x], 0"], "retired-symbol"),
        (["s_mov_b64 s[5:4], 0"], "bad-register"),
        (["s_mov_b32 s200, 0"], "bad-register"),
    ],
)
def test_the_verifier_refuses_what_the_assembler_would(body, code):
    assert [fault.code for fault in wavepass.check(parse(kernel(body, "s_endpgm")), registry=REGISTRY)] == [code]
