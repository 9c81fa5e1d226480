"""Encoding classes, against LLVM's disassembler on real code and on random words."""

import random
import re
import struct

import pytest
from judges import execute, llvm

import wavepass
from wavepass.asm import effects_of, encoding_of, is_vector
from wavepass.targets import TARGETS, Flow
from wavepass.testing import require_tool

REGISTRY = wavepass.Registry()
SCALED_WMMA = [0xCC350000, 0x00020501, 0xCC330000, 0x04A23108]
"""LLVM 22 does not decode it, because an operand that is not used is 0."""


def target(cpu):
    return next(each for each in TARGETS if each.name == cpu)


def disassemble(text, cpu, folder):
    llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-filetype=obj", "-o", folder / "k.o", stdin=text)
    return llvm("llvm-objdump", "-d", folder / "k.o")


def instructions(text):
    module = wavepass.parse(text, "asm", registry=REGISTRY)
    assert str(module) == text
    return [each for function in module.functions for block in function.blocks for each in block.instructions]


def data(words):
    return "".join(f".long {word:#x}\n" for word in words)


def random_words(chance, cpu):
    """Operand fields are often 0 or stand for more words, as few random ones would."""
    fields = [chance.choice([0, 0, 0, 4, 233, 249, 250, 254, 255, 0x100 + chance.randrange(64)]) for _ in range(4)]
    if cpu.startswith("gfx9"):  # LLVM crashes on a literal that would be a third word
        fields[1:] = [field * (field != 255) for field in fields[1:]]
    start, free_bits = chance.choice([(0, 16), (0x7C00, 10), (0xC000, 14), (0xCC00, 7), (0xD000, 11), (0xD380, 7)])
    top = start | chance.getrandbits(free_bits)
    low = chance.choice([fields[0], chance.getrandbits(16), chance.getrandbits(7) << 9 | fields[0]])
    return [top << 16 | low, fields[1] | fields[2] << 9 | fields[3] << 18, 0, 0]


@pytest.mark.parametrize("cpu", ["gfx950", "gfx1200", "gfx1250"])
def test_lengths_and_scalar_writes_agree_with_llvm(cpu, tmp_path):
    chance = random.Random(0)
    listing = disassemble("k:\n" + "".join(data(random_words(chance, cpu)) for _ in range(3000)), cpu, tmp_path)
    # Assembling it again drops what is invalid, and clears the fields that are not used.
    decoded = "\n".join(dict.fromkeys(re.findall(r"(?m)^\t([a-z].*?) *//", listing)))
    valid = execute(require_tool("llvm-mc-22"), "-triple=amdgcn", f"-mcpu={cpu}", "-show-encoding", stdin=decoded)
    assert valid.returncode in (0, 1), valid.stderr[-2000:]
    classes = set()
    for line, text, encoded in re.findall(r"((.*); encoding: \[(.*)\])", valid.stdout):
        words = [word for (word,) in struct.iter_unpack("<I", bytes(int(each, 16) for each in encoded.split(",")))]
        if (encoding := encoding_of(words, target(cpu))) is None:
            continue
        classes.add(encoding.name)
        assert encoding.length == len(words), line
        if encoding.scalar_writes is not None:
            (instruction,) = instructions(text)
            assert instruction.flow is Flow.NEXT
            assert not instruction.opcode.startswith("s_")
            assert {name for name in instruction.writes if not is_vector(name)} <= set(encoding.scalar_writes), line
    assert classes >= {"VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "DS", "SOP2", "SOPK", "SMEM"}


@pytest.mark.parametrize(
    "code",
    [
        "v_wmma_scale16_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[40:47], v[2:3], v[4:5]",
        "tensor_load_to_lds s[8:11], s[16:23]",
        "global_load_b32 v1, v0, s[0:1]",
        "v_dual_add_nc_u32 v131, s5, v1 :: v_dual_add_nc_u32 v216, s5, v130",
        "v_dual_mov_b32 v1, v2 :: v_dual_fmaak_f32 v4, v3, v5, 0x1234",
        "v_fmamk_f64 v[2:3], v[4:5], 0x123456789, v[6:7]",
        "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1",
    ],
)
def test_forms_that_random_words_seldom_have(code, tmp_path):
    words = re.search(r"// \w+: (.*)", disassemble(code, "gfx1250", tmp_path))[1].split()
    assert encoding_of([int(word, 16) for word in words], target("gfx1250")).length == len(words)


def test_an_undecoded_instruction_is_read_as_one_with_the_nonsense_inside_it(tmp_path):
    source = f"k:\ns_wait_dscnt 0\n{data(SCALED_WMMA)}s_endpgm\n"
    listing = disassemble(source, "gfx1250", tmp_path)
    assert ".long 0xcc350000" in listing
    assert "v_wmma" in listing
    for text in (source, listing, listing.replace("\n", "\r\n")):
        _, undecoded, _ = instructions(text)
        assert [(each.name, each.length) for each in undecoded.encodings] == [("VOP3P", 4)]
        assert undecoded.is_opaque
        assert "scc" not in effects_of(undecoded).reads


@pytest.mark.parametrize("rest", ["s_endpgm", f"inside:\n{data(SCALED_WMMA[1:])}", ".long elsewhere"])
def test_words_that_are_not_a_whole_instruction_have_no_class(rest):
    assert instructions(f"s_wait_dscnt 0\n{data(SCALED_WMMA[:1])}{rest}\n")[1].encodings == ()


def test_nothing_is_known_of_an_older_processor():
    assert encoding_of([0xBF810000], target("gfx900")) is None
