"""Vector instructions that LLVM prints as `.long` and nonsense."""

import pytest
from assembler import assemble, disassemble
from barrier_checks import REGISTRY, findings
from barrier_kernels import LOAD, SIGNAL, SYNC, WAIT, WMMA, gate, kernel
from barrier_waves import WaveGemm
from judges import succeed

import wavepass
from wavepass.testing import require_tool, run_pass

START = ["s_load_b64 s[6:7], s[0:1], 0", "s_wait_kmcnt 0", "s_bfe_u32 s4, ttmp8, 0x50019"]
NO_SUCH_PRODUCT = 0xCCF00008
VECTOR = {
    "a scaled WMMA": [0xCC350000, 0x00020501, 0xCC330000, 0x04A23108],
    "with a barrier inside": [NO_SUCH_PRODUCT, 0x000004FF, 0xBF94FFFD],
    "with a branch inside": [NO_SUCH_PRODUCT, 0xBFA00001],
    "with an end inside": [NO_SUCH_PRODUCT, 0x000004FF, 0xBFB00000],
    "with a scalar write inside": [NO_SUCH_PRODUCT, 0xBE840080],
    "a memory access": [0xEE3FC07C, 0x00000001, 0x00000002],
}
OTHER = {
    "a scalar class": [0xBFFF0000],
    "a VOP3 that may write an SGPR": [0xD7FF0004, 0x00020501],
    "half an instruction": [NO_SUCH_PRODUCT],
}


def data(words):
    return [f".long {word:#x}" for word in words]


def codes(text):
    return [each.code for each in findings(text)]


def loop(*body):
    return kernel(START, "head:", body, "s_sub_u32 s6, s6, 1", "s_cbranch_scc0 head", "s_endpgm")


@pytest.mark.parametrize("name", VECTOR)
def test_the_checker_crosses_a_vector_class(name, tmp_path):
    for waits, expected in ((WAIT, []), ([], ["signal-twice"])):
        source = kernel(START, gate(), data(VECTOR[name]), waits, SYNC, gate("again"), WAIT, "s_endpgm")
        listing = disassemble(source, tmp_path)
        assert ".long" in listing
        assert codes(source) == codes(listing) == expected


@pytest.mark.parametrize("name", VECTOR)
def test_the_pass_crosses_it_and_keeps_it_whole(name, tmp_path):
    words = data(VECTOR[name])
    source = loop([words, WMMA] * 4, SYNC[0], words, SYNC[1], LOAD)
    for text in (source, disassemble(source, tmp_path)):
        outcome = run_pass(text, "cluster-barrier<lead-cycles=20>", "asm", registry=REGISTRY)
        (event,) = outcome.steps("handshake")
        assert event["wait_cycle"] - event["signal_cycle"] >= 20
        assert codes(outcome.text) == []
    inserted = run_pass(source, "cluster-barrier<lead-cycles=20>", "asm", registry=REGISTRY).text
    code = b"".join(word.to_bytes(4, "little") for word in VECTOR[name])
    assert assemble(inserted, tmp_path / "k.o").read_bytes().count(code) == 5


@pytest.mark.parametrize("name", OTHER)
def test_any_other_word_is_not_crossed(name):
    text = loop(data(OTHER[name]), SYNC, LOAD)
    assert codes(text) == ["opaque-instruction"]
    assert not run_pass(text, "cluster-barrier", "asm", registry=REGISTRY).changed


def test_a_barrier_that_the_nonsense_swallows_is_not_lost(tmp_path):
    takes_a_literal = 0x020000FF
    listing = disassemble(kernel(data([NO_SUCH_PRODUCT, 0x000004FF, takes_a_literal]), WAIT, "s_endpgm"), tmp_path)
    assert "s_barrier_wait" not in listing
    assert codes(listing) in (["opaque-instruction"], ["wait-without-signal"])


def test_it_may_change_any_vgpr():
    elect = ["v_readfirstlane_b32 s4, v0", "s_cmp_eq_u32 s4, 0", "s_cbranch_scc0 sent", SIGNAL, "sent:", WAIT]
    assert codes(kernel(data(VECTOR["a scaled WMMA"]), elect, "s_endpgm")) == ["divergent-branch"]


def test_a_persistent_kernel_full_of_them_is_proven_as_text_and_as_a_code_object(tmp_path):
    source = str(WaveGemm(work=3, wait_part=2)).replace(WMMA, "\n".join(data(VECTOR["a scaled WMMA"])))
    source = source.replace("\nk:", "\n.globl k\n.type k,@function\n.p2align 8\nk:")
    assert codes(disassemble(source, tmp_path, strips_labels=True)) == []
    succeed(require_tool("ld.lld-22", "ld.lld"), "-shared", assemble(source, tmp_path / "k.o"), "-o", tmp_path / "k.co")
    module = wavepass.load(tmp_path / "k.co")
    assert codes(str(module)) == []
