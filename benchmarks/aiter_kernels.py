"""The Triton hook on matrix kernels from AMD's aiter library: `aiter_kernels.py [--only TEXT] [-p PIPELINE]`.

Each kernel is compiled for three chips with no GPU, in the configuration that aiter ships for large problems. It has
none for gfx1250, which gets the tile of MI350. The judge is the yardstick's model, and not wavepass's own: a kernel is
helped if its hot loop takes 1% fewer cycles per matrix instruction, with every resident wave. The exit status is 1 if
one is 1% slower, or fails only with the hook.
"""

import argparse
import json
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from types import ModuleType
from typing import NamedTuple

import aiter_wheel
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavepass_toolchain

sys.path.insert(0, str(Path(__file__).with_name("yardstick")))
score = import_module("score_simd").score

DEVICES = {"gfx942": "MI300X", "gfx950": "MI350X", "gfx1250": "MI350X"}
OPTIONS = ("num_warps", "num_stages", "waves_per_eu")
MFMA_OPTIONS = ("matrix_instr_nonkdim", "kpack")


class Kernel(NamedTuple):
    name: str
    """Its module and function."""
    config: str
    """A file of aiter's without the device's name, then keys; empty if aiter's launcher holds the configuration."""
    values: dict = {}  # noqa: RUF012
    """Constants, and the types of arguments that their names do not give away."""


def operands(a, b=None):
    return {"a_ptr": f"*{a}", "b_ptr": f"*{b or a}"}


HEAD = dict.fromkeys(("BLOCK_DMODEL", "BLOCK_DMODEL_POW2", "BLOCK_DV", "Lq", "Lk", "Lv"), 128)
CAUSAL = {**HEAD, "IS_CAUSAL": True, "NUM_Q_HEADS": 32, "NUM_K_HEADS": 8, "kv_group_num": 4}
FP4 = {**operands("u8"), "a_scales_ptr": "*u8", "b_scales_ptr": "*u8"}
MOE = {"top_k": 2, "compute_type": tl.bfloat16, "MUL_ROUTED_WEIGHT": True}
LOGITS = {"Q_ptr": "*fp8", "KV_ptr": "*fp8", "stride_q_h": 128, "stride_w_h": 1, "stride_logits_k": 1}
KERNELS = [
    Kernel("gemm_a16w16._gemm_a16_w16_kernel", "gemm/GEMM-A16W16 any"),
    Kernel("batched_gemm_bf16._batched_gemm_bf16_kernel", "gemm/BATCHED_GEMM-A16W16 large"),
    Kernel("gemm_a16w16_gated._gemm_a16_w16_gated_kernel", "gemm/GEMM-A16W16-gated M_LEQ_2048"),
    Kernel("gemm_a16w16_atomic._gemm_a16_w16_atomic_kernel", "gemm/GEMM-A16W16-ATOMIC any"),
    Kernel("gemm_a8w8._gemm_a8w8_kernel", "gemm/GEMM-A8W8 any", operands("i8")),
    Kernel("gemm_a8w8_blockscale._gemm_a8w8_blockscale_kernel", "gemm/GEMM-A8W8_BLOCKSCALE any", operands("fp8")),
    Kernel(
        "gemm_a8w8_per_token_scale._gemm_a8w8_per_token_scale_kernel",
        "gemm/GEMM-A8W8_PER_TOKEN_SCALE any",
        operands("fp8"),
    ),
    Kernel(
        "gemm_a16w8_blockscale._gemm_a16w8_blockscale_kernel", "gemm/GEMM-A16W8_BLOCKSCALE any", operands("bf16", "fp8")
    ),
    Kernel("gemm_afp4wfp4._gemm_afp4_wfp4_kernel", "gemm/GEMM-AFP4WFP4 large", FP4),
    Kernel("batched_gemm_bf16._batched_gemm_bf16_kernel", "gemm/BATCHED_GEMM-A16W16 small"),
    Kernel("batched_gemm_a8w8._batched_gemm_a8w8_kernel", "gemm/BATCHED_GEMM-A8W8 large", operands("i8")),
    Kernel("ff_a16w16_fused_ungated._ff_a16w16_fused_ungated", "gemm/FF-A16W16-fused M_GEQ_4096"),
    Kernel("moe_op._fused_moe_kernel", "moe/MOE-DEFAULT medium_M", MOE),
    Kernel(
        "moe_op_gelu._fused_moe_kernel", "moe/MOE-FP8_W8A8 large_M", {**MOE, **operands("fp8"), "use_fp8_w8a8": True}
    ),
    Kernel("gmm.gmm_kernel", "GMM gmm default", {"K_DIVISIBLE_BY_BLOCK_SIZE_K": True, "GRID_DIM": 256}),
    Kernel("gmm.tgmm_persistent_kernel", "GMM ptgmm default", {"GRID_DIM": 256}),
    Kernel("mha._attn_fwd", "MHA-DEFAULT fwd default", CAUSAL),
    Kernel("extend_attention._fwd_kernel", "EXTEND_ATTENTION default", {**CAUSAL, "NUM_BLOCKS": 32}),
    Kernel(
        "prefill_attention._fwd_kernel", "", {**CAUSAL, "BLOCK_M": 128, "BLOCK_N": 128, "num_warps": 8, "num_stages": 1}
    ),
    Kernel("fp8_mqa_logits._fp8_mqa_logits_kernel", "", {**LOGITS, "NUM_HEADS": 64, "HEAD_SIZE": 128, "BLOCK_KV": 128}),
]

