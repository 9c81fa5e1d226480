"""The pass `explain`."""

from wavepass import Channel, Context, asm
from wavepass_report.explain.profiles import profile_kernel
from wavepass_report.explain.sources import Sources


def log_loops(function: asm.Function, context: Context, log: Channel) -> None:
    if context.target is None or context.target.timing is None:
        log("skipped", line=function.line, reason="no-timing-model" if context.target else "no-target")
        return
    sources = Sources(context.module.render() if ".loc" in str(function) else "")
    kernel = profile_kernel(function, context.target, sources, context.facts.get("lds_bytes"))
    if not any(loop.is_loop for loop in kernel.loops):
        log("skipped", line=function.line, reason="no-loop")
    for loop in kernel.loops:
        log("explained", **loop.record())
