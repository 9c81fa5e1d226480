"""What differs on gfx90a and on RDNA, in both wave sizes."""

import emulator_c
import judges
import ml_dtypes
import numpy as np
import pytest
from emulator_asm import run, text_of

import wavepass
from wavepass.targets import TARGETS
from wavepass_emulator import ExecutionError, launch

LANE = np.arange(64)
DATA = 100 + LANE


def resource(word3, records=64, stride=0):
    return f"s_or_b32 s5, s5, {stride << 16}; s_mov_b32 s6, {records}; s_mov_b32 s7, {word3}"


def buffer_load(word3, flags="offen", **fields):
    address = "v0" if flags == "idxen" else "v1"
    load = f"buffer_load_b32 v2, {address}, s[4:7], 0 {flags}; s_waitcnt vmcnt(0)"
    return f"{resource(word3, **fields)}; {load}; s_and_b32 s5, s5, 0xffff; STORE v2"


@pytest.mark.parametrize(
    ("chip", "code", "expected"),
    [
        ("gfx1100w64", "v_permlane64_b32 v2, v0; STORE v2", LANE ^ 32),
        ("gfx1100", "v_mov_b32 v2, 7; v_permlane64_b32 v2, v0; STORE v2", 7),
        ("gfx1100w64", "ds_bpermute_b32 v2, v1, v0 offset:4; s_waitcnt 0; STORE v2", LANE & 32 | (LANE + 1) % 32),
        ("gfx1201w64", "ds_bpermute_b32 v2, v1, v0 offset:4; s_wait_dscnt 0; STORE v2", (LANE + 1) % 64),
        (
            "gfx1100w64",
            "s_mov_b64 vcc, 5; v_cmpx_gt_u32 40, v0; v_mov_b32 v2, vcc_lo; STORE v2",
            [5] * 40 + [*DATA[40:]],
        ),
        ("gfx1201w64", "s_and_saveexec_b32 s8, 0; STORE v0", np.where(LANE < 32, DATA, LANE)),
        ("gfx1100", "v_mov_b32 v2, 9; global_load_d16_hi_b16 v2, v1, s[4:5]; s_waitcnt 0; STORE v2", DATA << 16 | 9),
        ("gfx90a", "v_mov_b32 v2, 9; global_load_short_d16_hi v2, v1, s[4:5]; s_waitcnt 0; STORE v2", DATA << 16),
        ("gfx1100", "v_mov_b32 v2, 0x3c003c00; v_pk_fmac_f16 v2, 1.0, v2; STORE v2", 0x40004000),
        ("gfx1100", buffer_load(0x31004000), DATA * (LANE < 16)),
        ("gfx1100", buffer_load(0x21004000, records=1), DATA),
        ("gfx1100", buffer_load(0x21004000, records=0), 0),
        ("gfx1100", buffer_load(0x11004000, "idxen", records=9, stride=4), DATA * (LANE < 9)),
        ("gfx1100", buffer_load(0x01004000, stride=12), DATA * (LANE < 3)),
        # CDNA's usual last word leaves every access out of range.
        ("gfx1100", buffer_load(0x00020000), 0),
        ("gfx90a", "v_mov_b32 v2, 0x3f800800; v_mad_f32 v2, v2, v2, -1.0; STORE v2", np.float32(2**-11).view("u4")),
        ("gfx90a", "v_mov_b32 v2, 1; v_mov_b32 v3, 0x3c00; v_dot2_f32_f16 v2, v2, v3, 0; STORE v2", 0),
        ("gfx942", "v_mov_b32 v2, 1; v_mov_b32 v3, 0x3c00; v_dot2_f32_f16 v2, v2, v3, 0; STORE v2", 0x33800000),
        ("gfx90a", "global_atomic_add_f32 v1, v0, s[4:5]", 0),
        ("gfx942", "global_atomic_add_f32 v1, v0, s[4:5]", DATA + LANE),
    ],
)
def test_results(chip, code, expected):
    np.testing.assert_array_equal(run(code, chip), expected)


LOAD = "global_load_b32 v2, v1, s[4:5]"


