"""Schedule LDS loads against WMMA instructions in gfx1250 MIR.

In an outer-product tile LLVM issues nearly all the LDS loads first, so the first WMMA waits behind them and every
fragment is live at once:

    load load load load load load wait wmma wmma wmma wmma      before
    load load wait wmma load load wmma load load wmma wmma      after

The order is pinned, so that it survives LLVM's own schedulers. Memory instructions never cross a barrier, and the
order of accumulation into a register never changes. Code without both a WMMA and an LDS load is left alone.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import attrs

from wavepass import Context, Pass, hookimpl, option

if TYPE_CHECKING:
    from wavepass.mir import Function

__all__ = ["WmmaSched"]

CHANNEL = "amdgpu-wmma-sched"


@attrs.frozen
class WmmaSched(Pass):
    """Interleave LDS loads with WMMAs, and software-pipeline their loops."""

    name = "wmma-sched"
    format = "mir"
    channels = (CHANNEL,)

    strategy: Literal["best", "upstream", "list"] = option("best", "list is upstream with the mutation off")
    vgpr_budget: int | None = option(None, "VGPRs a wave may use; unset keeps stock occupancy", minimum=1)
    load_latency: int | None = option(None, "cycles an LDS load takes; unset is the target's", minimum=0)
    pipelining: bool = option(True, "let best carry work over the back edge")
    effort: Literal["quick", "normal", "thorough"] = option("normal", "how many schedules best tries")

    def run(self, function: "Function", context: Context) -> None:
        from wavepass_wmma_sched.driver import schedule_function

        schedule_function(function, context, self)


@hookimpl
def wavepass_passes() -> Iterable[type[Pass]]:
    return [WmmaSched]
