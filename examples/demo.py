"""Schedule a real Triton GEMM and show what changed. Needs neither LLVM nor a GPU."""

import textwrap
from pathlib import Path

import wavepass

KERNEL = Path("examples/kernels/tdm_gemm_f16_128_gfx1250.mir")
RESULT = Path("build") / KERNEL.name
LETTERS = {"wmma": "W", "lds-load": "l", "barrier": "|", "global": "g"}


def picture(timeline: wavepass.Event) -> str:
    order = "".join(LETTERS.get(kind, "") for _, _, kind, _, _ in timeline["points"])
    return textwrap.fill(order, 100, initial_indent="    ", subsequent_indent="    ")


def main() -> None:
    events: list[wavepass.Event] = []
    module = wavepass.load(KERNEL)
    wavepass.run(module, "wmma-sched", logger=wavepass.logger_into(events.append))
    RESULT.parent.mkdir(exist_ok=True)
    wavepass.write(str(module), RESULT)

    print(f"wavepass opt {KERNEL} -p wmma-sched -o {RESULT}\n")
    print("One trip of the main loop (W: WMMA, l: LDS load, g: tensor load, |: fence, barrier or wait)\n")
    summary = next(event for event in events if event["step"] == "scheduled")
    before, after = (event for event in events if event["step"] == "timeline")
    print(f"  as Triton hands it to the scheduler: {before['cycles']} modelled cycles, {summary['vgprs_before']} VGPRs")
    print(picture(before))
    print(f"  after wmma-sched:                    {after['cycles']} modelled cycles, {summary['vgprs']} VGPRs")
    print(picture(after))
    print(
        f"\n{summary['deferred']} instructions now run in the next trip, where they cover its barriers and first loads."
    )
    print(f"The limit was {after['budget']} VGPRs. Add --debug-only amdgpu-wmma-sched to see every decision.")


if __name__ == "__main__":
    main()