@pytest.mark.parametrize(
    ("chip", "code", "message"),
    [
        ("gfx1030", "", "gfx1030 is not emulated; the emulator runs gfx90a, gfx942"),
        ("gfx1170", "", "gfx1170 is not emulated"),
        ("gfx1250w64", "", "a wave size that gfx1250 lacks"),
        ("gfx1100w64", "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v1", "needs a wave of 32 lanes"),
        ("gfx1100", f"{LOAD}; s_waitcnt_vscnt null, 0; STORE v2", "before a wait"),
        ("gfx1100", f"{LOAD}; STORE v0; s_waitcnt vmcnt(1); STORE v2", "before a wait"),
        ("gfx1100", f"{LOAD}; buffer_gl0_inv; s_waitcnt vmcnt(1); STORE v2", "before a wait"),
        ("gfx1100", "v_dot2_f16_f16 v2, 1.0, v0, v0", "which halves an inline float fills"),
        ("gfx1100", "s_waitcnt_vmcnt s4, 0", "a count in a register"),
        ("gfx1201", "s_waitcnt 0", "a wait for each counter"),
        ("gfx1201", "v_mov_b32 v2, ttmp6; STORE v2", "poison"),
        ("gfx1201", "v_mov_b32 v2, s2; STORE v2", "poison"),
        ("gfx1100", "v_mov_b32 v2, ttmp9; STORE v2", "poison"),
        ("gfx1100", "s_getreg_b32 s8, hwreg(20)", "hardware register is not emulated"),
        ("gfx1100", buffer_load(0x30000000), "invalid format"),
        ("gfx1100", buffer_load(0x31004000, "idxen", stride=4), "raw buffer with an index"),
        ("gfx1100", buffer_load(0x31004000, stride=1 << 14), "swizzling"),
        ("gfx1100", "v_wmma_i32_16x16x16_iu4 v[8:15], v[0:1], v[0:1], 0", "every 16 lanes must hold the same A"),
        ("gfx1100", "v_wmma_f32_16x16x16_fp8_fp8 v[8:15], v[0:1], v[0:1], 0", "unknown instruction on gfx1100"),
        ("gfx1201", "v_wmma_f32_16x16x32_f16 v[8:15], v[0:7], v[0:7], 0", "unknown instruction on gfx1201"),
        ("gfx1250", "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[0:3], 0", "unknown instruction on gfx1250"),
        ("gfx1201w64", "v_mfma_f32_16x16x4f32 v[4:7], v0, v0, 0", "unknown instruction on gfx1201"),
    ],
)
def test_refusals_and_faults(chip, code, message):
    with pytest.raises(wavepass.WavepassError, match=message):
        run(code, chip)


@pytest.mark.parametrize("chip", [each.name for each in TARGETS if "both-wave-sizes" in each.features and each.timing])
def test_every_register_and_half_a_workgroup_processors_lds(chip):
    code = "v_mov_b32 v255, v0; STORE v255"
    assert (run(code, chip, descriptor={"next_free_vgpr": 256}, lds_bytes=65536) == LANE).all()
    with pytest.raises(wavepass.UsageError, match="65537 bytes of LDS"):
        run(code, chip, lds_bytes=65537)


def test_gfx90a_finds_its_scratch_only_with_the_waves_offset():
    fields = {"user_sgpr_private_segment_buffer": 1, "user_sgpr_flat_scratch_init": 1, "private_segment_fixed_size": 8}
    fields |= {"system_sgpr_private_segment_wavefront_offset": 1}
    code = """s_add_u32 s0, s0, OFFSET; s_add_u32 flat_scratch_lo, s6, FLAT; s_addc_u32 flat_scratch_hi, s7, 0;
        s_movk_i32 s10, 256; buffer_store_dword v0, off, s[0:3], s10; s_mov_b32 s10, 4;
        scratch_load_dword v2, off, s10; s_waitcnt 0; STORE v2"""

    def scratch(offset, flat):
        text = text_of(code.replace("OFFSET", offset).replace("FLAT", flat), "gfx90a", 128, **fields)
        launch(wavepass.parse(text.replace("s[0:1], 0", "s[4:5], 0"), "asm"), args=[out := np.zeros(128, np.uint32)])
        return out

    assert (scratch("s9", "s9") == np.arange(128)).all()
    with pytest.raises(ExecutionError, match=r"wave 1 .* outside the 8 of a lane's scratch"):
        scratch("0", "s9")
    with pytest.raises(ExecutionError, match=r"wave 1 .* flat_scratch is not"):
        scratch("s9", "0")


def multiply(chip, call, *operands):
    """Each operand is a row for each lane. The last is C, and becomes D."""
    operands = [np.ascontiguousarray(each) for each in operands]
    kinds = {"float16": "_Float16", "bfloat16": "short", "float32": "float"}
    types = ""
    for name, each in zip("ABC", operands, strict=True):
        kind = kinds.get(each.dtype.name, "int")
        count = each.shape[1] if each.dtype.name in kinds else each[0].nbytes // 4
        types += f"typedef {kind} {name}{f' __attribute__((ext_vector_type({count})))' * (count > 1)};"
    body = f"A a = x[THREAD]; B b = y[THREAD]; C c = z[THREAD]; z[THREAD] = __builtin_amdgcn_{call};"
    source = f"{types} KERNEL k(GLOBAL A *x, GLOBAL B *y, GLOBAL C *z) {{ {body} }}"
    launch(emulator_c.compile_c(source, chip), args=operands, threads=len(operands[0]))
    return operands[2]


