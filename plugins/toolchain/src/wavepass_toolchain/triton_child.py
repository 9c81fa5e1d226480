"""Triton's compiler as a program: `triton_child.py STEP CPU FEATURES FUSION` turns the file `input` into `output`.

Triton holds two LLVMs. Its code generator compiles IR and assembles; only its core LLVM stops and resumes at MIR.
"""

import sys
from pathlib import Path

from triton import knobs
from triton._C.libtriton import amd, ir, llvm
from triton.backends.amd import compiler as hip


def main(step: str, cpu: str, features: str, fusion: str) -> None:
    llvm.init_targets()
    machine = (hip.get_amd_codegen_target_triple(cpu), cpu, features)
    flags = hip.get_llvm_flags(cpu)
    # The core LLVM would fuse more than `contract` flags allow, even within the expansion of a logarithm.
    fp_fusion = fusion == "True" and step == "ir-to-asm"
    source, output = Path("input").read_text("utf-8", "replace"), Path("output")
    match step:
        case "ir-to-asm":
            asm = hip.compile_amdgpu(
                source,
                *machine,
                flags=flags,
                enable_fp_fusion=fp_fusion,
                disable_optimization=False,
                canonicalize_gep=False,
                disabled_passes="",
                dump_ir=False,
                enable_timing=False,
            )
            output.write_text(asm, "utf-8")
        case "ir-to-mir":
            llvm.to_bitcode(source)  # explains bad IR, where the translation would only abort
            knobs.amd.dump_mir = "."  # without it the result is empty
            output.write_text(llvm.translate_to_mir(source, *machine, flags, fp_fusion, "dump"), "utf-8")
        case "mir-to-asm":
            # LLVM's schedulers stay on; a pass pins its own order with SCHED_BARRIER.
            asm = llvm.translate_mir_to_asm("input", *machine, flags, fp_fusion, isObject=False, enableMISched=True)
            output.write_text(asm, "utf-8")
        case "asm-to-hsaco":
            Path("object").write_bytes(hip.assemble_amdgcn(source, cpu, features))
            amd.link_hsaco("object", str(output))
        case "read-ttgir":
            context = ir.context()
            ir.load_dialects(context)
            amd.load_dialects(context)
            ir.parse_mlir_module("input", context)
            output.touch()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"error: {error}")
