"""All that is known of each loop of a kernel."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs

from wavepass import InputError, Registry, UsageError, asm
from wavepass.machine import Run
from wavepass.targets import Occupancy, Target
from wavepass_report.explain.residency import Residency, residency_of
from wavepass_report.explain.sources import Sources
from wavepass_report.explain.waits import Wait, longest_waits
from wavepass_report.words import phrases_of, speed

_NEARLY = 0.9
"""A unit that is busy for this share of the time is the limit."""
_MOVE = re.compile(r"v_(dual_)?(mov_b(32|64)|accvgpr_\w+)")
_VECTOR = re.compile(r"[va](\d+|\[[^\]]*\])")


@attrs.frozen(eq=False)
class Profile:
    """One loop."""

    trip: asm.Trip
    residency: Residency
    run: Run
    """With every resident wave."""
    lone: Run
    waits: list[Wait]
    source: str | None
    spills: int
    """Instructions of a trip that spill or reload."""
    copies: int

    @property
    def name(self) -> str:
        return self.trip.loop.header.name

    @property
    def line(self) -> int:
        return self.trip.loop.header.line

    @property
    def busy(self) -> float:
        return self.run.bound / self.run.cycles if self.run.bound else 0.0

    @property
    def idle(self) -> dict[str, float]:
        return {cause.value: cycles for cause, cycles in self.run.idle.items()}

    @property
    def main_cause(self) -> str:
        return "matrix" if self.busy >= _NEARLY else next(iter(self.idle), "matrix")

    @property
    def limit(self) -> str:
        """What limits it, in one sentence."""
        if self.main_cause == "matrix":
            return "The matrix pipe is the limit: only less matrix work would make it much faster."
        phrases, share = phrases_of(self.main_cause), self.idle[self.main_cause] / self.run.cycles
        if not self.run.bound:
            return f"It has no matrix work, and spends {share:.0%} of its time {phrases.doing}."
        loss, floor = f"It loses {share:.0%} of its time {phrases.doing}", self.run.floor
        if floor > self.run.bound and floor >= _NEARLY * self.run.cycles:
            return f"{loss}; no order beats {floor} cycles, so only less work helps."
        return f"{loss}: {phrases.advice}."

    def gain(self, other: "Profile") -> float | None:
        """How many times faster it does the same work, since unrolling changes what a trip is. None if unknown."""
        if self.run.bound and other.run.bound:
            return self.busy / other.busy
        mine, theirs = (sum(operation.size for operation in each.trip.operations) for each in (self, other))
        return other.run.cycles / self.run.cycles if mine == theirs else None

    def against(self, other: "Profile", name: str) -> str:
        theirs = f"{name} ({other.run.cycles:.0f})"
        if (gain := self.gain(other)) is None:
            return f"not comparable with {theirs}, whose trip does other work"
        return f"{speed(1, gain)} {theirs}{' for the same matrix work' * (self.run.bound != other.run.bound)}"

    def record(self) -> dict[str, Any]:
        """Plain data, for `--json` and the log."""
        return {
            "loop": self.name,
            "line": self.line,
            "source": self.source,
            "cycles": self.run.cycles,
            "lone_cycles": self.lone.cycles,
            "bound": self.run.bound,
            "floor": self.run.floor,
            "idle": self.idle,
            "limit": self.limit,
            "stalls": [attrs.asdict(wait) for wait in self.waits],
            **attrs.asdict(self.residency),
            "spills": self.spills,
            "copies": self.copies,
        }


@attrs.frozen(eq=False)
class KernelProfile:
    name: str
    cpu: str
    residency: Residency
    loops: list[Profile]
    """Those with the most matrix work first, and then the longest."""


def profile_module(
    module: asm.Module, registry: Registry, cpu: str | None, lds_bytes: int | None, waves: int | None = None
) -> list[KernelProfile]:
    sources, kernels = Sources(module.render()), []
    for function in module.functions:
        if not (name := cpu or function.cpu or module.cpu):
            raise UsageError("the file names no processor; give one with --mcpu", file=module.file)
        target = registry.targets.get(name)
        if target is None or target.timing is None:
            known = ", ".join(sorted(each.name for each in registry.targets.values() if each.timing))
            raise InputError(f"there is no timing model for {name}; these have one: {known}", file=module.file)
        kernels.append(profile_kernel(function, target, sources, lds_bytes, waves))
    return kernels


def profile_kernel(
    function: asm.Function, target: Target, sources: Sources, lds_bytes: int | None, waves: int | None = None
) -> KernelProfile:
    build, target = asm.profile_of(function, target), function.kernel.runs_on(target)
    assert target.timing is not None
    # A spin or a waterfall inside a matrix loop does not hide it.
    innermost = [loop for loop in build.loops if not loop.children or loop.is_innermost_with(asm.matrix_instructions)]
    trips = [asm.Trip.of(loop, target.timing) for loop in innermost]
    residency = residency_of(function, trips, target, lds_bytes, waves)
    occupancy = Occupancy(
        waves=residency.waves, waves_of_workgroup=residency.together, workgroups=0, limit="", reported=0
    )
    source_of = partial(sources.at, since=function.line)

    def profile(trip: asm.Trip) -> Profile:
        lone, code = trip.run(), trip.instructions
        run = trip.run(occupancy) if residency.waves > 1 else lone
        source = next(filter(None, (source_of(each.line) for each in reversed(code))), None)
        spills = build.spills_in(trip).total()
        return Profile(trip, residency, run, lone, longest_waits(trip, run, source_of), source, spills, _copies(code))

    loops = sorted(map(profile, trips), key=lambda loop: (-loop.run.bound, -loop.run.cycles))
    return KernelProfile(function.name, target.name, residency, loops)


def counterparts(
    ours: Sequence[KernelProfile], theirs: Sequence[KernelProfile]
) -> Iterator[tuple[KernelProfile, KernelProfile | None]]:
    """Kernels pair by name, unless each build has only one."""
    named = {kernel.name: kernel for kernel in theirs}
    return ((kernel, theirs[0] if len(ours) == len(theirs) == 1 else named.get(kernel.name)) for kernel in ours)


def paired_loops(ours: KernelProfile, theirs: KernelProfile | None) -> list[tuple[Profile, Profile | None]]:
    """Those with matrix work pair among themselves."""
    pairs: list[tuple[Profile, Profile | None]] = []
    for has_matrix in (True, False):
        mine = [loop for loop in ours.loops if bool(loop.run.bound) == has_matrix]
        others = [loop for loop in (theirs.loops if theirs else ()) if bool(loop.run.bound) == has_matrix]
        matched = dict(asm.pair_loops(mine, others, lambda loop: (loop.run.bound, loop.run.cycles)))
        pairs += [(loop, matched.get(loop)) for loop in mine]
    return pairs


def _copies(code: Sequence[asm.Instruction]) -> int:
    moves = (half.operands for each in code for half in each.halves if _MOVE.fullmatch(half.opcode))
    return sum(len(operands) == 2 and bool(_VECTOR.fullmatch(operands[1].text)) for operands in moves)