@pytest.mark.parametrize("lanes", [32, 64])
@pytest.mark.parametrize(
    ("chip", "name"),
    [
        *(("gfx1100", name) for name in ("f32_bf16", "f16_f16", "i32_iu8", "i32_iu4")),
        *(("gfx1201", name) for name in ("f32_f16", "f16_f16", "f32_fp8_bf8", "i32_iu4")),
    ],
)
def test_wmma_layouts(chip, name, lanes):
    """The lane and the element of each entry are as AMD's simulator gives them, from the row and the column."""
    result, *inputs = name.split("_")
    dtypes = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i32": np.int32, "iu8": np.int8}
    dtypes |= {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2, "iu4": np.int8}
    a, b, c = np.random.default_rng(lanes).integers(-4, 5, (3, 16, 16))
    b, (row, column), is_rdna3 = abs(b), np.indices((16, 16)), chip == "gfx1100"

    def spread(matrix, kind):
        if is_rdna3:
            held = np.tile(matrix, (lanes // 16, 1))
        else:
            run = 8 if kind == "iu4" or (lanes == 32 and kind != "f16") else 4
            held = np.ones((lanes, 8 if kind == "iu4" else 256 // lanes), int)
            held[row + 16 * (column // run) % lanes, column % run + 4 * (column // run * 16 // lanes)] = matrix
        return (held[:, ::2] & 15 | held[:, 1::2] << 4 if kind == "iu4" else held).astype(dtypes[kind])

    is_high = is_rdna3 and result == "f16"
    if is_rdna3:
        places = 16 * row % lanes + column, 16 * row // lanes * (1 + is_high) + is_high
    else:
        places = column + 16 * (row >> 3) + 32 * (row >> 2 & 1) * (lanes == 64), row % (256 // lanes)
    addend = np.full((lanes, 256 // lanes * (1 + is_high)), 77, dtypes[result])
    addend[places] = c
    expected = addend.copy()
    expected[places] = a @ b + c
    builtin = f"wmma_{name.replace('_', '_16x16x16_', 1)}{'_tied' * is_high}_w{lanes}{'_gfx12' * (not is_rdna3)}"
    call = f"{builtin}(1, a, 0, b, c, 0)" if result == "i32" else f"{builtin}(a, b, c{', 1' * is_high})"
    got = multiply(chip + "w64" * (lanes == 64), call, spread(a, inputs[0]), spread(b.T, inputs[-1]), addend)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(("chip", "product"), [("gfx90a", 0), ("gfx942", 4 * 2.0**-20)])
def test_mi200_flushes_the_denormals_of_an_mfma(chip, product):
    a, b = np.full((64, 4), 2.0**-20, np.float16), np.ones((64, 4), np.float16)
    got = multiply(chip, "mfma_f32_4x4x4f16(a, b, c, 0, 0, 0)", a, b, np.zeros((64, 4), np.float32))
    assert (got == product).all()


@pytest.mark.parametrize(("name", "depth", "blocks"), [("16x16x2bf16", 2, 4), ("16x16x8bf16", 8, 1)])
def test_the_blocks_of_an_mfma_with_an_old_name(name, depth, blocks):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, blocks, 16, depth))
    held = (
        x.reshape(blocks, 16, -1, 2).transpose(2, 0, 1, 3).reshape(64, 2).astype(ml_dtypes.bfloat16) for x in (a, b)
    )
    got = multiply("gfx90a", f"mfma_f32_{name}(a, b, c, 0, 0, 0)", *held, np.zeros((64, 4 * blocks), np.float32))
    got = got.reshape(4, 16, blocks, 4).transpose(2, 0, 3, 1).reshape(blocks, 16, 16)
    np.testing.assert_array_equal(got, a @ b.transpose(0, 2, 1))


def test_a_reused_lds_word_on_rdna3():
    x, y = np.arange(2, 130, dtype=np.float32), np.zeros(128, np.float32)
    launch(judges.reference("corpus/diagnoses/sum_slot_reused_rdna3.good.s"), args=[x, y])
    np.testing.assert_array_equal(y, 2 * x)
    for seed in range(4):
        with pytest.raises(ExecutionError, match=r"(?s)s:(18\b.*line 21|21\b.*line 18)"):
            launch(judges.reference("corpus/diagnoses/sum_slot_reused_rdna3.bad.s"), args=[x, y], seed=seed)
