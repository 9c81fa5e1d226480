"""Each bundled pass leaves a real kernel's bits alone, with all its waves running; and a wrong pass is caught."""

import re

import attrs
import emulator_c
import emulator_kernels
import emulator_triton
import judges
import numpy as np
import pytest

import wavepass
from wavepass.testing import run_pass
from wavepass_emulator import ExecutionError, assert_same_bits, launch

RNG = np.random.default_rng(0)


def integers(count):
    return RNG.integers(-100, 100, count, np.int32)


def same_bits(name, trips, pipeline, suffix=".ll", **settings):
    case = emulator_kernels.case(name, trips)
    source = case.stock.with_suffix(suffix)
    return assert_same_bits(source, pipeline, args=case.args, mcpu=case.target, **case.settings | settings)


@pytest.mark.parametrize("name", ["gemm_f16_128_gfx1250", "gemm_fp8_256x128_w4_gfx950"])
def test_wmma_sched(name):
    assert same_bits(name, 5, "wmma-sched").changed


def ir_of(source, chip):
    """From C, with loops left as they are written."""
    options = [
        "--target=amdgcn-amd-amdhsa",
        f"-mcpu={chip}",
        "-nogpulib",
        "-O2",
        "-fconvergent-functions",
        "-emit-llvm",
    ]
    options += ["-mllvm", "-opt-disable=loop-unroll,loop-unroll-full"]
    return wavepass.parse(judges.llvm("clang", *options, "-xc", "-S", "-o", "-", "-", stdin=source), "ll")


@pytest.mark.parametrize(("chip", "trips"), [("gfx1250", 0), ("gfx1250", 7), ("gfx942", 5)])
def test_fuse_loops_across_barriers(chip, trips):
    """Each of 128 threads reads what a thread of another wave has staged."""
    source = judges.reference("corpus/fuse/lds_separate.c").read_text().replace("64", "128").replace("^ 32", "^ 96")
    args = [integers(128 * trips), integers(128 * trips), integers(256), trips]
    outcome = assert_same_bits(ir_of(source, chip), "fuse-loops", args=args, threads=128)
    assert outcome.steps("fused") and outcome.changed


@pytest.mark.parametrize("trips", [1, 11])
def test_unroll_local(trips):
    source = """
        static LDS int tile[128][8];
        KERNEL k(const GLOBAL int *restrict a, GLOBAL int *restrict c, int n) {
            int total = 0;
            for (int i = 0; i < 8; i++) tile[THREAD][i] = a[8 * THREAD + i];
            SYNC();
            for (int i = 0; i < n; i++) total = 3 * total + tile[(THREAD + 37 * i) & 127][i & 7];
            c[THREAD] = total;
        }
    """
    kernel = ir_of(emulator_c.PRELUDE + source, "gfx950")
    outcome = assert_same_bits(kernel, "unroll-local", args=[integers(1024), integers(128), trips], threads=128)
    assert {event["kind"] for event in outcome.steps("decision")} == {"full", "runtime"} and outcome.changed


@pytest.mark.parametrize("trips", [1, 5])
def test_cluster_barrier_with_every_workgroup(trips):
    outcome = same_bits("tdm_cluster2_nosync_gfx1250", trips, "cluster-barrier", ".s", seed=trips)
    assert "s_barrier_wait -3" in outcome.text and "s_barrier_wait -3" not in outcome.before
    unsignalled = wavepass.parse(outcome.text.replace("s_barrier_signal -3", "s_nop 0"), "asm")
    with pytest.raises(ExecutionError, match="waits at the cluster barrier for ever"):
        emulator_kernels.case("tdm_cluster2_nosync_gfx1250", 5).run(unsignalled)


@attrs.frozen
class Replace(wavepass.Pass):
    """Change an instruction's text, whatever that does."""

    name = "replace"
    format = "ll"
    old: str = ""
    new: str = ""

    def takes(self, format):
        return format in ("ll", "asm")

    def run(self, function, context):
        for block in function.blocks:
            for instruction in block.instructions:
                instruction.text = instruction.text.replace(self.old, self.new)


@pytest.mark.parametrize(
    ("suffix", "old", "new"), [(".s", "v_cvt_pk_f16_f32", "v_cvt_pk_bf16_f32"), (".ll", "fadd", "fsub")]
)
def test_a_pass_that_changes_the_answer(suffix, old, new):
    with pytest.raises(AssertionError, match=r"the pipeline changes \d+ of the 1024 values of argument 2, first at"):
        same_bits("layernorm_gfx1250", 1, Replace(old, new), suffix)


def test_a_kernel_that_stores_nothing_proves_nothing():
    with pytest.raises(AssertionError, match="the kernel changed no array"):
        same_bits("layernorm_gfx1250", 0, Replace(), ".s")


def test_a_compiled_triton_kernel():
    a, b = (emulator_triton.sample(RNG, np.float16, 64, 64) for _ in "ab")
    args = [a, b, c := np.zeros((64, 64), np.float32), 64]
    compiled = emulator_triton.compile_for("gfx950", emulator_triton.matmul_kernel, args, {"M": 64, "N": 64, "BK": 32})
    assert "v_mfma" in assert_same_bits(compiled, "wmma-sched<effort=quick>", args=args).text
    assert not c.any()


@pytest.mark.parametrize("depth", [32, 64, 5 * 64 + 7])
def test_cluster_barrier_in_tensilelites_dialect(depth):
    """Four workgroups get through the opening, loop and tail handshakes. This kernel's tiles are empty."""
    text = judges.reference("corpus/barrier/insert/short_2_copies.s").read_text()
    # It was written to have handshakes placed in it. It does not wait for its LDS reads, and would store poison.
    outcome = run_pass(re.sub(r"(?m)^(ds_load|buffer_store|global_store).*", "s_nop 0", text), "cluster-barrier", "asm")
    assert "s_barrier_wait -3" in outcome.text
    launch(outcome.module, (2, 2), [integers(4096), integers(4096), integers(4096), depth, 1, 0, 128])
