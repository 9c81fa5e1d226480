"""Which loop of a pipeline's input each loop of its output came from."""

import re

from wavepass_report.explain.profiles import KernelProfile, Profile, paired_loops

_IR_BLOCK = re.compile(r"^[\w.$]+:\s*; %(\S+)", re.MULTILINE)
"""LLVM's comment on a label."""


def with_origins(ours: KernelProfile, theirs: KernelProfile | None) -> list[tuple[Profile, Profile | None]]:
    """Loops pair by their name in the IR, or else by their rank, if no other pairing is as likely."""
    if theirs is None:
        return paired_loops(ours, None)
    by_name = {name: loop for loop in theirs.loops if (name := _ir_name(loop))}
    origins = {loop: by_name.pop(name) for loop in ours.loops if (name := _ir_name(loop)) in by_name}
    for has_matrix in (True, False):
        mine = [each for each in ours.loops if bool(each.run.bound) == has_matrix and each not in origins]
        others = [each for each in theirs.loops if bool(each.run.bound) == has_matrix]
        left = [each for each in others if each not in origins.values()]
        if len(mine) == len(left) or len(others) == 1:
            origins.update(zip(mine, left, strict=False))
    return [(loop, origins.get(loop)) for loop in ours.loops]


def _ir_name(loop: Profile) -> str:
    found = _IR_BLOCK.search(str(loop.trip.loop.header))
    return found[1] if found else ""
