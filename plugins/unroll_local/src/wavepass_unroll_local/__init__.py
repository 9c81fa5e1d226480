"""Unroll loops in LLVM IR as LLVM does for AMDGPU, with a gate on loops that touch LDS.

    for (i = 0; i < n; i++) body(i);   ->   for (i = 0; i < (n & -4); i += 4) { body(i); ... body(i + 3); }
                                            for (; i < n; i++) body(i);

Run-time unrolling of an LDS loop can cost more in registers than it saves in branches, so it has a switch of its own.
The pass does not peel, and a loop that it does not unroll keeps its text.
"""

from collections.abc import Iterable
from typing import Any, Literal

import attrs

from wavepass import Context, Pass, hookimpl, option
from wavepass_unroll_local.reasons import REASONS

__all__ = ["UnrollLocal"]

DEFAULT_THRESHOLD_LOCAL = 1000
MAX_GROWTH = 50_000


@attrs.frozen
class UnrollLocal(Pass):
    """Unroll loops by LLVM's AMDGPU rules, with a gate on those that touch LDS."""

    name = "unroll-local"
    format = "ll"
    channels = ("AMDGPUtti", "loop-unroll")
    aliases = ("loop-unroll",)
    reason_codes = REASONS

    runtime: bool = option(True, "allow run-time unrolling; the LDS gate can only narrow this")
    runtime_local: bool = option(True, "allow run-time unrolling of LDS loops", flag="amdgpu-unroll-runtime-local")
    runtime_override: bool | None = option(
        None, "set run-time unrolling, whatever the gate says", flag="unroll-runtime"
    )
    gate: Literal["upstream", "any-lds"] | None = option(
        None, "LDS loops are those that LLVM's rule finds, or all that access LDS (the default for Triton's IR)"
    )
    threshold_local: int = option(
        DEFAULT_THRESHOLD_LOCAL,
        "size limit for fully unrolling an LDS loop",
        flag="amdgpu-unroll-threshold-local",
        minimum=0,
    )
    low_threshold_gates: bool = option(True, "a threshold-local under 1000 also closes the gate, unlike in LLVM")
    threshold_private: int = option(
        2700,
        "size limit for fully unrolling a loop over a private array",
        flag="amdgpu-unroll-threshold-private",
        minimum=0,
    )
    threshold_if: int = option(
        200, "what each `if` on a loop's phi adds to the size limit", flag="amdgpu-unroll-threshold-if", minimum=0
    )
    loop: str | None = option(None, "the header of the one loop that `count` applies to")
    count: int | None = option(None, "unroll by this factor, as a pragma would; 1 keeps the loop rolled", minimum=1)
    only_requested: bool = option(False, "leave alone the loops that have neither a pragma nor `count`")
    max_growth: int = option(MAX_GROWTH, "the most instructions that unrolling may add to a function", minimum=0)

    def __attrs_post_init__(self) -> None:
        if self.loop is not None and self.count is None:
            raise ValueError("'loop' needs a 'count'")

    def run(self, function: Any, context: Context) -> None:
        from wavepass_unroll_local.driver import unroll_function

        unroll_function(function, context, self)


@hookimpl
def wavepass_passes() -> Iterable[type[Pass]]:
    return [UnrollLocal]
