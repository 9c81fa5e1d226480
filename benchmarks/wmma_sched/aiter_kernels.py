"""The Triton hook on matrix kernels from AMD's aiter library: `aiter_kernels.py [--only TEXT] [-p PIPELINE]`.

Each kernel is compiled for three chips with no GPU, in the configuration that aiter ships for large problems. It has
none for gfx1250, which gets the tile of MI350. The judge is the yardstick's model, and not wavepass's own: a kernel is
helped if its hot loop takes 1% fewer cycles per matrix instruction, with every resident wave. Each kernel that
the pipeline changes is also run beside stock's in the emulator. The exit status is 1 if one is 1% slower, fails only
with the hook or stores other bits, or if fewer than 95% of those that changed could be run.
"""

import argparse
import json
import re
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from importlib import import_module
from statistics import geometric_mean
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import aiter_wheel
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavepass_toolchain

score = import_module("score_simd").score

DEVICES = {"gfx942": "MI300X", "gfx950": "MI350X", "gfx1250": "MI350X"}
OPTIONS = ("num_warps", "num_stages", "waves_per_eu")
FAR_FROM_FLOOR = 1.15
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
BACKWARD = {"HEAD_DIM": 128, "ACTUAL_HEAD_DIM": 128, "PE_HEAD_DIM": 0, "USE_EXP2": True, "M": "*fp32", "Delta": "*fp32"}
FUSED_BACKWARD = {**CAUSAL, "BLOCK_D_MODEL": 128, "BLOCK_D_MODEL_POW2": 128, "m_ptr": "*fp32", "delta_ptr": "*fp32"}
PAGED_PREFILL = {"BLOCK_M": 128, "BLOCK_N": 64, "BLOCK_DMODEL": 128, "BLOCK_DMODEL_PADDED": 128, "IN_PRECISION": None}
PAGED_PREFILL |= {"k_scale": "*fp32", "v_scale": "*fp32", "block_size": 16, "x": 8, "num_stages": 1}
PAGED_DECODE = {"HEAD_SZ": 128, "HEAD_SZ_POW2": 128, "QUERY_GRP_SZ": 16, "QUERY_GRP_SZ_POW2": 16, "alibi_slopes": None}
PAGED_DECODE |= {"KV_BLK_SZ": 64, "KV_BLK_SZ_POW2": 64, "SEQ_PARTITION_SZ": 1024, "compute_type": tl.bfloat16}
PAGED_DECODE |= {"k_scale": "fp32", "v_scale": "fp32"}
UNIFIED = {"num_query_heads": 32, "num_queries_per_kv": 4, "BLOCK_SIZE": 64, "TILE_SIZE": 64, "HEAD_SIZE": 128}
UNIFIED |= {"HEAD_SIZE_PADDED": 128, "BLOCK_Q": 32, "BLOCK_M": 128, "scale": 0.088, "num_stages": 1, "waves_per_eu": 2}
MLA = {"rotary_dim": 64, "kv_lora_rank": 512, "qk_rope_head_dim": 64, "kv_group_num": 16, "q_head_num": 16, "batch": 8}
MLA |= {"BLOCK_C": 512, "BLOCK_R": 64, "NUM_KV_SPLITS": 2, "Att_Out": "*fp32", "V_buffer": "*bf16"}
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
    Kernel("mha_onekernel_bwd.bwd_kernel_causal", "MHA-DEFAULT bkwd_onekernel onekernel", BACKWARD),
    Kernel("mha_fused_bwd._bwd_kernel_dkdvdq_causal", "MHA-DEFAULT bkwd_fused dkdvdq_kernel_N64", FUSED_BACKWARD),
    Kernel("pa_prefill._fwd_kernel", "", PAGED_PREFILL),
    Kernel("pa_decode._paged_attn_decode_v2_w_dot_kernel", "", PAGED_DECODE),
    Kernel("unified_attention.kernel_unified_attention_2d", "", UNIFIED),
    Kernel(
        "mla_decode_rope._fwd_grouped_kernel_stage1_rope", "MLA_DECODE_ROPE-DEFAULT fwd_grouped_kernel_stage1_rope", MLA
    ),
]

