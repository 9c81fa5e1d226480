"""What each `effort` buys for LLVM IR. It is counted, never timed, so the same input always gives the same output."""

import attrs

FEW_LOOPS = 2
"""A function with more matrix loops, such as attention's backward pass, takes long to build and to schedule."""
_USUAL_SIZE = 380  # instructions, as in a loop of attention


@attrs.frozen
class Effort:
    candidates: int
    """Schedules that are modelled for a function."""
    schedules: int
    """How many of those may be built."""
    builds: int
    """Trial builds in all, beside stock's."""
    post_ra: int
    """Schedules that are modelled for each loop of the best build's assembly."""
    further_candidates: int = 0
    """With any, it goes on after a build that is as good as its plan, and tries all of LLVM's strategies."""
    further_schedules: int = 0


def for_size(schedules: int, size: int, fewest: int) -> int:
    """A schedule takes time by its instructions, so code that is larger than usual gets fewer."""
    return min(schedules, max(fewest, schedules * _USUAL_SIZE // max(size, 1)))


EFFORTS = {
    "quick": Effort(candidates=2, schedules=1, builds=1, post_ra=0),
    "normal": Effort(candidates=8, schedules=2, builds=5, post_ra=8),
    "thorough": Effort(candidates=8, schedules=2, builds=16, post_ra=64, further_candidates=100, further_schedules=6),
}
