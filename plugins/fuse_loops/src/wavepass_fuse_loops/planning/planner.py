"""Deciding which loops of one outline to fuse."""

import attrs

from wavepass.ir import Loop
from wavepass.llvm import Block
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Nest, Site
from wavepass_fuse_loops.planning.barriers import shared_conflict
from wavepass_fuse_loops.planning.candidates import Candidate, groups, survey
from wavepass_fuse_loops.planning.guards import merge_guards
from wavepass_fuse_loops.planning.motion import Motion
from wavepass_fuse_loops.refusal import Refusal

# A loop is offered to this many of the loops before it in its group, nearest first.
MAX_PARTNERS = 8

Refused = tuple[tuple[Loop[Block], ...], Refusal]


@attrs.frozen
class Fusion:
    first: Candidate
    second: Candidate
    is_upward: bool
    """The second loop went up to the first, and not the first down to the second."""
    moved: int
    """How many instructions and loops went with it."""


@attrs.define
class Plan:
    groups: list[list[Candidate]] = attrs.Factory(list)
    fusions: list[Fusion] = attrs.Factory(list)
    refusals: list[Refused] = attrs.Factory(list)
    """Of pairs within a group, and of loops that cannot be fused with anything."""
    loners: dict[Loop[Block], Refused] = attrs.Factory(dict)
    """The loops that found no group, each with the sibling that came closest."""
    hindered: list[Site] = attrs.Factory(list)
    """The sites of the pairs that were kept apart only by guarded code."""


def plan_fusions(outline: Outline, *, tail_loops: bool) -> Plan:
    """Merge the nests of `outline` that can be, and account for all the others."""
    plan, candidates = Plan(), []
    for loop, verdict in list(survey(outline)):
        if isinstance(verdict, Refusal):
            plan.refusals.append(((loop,), verdict))
        elif verdict.is_tail and not tail_loops:
            plan.refusals.append(((loop,), Refusal("tail-loops-off")))
        else:
            candidates.append(verdict)
    grouped = groups(candidates)
    plan.groups = [group for group in grouped if len(group) > 1]
    plan.loners = {group[0].loop: _why_alone(group[0], candidates) for group in grouped if len(group) == 1}
    for group in plan.groups:
        survivors: list[Candidate] = []
        for candidate in group:
            if not any(_attempt(outline, each, candidate, plan) for each in reversed(survivors[-MAX_PARTNERS:])):
                survivors.append(candidate)
    if plan.fusions:
        merge_guards(outline)
    return plan


def _why_alone(loner: Candidate, candidates: list[Candidate]) -> Refused:
    if not (others := [each for each in candidates if each is not loner]):
        return (loner.loop,), Refusal("no-sibling")
    alike = [
        each for each in others if each.signatures & loner.signatures or (each.count and each.count == loner.count)
    ]
    closest = min(alike or others, key=lambda each: abs(each.nest.site.index - loner.nest.site.index))
    first, second = sorted((loner, closest), key=lambda each: each.nest.site.index)
    reason = "different-guards" if alike else "different-trip-counts"
    if alike and first.nest.site.condition == second.nest.site.condition:
        reason = "different-exits"
    return (first.loop, second.loop), Refusal(reason, () if alike else (first.test, second.test))


def _attempt(outline: Outline, one: Candidate, other: Candidate, plan: Plan) -> bool:
    """Fuse `other` into `one`, which then stands for both."""
    first, second = sorted((one, other), key=lambda each: (each.nest.site.index, each.nest.site.items.index(each.nest)))
    outcome = _judge(outline, first, second)
    if isinstance(outcome, Refusal):
        plan.refusals.append(((first.loop, second.loop), outcome))
        if outcome.reason == "guarded-code":
            plan.hindered += (first.nest.site, second.nest.site)
        return False
    plan.fusions.append(Fusion(first, second, outcome.is_upward, outcome.passenger_count))
    outcome.commit()
    anchor, mover = (first.nest, second.nest) if outcome.is_upward else (second.nest, first.nest)
    site, members = anchor.site, first.nest.members + second.nest.members
    outline.remove([mover])
    site.items[site.items.index(anchor)] = survivor = one.nest
    survivor.site, survivor.members, site.is_changed = site, members, True
    survivor.defines |= other.nest.defines
    survivor.uses |= other.nest.uses
    survivor.footprint.absorb(other.nest.footprint)
    outline.definitions.update(dict.fromkeys(other.nest.defines, survivor))
    return True


def _judge(outline: Outline, first: Candidate, second: Candidate) -> Motion | Refusal:
    """The motion that brings two loops together, if they may then run in step."""
    if obstacle := _obstacle_within(first.nest) or _obstacle_within(second.nest):
        return obstacle
    motion = Motion(outline, upward=True, anchor=first.nest)
    if refusal := motion.bring(second.nest):
        motion = Motion(outline, upward=False, anchor=second.nest)
        if first.nest.footprint.obstacle or motion.bring(first.nest):
            return refusal
    return _cannot_run_in_step(outline, first, second) or motion


def _obstacle_within(nest: Nest) -> Refusal | None:
    """It is no obstacle that the loop itself may not finish: its partner would not either."""
    obstacle = nest.footprint.obstacle
    is_own = any(obstacle == Refusal("may-not-finish", (loop.latches[0].terminator,)) for loop in nest.members)
    return None if is_own else obstacle


def _cannot_run_in_step(outline: Outline, first: Candidate, second: Candidate) -> Refusal | None:
    earlier, later = first.nest.footprint, second.nest.footprint
    if refusal := earlier.miscount(later):
        return refusal
    if (earlier.barrier or later.barrier) and (refusal := shared_conflict(earlier, later)):
        return refusal
    dependences = outline.dependences(first.nest.site, second.nest.site)
    return dependences.conflict(earlier, later, fusing=True) if dependences else None