# Any other constant is False, and any other argument an integer that 16 divides. The first pattern that fits counts.
BY_NAME = {
    r"EVEN_K": True,
    r"GROUP_[KN]": 128,
    r"GRID_MN|SPLITK_BLOCK_SIZE": 4096,
    r"NUM_XCDS?": 8,
    r"cache_modifier|activation": None,
    r"stride_([ab]k|cn|[ab]sk|[ab]scale_k|w1k|w2n|[xy]k|[qkv]k_in|on_in|lse_m_in|\w+_d)": 1,
    r"sm_scale|dropout_p": "fp32",
    r"\w*(ids|padded|sizes|start|end)_ptr|\w+_ind(ptr|ices)|cu_seqlens_\w|B_\w+": "*i32",
    r"\w*(scales?|weights|lse|logits)(_\w)?_ptr": "*fp32",
    r"\w+_ptr|[QKVO](_[A-Z][a-z]+)?|Out": "*bf16",
}


def load_kernels(root):
    """Only the Triton kernels: the packages above them want PyTorch and a GPU."""
    for name in ("aiter", "aiter.ops", "aiter.ops.triton"):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")))]
    torch = sys.modules["torch"] = ModuleType("torch")
    torch.Tensor = torch.dtype = object  # for annotations
    functions = {}
    for kernel in KERNELS:
        module, function = kernel.name.split(".")
        found = getattr(import_module(f"aiter.ops.triton._triton_kernels.{module}"), function)
        functions[kernel.name] = found if isinstance(found, triton.JITFunction) else found.fn
    del sys.modules["torch"]
    return functions


def configuration(root, kernel, cpu):
    """None where aiter has none for the chip."""
    if not kernel.config:
        return kernel.values
    name, *keys = kernel.config.split()
    path = root / "aiter/ops/triton/configs" / name
    if not (path := path.with_name(f"{DEVICES[cpu]}-{path.name}.json")).exists():
        return None
    config = json.loads(path.read_text())
    for key in keys:
        config = config[key]
    return config | kernel.values


def compile_kernel(function, values, cpu):
    signature, constants, hints = {}, {}, {}
    for index, parameter in enumerate(function.params):
        name = parameter.name
        default = False if parameter.is_constexpr else "i32"
        is_size = name == "K" and "N" in function.arg_names  # not attention's keys
        by_name = (value for pattern, value in BY_NAME.items() if re.fullmatch(pattern, name) and not is_size)
        value = values.get(name, next(by_name, default))
        if parameter.is_constexpr or not isinstance(value, str):
            signature[name], constants[name] = "constexpr", value
        else:
            signature[name] = value.replace("fp8", "fp8e4b8" if cpu == "gfx942" else "fp8e4nv")
            hints[index,] = [["tt.divisibility", 16]] * (value != "fp32") + [["tt.pointer_range", 32]] * ("*" in value)
    is_cdna = cpu.startswith("gfx9")
    options = {name: values[name] for name in OPTIONS + MFMA_OPTIONS * is_cdna if name in values}
    target = GPUTarget("hip", cpu, 64 if is_cdna else 32)
    return triton.compile(ASTSource(function, signature, constants, hints), target=target, options=options)


def pace(kernel):
    found = score(kernel.asm["amdgcn"], kernel.metadata.shared)
    return found.cycles / found.matrix_instructions, found


def race(function, values, cpu, pipeline, keep):
    """The ratio to stock, and a line to print."""
    stock_pace, stock = pace(compile_kernel(function, values, cpu))
    with wavepass_toolchain.enable(pipeline, keep=keep), warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always", wavepass_toolchain.KernelWarning)
        ratio = pace(compile_kernel(function, values, cpu))[0] / stock_pace
    notes = "".join(f"; {str(each.message).split(': ', 2)[2]}" for each in told)
    return ratio, f"{ratio:.2f}  stock keeps the matrix pipe {stock.bound / stock.cycles:.0%} busy{notes}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="a pattern for the name and the chip")
    parser.add_argument("-p", "--passes", default="wmma-sched")
    parser.add_argument("--keep", help="a folder for each kernel's stages")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    root, ratios = aiter_wheel.unpacked(), defaultdict(list)
    functions = load_kernels(root)
    for cpu in DEVICES:
        for kernel in KERNELS:
            title = f"{kernel.name.partition('.')[0]} {' '.join(kernel.config.split()[1:])} {cpu}"
            if re.search(args.only, title) and (values := configuration(root, kernel, cpu)):
                ratio, line = race(functions[kernel.name], values, cpu, args.passes, args.keep)
                ratios[cpu].append(ratio)
                print(f"{title:44}{line}", flush=True)
    print("\n| Chip | Kernels | Helped | Ratio to stock | Best | Worst |\n|---|---|---|---|---|---|")
    for cpu, found in ratios.items():
        helped = sum(ratio < 0.99 for ratio in found)
        print(
            f"| {cpu} | {len(found)} | {helped} | {geometric_mean(found):.2f} | {min(found):.2f} | {max(found):.2f} |"
        )
    return int(any(ratio > 1.01 for found in ratios.values() for ratio in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        sys.exit(main())
