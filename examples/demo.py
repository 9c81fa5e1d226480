"""Schedule a real Triton GEMM for the MI350 and show what changed. Needs neither LLVM nor a GPU."""

import textwrap
from pathlib import Path

import wavepass

KERNEL = Path("examples/kernels/gemm_bf16_256_gfx950.ll")
RESULT = Path("build") / KERNEL.name
PROCESSOR = "gfx950"
LETTERS = {"wmma": "M", "lds-load": "l", "barrier": "|", "global": "g"}


def picture(timeline: wavepass.Event) -> str:
    order = "".join(LETTERS.get(kind, "") for _, _, kind, _, _ in timeline["points"])
    return textwrap.fill(order, 110, initial_indent="    ", subsequent_indent="    ")


def main() -> None:
    events: list[wavepass.Event] = []
    module = wavepass.load(KERNEL)
    wavepass.run(module, "wmma-sched", mcpu=PROCESSOR, logger=wavepass.logger_into(events.append))
    RESULT.parent.mkdir(exist_ok=True)
    wavepass.write(str(module), RESULT)

    verdict = next(event for event in events if event["step"] == "verdict")
    before, after = (event for event in events if event["step"] == "timeline")
    print(f"wavepass opt {KERNEL} --mcpu {PROCESSOR} -p wmma-sched -o {RESULT}\n")
    print("One trip of the main loop (M: MFMA, l: LDS load, g: load into LDS, |: barrier, mark or wait)\n")
    print(f"  as Triton hands it to LLVM: {verdict['cycles_before']:.0f} modelled cycles")
    print(picture(before))
    print(f"  after wmma-sched:           {verdict['cycles']:.0f} modelled cycles")
    print(picture(after))
    print(f"\nThe MFMAs alone take {verdict['bound']}. Both figures count all {verdict['waves']} waves of a SIMD.")
    print(f"{verdict['deferred']} instructions now run in the next trip, where they cover its barrier and first loads.")
    print("Add --debug-only amdgpu-wmma-sched to see every decision.")


if __name__ == "__main__":
    main()
