import pytest
from judges import llvm
from mir_loops import module

import wavepass

AWKWARD = """\
  bb.0 (align 16):
    successors: %bb.1(0x40000000), %bb.2(0x40000000); %bb.1(50.00%), %bb.2(50.00%)
    liveins: $vgpr0, $sgpr0

    ; naïve comment, = with %bb.9 and S_ENDPGM in it
    %lane:vgpr_32 = COPY $vgpr0
    undef %1.sub1:vreg_64_align2 = nuw nsw V_ADD_U32_e32 1, %lane, implicit $exec ; trailing, %7
    DBG_VALUE %lane, $noreg
    INLINEASM &"; a, b :: %bb.7 {", 1 /* sideeffect attdialect */
    BUNDLE implicit-def $vgpr1, implicit $vgpr0, implicit $exec {
      $vgpr1 = V_MOV_B32_e32 $vgpr0, implicit $exec
      $vgpr1 = V_ADD_U32_e32 1, internal $vgpr1, implicit $exec
    }
    %2:vgpr_32, dead %3:sreg_32 = V_ADD_CO_U32_e64 %1.sub1, 1, 0, implicit $exec
    DS_WRITE_B32_gfx9 %2, killed %lane, 0, 0, implicit $exec :: (store (s32), addrspace 3)
    S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc
    S_CBRANCH_SCC1 %bb.2, implicit $scc

  bb.1:
    S_NOP 0

  bb.2:
    S_ENDPGM 0
"""
TEXT = module({"first": AWKWARD, "second": "  bb.0:\n    S_ENDPGM 0\n"})


def read(text=TEXT):
    return wavepass.parse(text, "mir")


def test_the_fixture_is_mir_that_llvm_reads():
    assert "second" in llvm("llc", "-x=mir", "-run-pass=none", "-o", "-", stdin=TEXT)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        TEXT.rstrip(),
        TEXT.removesuffix("...\n"),
        TEXT.replace("    ", "\t"),
    ],
)
def test_every_way_of_saving_reads_alike_and_prints_back(saved):
    parsed = read(saved)
    assert str(parsed) == saved
    first, second = parsed.functions
    assert (first.name, second.name, first.cpu) == ("first", "second", "gfx1250")
    assert [len(block.instructions) for block in first.blocks] == [9, 1, 1]
    assert wavepass.check(parsed) == []


def test_edges_come_from_the_list_or_from_branches_and_falling_through():
    edges = next(read().functions).edges()
    assert {block.name: [to.name for to in targets] for block, targets in edges.items()} == {
        "bb.0": ["bb.1", "bb.2"],
        "bb.1": ["bb.2"],
        "bb.2": [],
    }


def test_operands_ignore_comments_and_strings():
    _, add, debug, asm, bundle, two_results, store, *_ = next(read().functions).blocks[0].instructions
    assert [(each.register, each.subregister, each.is_def) for each in add.operands] == [
        ("%1", "sub1", True),
        ("", "", False),
        ("%lane", "", False),
        ("$exec", "", False),
    ]
    assert debug.is_debug
    assert (len(asm.operands), asm.targets, asm.is_bundle) == (2, [], False)
    assert bundle.is_bundle
    assert [each.register for each in two_results.operands if each.is_def] == ["%2", "%3"]
    assert store.memory == "(store (s32), addrspace 3)"


def test_edits_change_only_what_they_name():
    _, add, _, _, _, _, store, *_ = next(read().functions).blocks[0].instructions
    assert add.renamed({"%1": "%10", "%7": "%8"}).text == add.text.replace("%1.", "%10.")
    assert add.with_undef("%1", False).text == add.text.replace("undef ", "")
    assert add.with_undef("%1", False).with_undef("%1", True).text == add.text
    assert store.without_kills().text == store.text.replace("killed ", "")


@pytest.mark.parametrize("table", ["", "registers: []\n", "registers:\n  - { id: 2, class: vgpr_32 }\n"])
def test_declared_hints_reach_llvm(table):
    parsed = read(TEXT.replace("body:", table + "body:", 1))
    next(parsed.functions).declare({"%1": "vreg_64_align2", "%2": "vgpr_32"}, {"%2": "$vgpr9"})
    assert "preferred-register: '$vgpr9'" in llvm("llc", "-x=mir", "-run-pass=none", "-o", "-", stdin=str(parsed))


@pytest.mark.parametrize(
    ("text", "cause", "marker"),
    [
        (TEXT.replace("SCC1 %bb.2", "SCC1 %bb.5"), "branch to %bb.5", "%bb.5"),
        (TEXT.replace("  bb.1:", "  bb.2: ; again"), "defined twice", "  bb.2:\n"),
        (TEXT.replace("S_NOP 0", "what is this"), "expected an instruction", "what is"),
        (TEXT + "---\n========== SCHEDULING DAG ==========\n", "Triton's dump", "====="),
        (TEXT.replace("    }\n", ""), "no closing", "BUNDLE"),
        (TEXT.replace("    S_NOP 0", "S_NOP 0"), "indent it", "S_NOP"),
    ],
)
def test_bad_input_names_its_line(text, cause, marker):
    with pytest.raises(wavepass.InputError, match=cause) as raised:
        read(text)
    assert raised.value.line == text.count("\n", 0, text.index(marker)) + 1


def test_no_truncation_of_what_llc_printed_goes_unnoticed():
    text = llvm("llc", "-x=mir", "-run-pass=none", "-o", "-", stdin=module({"only": AWKWARD}))
    in_ir = range(text.index("ModuleID =") + 10, text.index("...\n"))
    in_function = range(text.index("exposesReturnsTwice:") + 20, text.rindex("S_ENDPGM 0") + 10)
    for length in [*in_ir, *in_function][::7]:
        with pytest.raises(wavepass.InputError):
            read(text[:length])


@pytest.mark.parametrize("marker", ["%lane, 0,", "(store (s32), addr", "    S_ENDPGM", "S_NOP 0\n", "  $vgpr1 = V_ADD"])
def test_a_file_written_by_hand_and_cut_so_that_llvm_refuses_it_is_refused(marker):
    with pytest.raises(wavepass.InputError):
        read(TEXT[: TEXT.index(marker) + len(marker)])
