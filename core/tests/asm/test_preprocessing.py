"""Includes, predefined symbols and macros, with llvm-mc as the judge."""

import random

import pytest
from judges import llvm, reference
from judges import wavepass as command

import wavepass
from wavepass import ReadOptions
from wavepass.asm import Point

REGISTRY = wavepass.Registry()


def parse(text, **options):
    module = wavepass.parse(text, "asm", registry=REGISTRY, options=ReadOptions(**options))
    assert str(module) == text
    return module


def code_of(module):
    return [each for function in module.functions for block in function.blocks for each in block.instructions]


def meaning(module):
    return [(each.opcode, [(o.registers, o.value) for o in each.operands]) for each in code_of(module)]


def assembled(text, *flags, cpu="gfx942", triple="amdgcn-amd-amdhsa"):
    expected = meaning(parse(llvm("llvm-mc", f"-triple={triple}", f"-mcpu={cpu}", *flags, stdin=text)))
    assert expected
    return expected


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())

    return write


SOURCES = {
    "conditions without a space": """
        .if(0)
          .if(1)
          .endif
        .elseif(2 > 1)
          .rept(2)
            .rept(2)
              s_nop 1
            .endr
          .endr
        .endif""",
    "what is defined": r"""
        .macro SHOW name
          .ifdef \name
            s_nop 1
          .else
            s_nop 0
          .endif
        .endm
        above:
        .set alias, above
        .set half, 0.5
        .set dangling, nowhere
        .irp name, above, below, alias, half, dangling, .amdgcn.next_free_sgpr, .option.machine_version_major
          SHOW \name
        .endr
        below:""",
    "macros named like directives": r"""
        .macro .TAKE name, count = 1
          \name = .next
          .next = .next + \count
        .endm
        .macro .if_big, n:req
          .if !\n
            .error "\n is false"
          .endif
          s_nop \n
        .endm
        .next = 4
        .TAKE pair 2
        .TAKE one
        .if_big(one % 4 + (pair && 1))
        s_mov_b64 s[pair:pair+1], 0""",
    "counters": r"""
        .macro COUNT
          s_nop \@
          s_sleep \+
        .endm
        .macro OTHER
        .endm
        COUNT
        OTHER
        COUNT
        .rept 2
          s_nop \+
        .endr
        .irp x, 1, 2
          s_nop \@+\+*\x
        .endr""",
    "varargs and strings": r"""
        .macro EACH op, first, rest:vararg
          \op \first
          .ifnb \rest
            EACH "\op", \rest
          .endif
        .endm
        EACH "s_mov_b32 s1,", 1, (2 + (3 * 4)), 5 - 1
        .ifeqs "a,b", "a,b"
          s_nop 1
        .endif""",
    "altmacro": r"""
        .altmacro
        .macro MOVE number, op
          op s\number, number&0
        .endm
        .macro TWICE n
          MOVE %n * 2 % 7, <s_mov_b32>
        .endm
        size = 3
        TWICE size
        .noaltmacro
        .macro PLAIN size
          s_nop size
        .endm
        PLAIN 9""",
    "macros that define macros": r"""
        .macro WRAP name, op
          .macro \name args:vararg
            .rept 3
              \op \args
              .exitm
            .endr
          .endm
        .endm
        WRAP add, s_add_u32
        add s0, s1, 2""",
    "expressions": """
        s_mov_b32 s0, max(1, 2 || 0, 5) + or(1, 2 + 4)
        a?b = (12 ! ~1) + 'a' + 10UL
        s_mov_b32 s0, a?b
        s_mov_b32 s1, UC_VERSION_GFX11 | UC_VERSION_W32_BIT""",
    "register counts": """
        v_mov_b32 v7, s9
        s_mov_b32 s[.amdgcn.next_free_sgpr], .amdgcn.next_free_vgpr
        .amdgcn.next_free_vgpr = 0
        v_mov_b32 v2, 0
        .rept .amdgcn.next_free_vgpr
          s_nop .amdgcn.next_free_sgpr
        .endr""",
    "end": """
        s_nop 1
        .end
        what follows is not read
        .endif""",
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_instructions_are_those_that_the_assembler_sees(name):
    assert meaning(parse(SOURCES[name])) == assembled(SOURCES[name] + "\n")


def test_arguments_are_cut_where_the_assembler_cuts_them():
    chance = random.Random(1)
    words = ["a", "1", "v[1:2]", "(b, (c) d)", "x.y", ".z", "-", "+", "<<", "%", "!", ",", ":", " == "]
    calls = ["a " + "".join(chance.choice(words) + chance.choice(["", " "]) for _ in range(5)) for _ in range(200)]
    names = "pqrstuvw"
    shown = "#".join(f"\\{name}" for name in names)
    text = f'.macro M {" ".join(names)}\n.print "{shown}"\n.endm\n' + "".join(f"M {call}\n" for call in calls)
    printed = [line for line in llvm("llvm-mc", "-triple=amdgcn", stdin=text).splitlines() if "#" in line]
    assert [each.arguments for each in code_of(parse(text.replace(".print", "s_show")))] == [f'"{p}"' for p in printed]


@pytest.mark.parametrize("cpu", ["gfx803", "gfx90a", "gfx1201", "gfx9-4-generic", "gfx11-generic"])
@pytest.mark.parametrize(
    ("triple", "names"),
    [
        ("amdgcn-amd-amdhsa", [f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping")]),
        ("amdgcn-amd-amdpal", [f".option.machine_version_{part}" for part in ("major", "minor", "stepping")]),
    ],
)
def test_the_version_comes_from_the_target_wherever_it_is_named(cpu, triple, names):
    text = "".join(f".ifdef {name}\n.rept {name}\ns_nop 0\n.endr\n.endif\ns_sleep {name}\n" for name in names)
    expected = assembled(text, cpu=cpu, triple=triple)
    assert meaning(parse(f'{text}.amdgcn_target "{triple}--{cpu}"\n')) == expected
    assert meaning(parse(f'{text}.amdgcn_target "{triple}--gfx600"\n', cpu=cpu)) == expected


def test_includes_are_found_where_the_assembler_finds_them(files):
    guarded = '.ifndef SEEN\nSEEN = 1\n.include "outer.inc"\ns_nop SIZE\n.endif'
    files({"a/outer.inc": '.include "inner.inc"\r\ns_nop 1\r\n', "b/outer.inc": "s_nop 2\n", "b/inner.inc": guarded})
    files({"here.inc": ".macro LATE\ns_sleep 3\n.endm\n", "a/here.inc": "s_nop 4\n"})
    text = (
        '.macro USE name\n.include "\\name\\().inc"\n.endm\nUSE outer\nUSE here\nLATE\n.if 0\n.include "no"\n.endif\n'
    )
    module = parse(text, symbols={"SIZE": 7}, include_dirs=("a", "b"))
    assert meaning(module) == assembled(text, "-Ia", "-Ib", "--defsym=SIZE=7")
    assert [f"{path.parent.name}/{path.name}" for path in module.included[:2]] == ["a/outer.inc", "b/inner.inc"]


def test_a_kernel_may_be_declared_by_included_macros(files):
    macros = r"""
        .amdgcn_target "amdgcn-amd-amdhsa--gfx90a"
        .altmacro
        .macro DECLARE title, threads
        .type title\()_\threads,@function
        title\()_\threads:
        .amdgpu_metadata
        amdhsa.kernels:
          - .name: title\()_\threads
            .max_flat_workgroup_size: \threads
        .end_amdgpu_metadata
        .endm"""
    files({"sub/k.s": '.include "m.inc"\nDECLARE k, %.amdgcn.gfx_generation_number*64\ns_endpgm\n'})
    files({"sub/m.inc": "\ufeff" + macros})
    (function,) = wavepass.load("sub/k.s", registry=REGISTRY).functions
    assert (function.name, function.kernel.workgroup_size) == ("k_576", 576)


def test_nothing_may_be_inserted_into_included_code(files):
    files({"body.inc": "s_nop 1\ns_nop 2\ninner:\ns_nop 3\n"})
    (function,) = parse('s_nop 0\n.include "body.inc"\ns_nop 4\n').functions
    points = [Point(block, index) for block in function.blocks for index in range(len(block.instructions) + 1)]
    assert [point.is_open for point in points] == [True, False, False, False, False, True, True]


def test_a_macro_from_an_included_file_is_expanded():
    code = code_of(wavepass.load(reference("faults/passes/include_missed_hang.s"), registry=REGISTRY))
    assert [each.opcode for each in code].count("s_barrier_wait") == 2


def test_an_unknown_directive_among_code_may_do_anything():
    assert [each.is_opaque for each in code_of(parse("s_nop 0\n.p2align 4\n.WAIT_ALL 1\n"))] == [False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('.include "gone.inc"', "cannot find the included file 'gone.inc'.*-I"),
        ('.include "."', "cannot find"),
        (".include a.inc", "in quotes"),
        (
            '.include "a.inc"',
            r"circular include: (a.inc includes b.inc includes a.inc|b.inc includes a.inc includes b)",
        ),
        ('.include "bad.inc"', r"expected an instruction.*\(in bad.inc:2\)"),
        ('.include "open.inc"', r"never closed \(in open.inc:2\)"),
        ('.include "binary.inc"', "NUL byte"),
        (".if FAST\n.endif", "--defsym FAST"),
        (".if .amdgcn.gfx_generation_number\n.endif", "--mcpu"),
        ("M", "needs a value for 'x'"),
        ("M y=1", "no parameter 'y'"),
        ("M 1", r'stop here: .error "1 is too big" \(in the macro \'M\'\)'),
    ],
)
def test_bad_input_names_its_line_and_cause(text, cause, files):
    files({"a.inc": '.include "b.inc"', "b.inc": '.include "a.inc"', "bad.inc": "\nhello\n", "open.inc": "\n/*\n"})
    files({"binary.inc": "\0"})
    with pytest.raises(wavepass.InputError, match=cause) as error:
        parse(f'.macro M x:req\n.error "\\x is too big"\n.endm\n{text}\n')
    assert error.value.line == 4


@pytest.mark.parametrize("name", ["builtin_symbol", "defsym", "included_symbol"])
def test_opt_gives_the_file_back(name):
    path = reference(f"faults/readers/read_{name}.s")
    done = command("opt", path, *(["--defsym", "FAST=1"] if name == "defsym" else []))
    assert (done.returncode, done.stdout) == (0, path.read_text())


def test_opt_refuses_a_branch_to_an_undefined_label(files):
    files({"empty.inc": "", "k.s": '.include "empty.inc"\n.type k,@function\nk:\ns_branch nowhere\n'})
    done = command("opt", "k.s")
    assert (done.returncode, done.stdout) == (1, "")
    assert "k.s:4: error: the label 'nowhere' is not defined" in done.stderr


def test_a_branch_may_name_its_label_through_a_symbol():
    module = parse(".type k,@function\nk:\ns_branch out\n.Lend:\ns_endpgm\n.set out, .Lend\n")
    assert (code_of(module)[0].target, module.unresolved()) == (".Lend", [])
