"""What each `effort` buys for LLVM IR. It is counted, never timed, so the same input always gives the same output."""

import attrs


@attrs.frozen
class Effort:
    recipes: int
    """Schedules that are modelled for a function."""
    schedules: int
    """How many of those may be built."""
    builds: int
    """Trial builds in all, beside stock's."""
    further_recipes: int = 0
    """With any, it goes on after a build that is as good as its plan, and tries all of LLVM's strategies."""
    further_schedules: int = 0


EFFORTS = {
    "quick": Effort(recipes=2, schedules=1, builds=1),
    "normal": Effort(recipes=8, schedules=2, builds=3),
    "thorough": Effort(recipes=8, schedules=2, builds=14, further_recipes=100, further_schedules=6),
}
