"""In what one build of a kernel is worse than another. Each loss is a reason code and a phrase."""

from operator import attrgetter
from typing import NamedTuple

from wavepass.asm import USUAL_TRIPS, needs_more_scratch, pair_loops
from wavepass_toolchain.choice.figures import Figures, MatrixLoop

Losses = dict[str, str]


class Times(NamedTuple):
    """For the same work."""

    ours: float
    theirs: float
    unit: str


def paired_loops(ours: Figures, other: Figures) -> list[tuple[MatrixLoop, MatrixLoop]]:
    """Each matrix loop with its counterpart. If a pass has unrolled or fused them, only the hot loops are paired."""
    work = attrgetter("matrix_instructions", "depth")
    pairs = pair_loops(ours.matrix_loops[::-1], other.matrix_loops[::-1], work)
    return pairs if list(map(work, ours.matrix_loops)) == list(map(work, other.matrix_loops)) else pairs[:1]


def times(ours: Figures, other: Figures, *, same_ir: bool) -> Times | None:
    """None where the model cannot say. Unrolling changes what a trip is, so matrix instructions measure its work."""
    if ours.cycles is None or other.cycles is None or ours.has_hot_loop != other.has_hot_loop:
        return None
    if pairs := paired_loops(ours, other):
        weights = [theirs.matrix_instructions * USUAL_TRIPS**theirs.depth for _, theirs in pairs]
        mine, theirs = (
            sum(loop.pace * weight for loop, weight in zip(loops, weights, strict=True)) / sum(weights)
            for loops in zip(*pairs, strict=True)
        )
        return Times(mine, theirs, "cycles per matrix instruction")
    return Times(ours.cycles, other.cycles, "cycles") if same_ir or ours.loops == other.loops == 0 else None


def time_losses(ours: Figures, other: Figures, *, same_ir: bool) -> Losses:
    found = times(ours, other, same_ir=same_ir)
    if found and found.ours > found.theirs:
        return {"slower": f"models slower ({found.ours:.2f} {found.unit} against {found.theirs:.2f})"}
    return {}


def resource_losses(ours: Figures, stock: Figures) -> Losses:
    """Faster matrix loops pay for lost waves, and for spills that moved into them: their cycles count both."""
    found = times(ours, stock, same_ir=False) if ours.has_hot_loop else None
    is_faster = found is not None and found.ours < found.theirs
    losses = {}
    if needs_more_scratch(ours, stock):
        losses["spills"] = f"spills more ({ours.scratch_bytes} bytes of scratch against {stock.scratch_bytes})"
    elif ours.scratch_accesses > stock.scratch_accesses and ours.loops == stock.loops and not is_faster:
        counts = f"{ours.scratch_accesses} scratch accesses against {stock.scratch_accesses}"
        losses["spills"] = f"spills more often ({counts}, at {USUAL_TRIPS} trips a loop)"
    resident = ours.resident_workgroups or 0
    if resident < (stock.resident_workgroups or 0) and not (resident and is_faster):
        counts = f"{resident} resident workgroups against {stock.resident_workgroups}"
        losses["occupancy"] = f"loses occupancy ({counts}, with {ours.vgprs} VGPRs against {stock.vgprs})"
    return losses
