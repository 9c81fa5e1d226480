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
    is_exhaustive: bool = False
    """It goes on after a build that is as good as its plan."""


EFFORTS = {
    "quick": Effort(recipes=2, schedules=1, builds=1),
    "normal": Effort(recipes=8, schedules=2, builds=3),
    "thorough": Effort(recipes=100, schedules=8, builds=12, is_exhaustive=True),
}