# Any other constant is False, and any other argument an integer that 16 divides. The first pattern that fits counts.
BY_NAME = {
    r"EVEN_K": True,
    r"GROUP_[KN]": 128,
    r"GRID_MN|SPLITK_BLOCK_SIZE": 4096,
    r"NUM_XCDS?": 8,
    r"cache_modifier|activation": None,
    r"stride_([ab]k|cn|[ab]sk|[ab]scale_k|w1k|w2n|[xy]k|[qkv]k_in|on_in|lse_m_in|\w+_d)": 1,
    r"stride_(d?[qkvo]d(_in)?|deltam_in|delta_m_in|d?[qkvo]_k_in|b_loc_s|k_cache_x|v_cache_bl|[kv]_cache_3)": 1,
    r"(sm_)?scale|dropout_p": "fp32",
    r"\w*(ids|padded|sizes|start|end|lens?|tables)_ptrs?|\w+_ind(ptr|ices)|cu_seqlens_\w|B_\w+": "*i32",
    r"\w*(scales?|weights|lse|logits)(_\w)?_ptr": "*fp32",
    r"\w+_ptr|D?[QKVO](_[A-Z][a-z]+|_cache)?|Out": "*bf16",
}


def load_kernels(root):
    """Only the Triton kernels: the packages above them want PyTorch and a GPU."""
    for name in ("aiter", "aiter.ops", "aiter.ops.triton"):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")))]
    torch = sys.modules["torch"] = ModuleType("torch")
    torch.Tensor = torch.dtype = object  # for annotations
    # Unified attention asks the GPU for its fp8 type, only to give two arguments a default.
    torch.finfo = lambda _: SimpleNamespace(min=-240.0, max=240.0)
    sys.modules["aiter.ops.triton.utils.types"] = SimpleNamespace(e4m3_dtype=None)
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
    """The ratio to stock, whether stock has room, what running both showed (None if nothing changed), and a line."""
    stock_pace, stock = pace(compile_kernel(function, values, cpu))
    with wavepass_toolchain.enable(pipeline, keep=keep), warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always", wavepass_toolchain.KernelWarning)
        ours = compile_kernel(function, values, cpu)
    ratio, validation = pace(ours)[0] / stock_pace, ours.metadata.wavepass["validation"] or {}
    notes = "".join(f"; {str(each.message).split(': ', 2)[2]}" for each in told)
    bits = f"; {validation['detail']}" if validation.get("outcome") == "same" else ""
    line = f"{ratio:.2f}  stock keeps the matrix pipe {stock.bound / stock.cycles:.0%} busy{bits}{notes}"
    return ratio, stock.cycles > FAR_FROM_FLOOR * stock.floor, validation.get("outcome"), line


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="a pattern for the name and the chip")
    parser.add_argument("-p", "--passes", default="wmma-sched")
    parser.add_argument("--keep", help="a folder for each kernel's stages")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    root, ratios, outcomes = aiter_wheel.unpacked(), defaultdict(list), defaultdict(Counter)
    functions, with_room = load_kernels(root), defaultdict(list)
    for cpu in DEVICES:
        for kernel in KERNELS:
            title = f"{kernel.name.partition('.')[0]} {' '.join(kernel.config.split()[1:])} {cpu}"
            if re.search(args.only, title) and (values := configuration(root, kernel, cpu)):
                ratio, has_room, outcome, line = race(functions[kernel.name], values, cpu, args.passes, args.keep)
                ratios[cpu].append(ratio)
                with_room[cpu] += [ratio] * has_room
                outcomes[cpu].update([outcome] if outcome else [])
                print(f"{title:44}{line}", flush=True)
    print("\n| Chip | Kernels | Helped | With room, gain 5% | To stock | Best | Worst | Changed | Same bits | Other |")
    print("|---" * 10 + "|")
    for cpu, found in ratios.items():
        helped, counts = sum(ratio < 0.99 for ratio in found), outcomes[cpu]
        figures = [f"{each:.2f}" for each in (geometric_mean(found), min(found), max(found))]
        gained = f"{sum(ratio <= 0.95 for ratio in with_room[cpu])} of {len(with_room[cpu])}"
        cells = [cpu, len(found), helped, gained, *figures, counts.total(), counts["same"], counts["differs"]]
        print(f"| {' | '.join(map(str, cells))} |")
    total = sum(outcomes.values(), Counter())
    is_slower = any(ratio > 1.01 for found in ratios.values() for ratio in found)
    return int(is_slower or total["differs"] > 0 or total["same"] < 0.95 * total.total())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        sys.exit(main())
