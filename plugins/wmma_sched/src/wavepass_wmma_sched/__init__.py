"""Schedule the matrix loops of a kernel, in LLVM IR or in gfx1250 MIR.

LLVM issues nearly all of a tile's loads first, and nothing covers a trip's barrier, so the matrix pipe stands idle:

    barrier load load load load wait mma mma mma mma       before
    mma' barrier load load mma' load mma load mma          after, where mma' is left over from the trip before

The order is pinned, so that it survives LLVM's own schedulers. Memory is touched in an order that means the same, and
the order of accumulation never changes. A loop that its author has scheduled is left alone.
"""

from collections.abc import Iterable
from typing import Any, Literal

import attrs

from wavepass import Context, Pass, hookimpl, option
from wavepass_wmma_sched.driver.reasons import REASONS

__all__ = ["WmmaSched"]

CHANNEL = "amdgpu-wmma-sched"


@attrs.frozen
class WmmaSched(Pass):
    """In LLVM IR or MIR, interleave memory and VALU work with matrix instructions, and pipeline their loops."""

    name = "wmma-sched"
    aliases = ("mfma-sched",)
    format = "mir"
    channels = (CHANNEL,)
    reason_codes = REASONS
    keeps_bits = True

    strategy: Literal["best", "upstream", "list"] = option("best", "list is upstream with the mutation off")
    vgpr_budget: int | None = option(None, "VGPRs a wave may use; unset keeps stock occupancy", minimum=1)
    load_latency: int | None = option(None, "cycles an LDS load takes; unset is the target's", minimum=0)
    pipelining: bool = option(True, "let best carry work over the back edge")
    effort: Literal["quick", "normal", "thorough"] = option("normal", "how many schedules best tries")
    level: Literal["auto", "ll", "mir"] = option("auto", "what is scheduled; auto is LLVM IR while there still is any")

    def takes(self, format: str) -> bool:
        formats = ("ll", "mir") if self.strategy == "best" else ("mir",)
        return format in formats and self.level in ("auto", format)

    def run(self, function: Any, context: Context) -> None:
        if context.module.format == "ll":
            from wavepass_wmma_sched.driver import ir

            ir.schedule_function(function, context, self)
        else:
            from wavepass_wmma_sched.driver import mir

            mir.schedule_function(function, context, self)


@hookimpl
def wavepass_passes() -> Iterable[type[Pass]]:
    return [WmmaSched]
