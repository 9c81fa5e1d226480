"""Schedule and validate a Triton GEMM and a flash attention, and show what changed. Needs Triton and no GPU."""

import textwrap
from pathlib import Path

import triton_attention

import wavepass

KERNEL = Path("examples/kernels/gemm_bf16_256_gfx950.ll")
RESULT = Path("build") / KERNEL.name
PROCESSOR, LDS_BYTES = "gfx950", 135104
LETTERS = {"wmma": "M", "lds-load": "l", "barrier": "|", "global": "g"}


def picture(timeline: wavepass.Event) -> str:
    order = "".join(LETTERS.get(kind, "") for _, _, kind, _, _ in timeline["points"])
    return textwrap.fill(order, 110, initial_indent="    ", subsequent_indent="    ")


def main() -> None:
    settings = wavepass.Settings(pipeline="wmma-sched", mcpu=PROCESSOR, lds_bytes=LDS_BYTES, channels=None)
    result = wavepass.run_file(KERNEL, settings)
    if result.text is None:
        raise SystemExit(result.error)
    RESULT.parent.mkdir(exist_ok=True)
    wavepass.write(result.text, RESULT)

    loop, kernel = (event for event in result.events if event["step"] == "verdict")
    before, after = (event for event in result.events if event["step"] == "timeline")
    print(f"wavepass opt {KERNEL} --mcpu {PROCESSOR} --lds-bytes {LDS_BYTES} -p wmma-sched -o {RESULT}\n")
    print("One trip of a GEMM's main loop (M: MFMA, l: LDS load, g: load into LDS, |: barrier, mark or wait)\n")
    print(f"  as Triton hands it to LLVM, which makes {loop['stock_cycles']:.0f} modelled cycles of it")
    print(picture(before))
    print(f"  after wmma-sched: {loop['cycles']:.0f} modelled cycles")
    print(picture(after))
    print(f"  both were run in the emulator: {kernel['validation']['detail']}")
    print(f"\nThe MFMAs alone take {loop['bound']}. Both figures count all {loop['waves']} waves of a SIMD.")
    print("Add --debug-only amdgpu-wmma-sched to see every decision.")
    print("\npython examples/triton_attention.py\n\nOne trip of flash attention on gfx942\n")
    triton_attention.main()


if __name__ == "__main__":
    main()
